// Info objects, and the typed reader of the hints in them.
#pragma once

#include <initializer_list>
#include <optional>
#include <string>
#include <vector>

#include "base/object.hpp"
#include "base/text.hpp"

namespace weft {

// Keys and values, in the order in which the keys were first set.
class Info final : public Object {
 public:
  struct Entry {
    std::string key, value;
  };

  const std::vector<Entry>& entries() const { return entries_; }

  // Null if the key is not set.
  const std::string* find(std::string_view key) const;

  void set(std::string_view key, std::string_view value);
  void set_all(const Info& other);
  bool erase(std::string_view key);

  Ref<Info> copy() const;

 private:
  std::vector<Entry> entries_;
};

// Each getter returns nullopt if the key is not set or its value is invalid, since invalid hints are ignored.
// Surrounding whitespace is ignored, and so is the letter case of booleans and choices.
class HintReader {
 public:
  // `info` is null for MPI_INFO_NULL.
  explicit HintReader(const Info* info) : info_(info) {}

  std::optional<std::string_view> get_string(std::string_view key) const;
  std::optional<bool> get_boolean(std::string_view key) const;
  std::optional<std::int64_t> get_integer(std::string_view key, int base = 10) const;

  template <class T>
  std::optional<T> get_choice(std::string_view key,
                              std::initializer_list<std::pair<std::string_view, T>> choices) const {
    const std::optional<std::string_view> text = get_string(key);
    for (const auto& [name, value] : choices) {
      if (text && equal_ignoring_case(*text, name)) return value;
    }
    return std::nullopt;
  }

 private:
  const Info* info_;
};

}  // namespace weft
