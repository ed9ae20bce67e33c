#include "comm/info.hpp"

#include <charconv>

namespace weft {

const std::string* Info::find(std::string_view key) const {
  for (const Entry& entry : entries_) {
    if (entry.key == key) return &entry.value;
  }
  return nullptr;
}

void Info::set(std::string_view key, std::string_view value) {
  for (Entry& entry : entries_) {
    if (entry.key != key) continue;
    entry.value = value;
    return;
  }
  entries_.push_back({std::string(key), std::string(value)});
}

void Info::set_all(const Info& other) {
  for (const Entry& entry : other.entries_) set(entry.key, entry.value);
}

bool Info::erase(std::string_view key) {
  return std::erase_if(entries_, [&](const Entry& entry) { return entry.key == key; }) > 0;
}

Ref<Info> Info::copy() const {
  Ref<Info> duplicate = make<Info>();
  duplicate->entries_ = entries_;
  return duplicate;
}

std::optional<std::string_view> HintReader::get_string(std::string_view key) const {
  const std::string* value = info_ != nullptr ? info_->find(key) : nullptr;
  return value != nullptr ? std::optional(trim(*value)) : std::nullopt;
}

std::optional<bool> HintReader::get_boolean(std::string_view key) const {
  return get_choice<bool>(key, {{"true", true}, {"false", false}});
}

std::optional<std::int64_t> HintReader::get_integer(std::string_view key, int base) const {
  const std::string_view digits = get_string(key).value_or("");
  std::int64_t value = 0;
  const auto [end, error_code] = std::from_chars(digits.begin(), digits.end(), value, base);
  return error_code == std::errc() && end == digits.end() ? std::optional(value) : std::nullopt;
}

}  // namespace weft
