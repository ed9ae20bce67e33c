#include "datatype/serialize.hpp"

#include <cstring>
#include <map>
#include <unordered_map>

#include "datatype/fields.hpp"
#include "datatype/serialized_header.hpp"

namespace weft {
namespace {

constexpr Count max_varint_size = 10;

Byte* encode_varint(Byte* next, std::uint64_t value) {
  for (; value >= 0x80; value >>= 7) *next++ = static_cast<Byte>(value | 0x80);
  *next++ = static_cast<Byte>(value);
  return next;
}

// Numbers near zero stay short: 0, -1, 1, -2 become 0, 1, 2, 3.
std::uint64_t zigzag(std::uint64_t value) { return value << 1 ^ (0 - (value >> 63)); }

class Encoder final : FieldVisitor {
 public:
  std::vector<Byte> encode(const Datatype& type) && {
    bytes_.reserve(256);
    bytes_.resize(serialized_header_size);
    write_record(type);
    add_header_and_checksum(bytes_, version_);
    return std::move(bytes_);
  }

 private:
  struct Record {
    size_t start, size;
  };
  struct ByContent {
    const std::vector<Byte>* bytes;
    bool operator()(Record a, Record b) const {
      if (a.size != b.size) return a.size < b.size;
      return std::memcmp(&(*bytes)[a.start], &(*bytes)[b.start], a.size) < 0;
    }
  };

  // Returns the record's index. Children are referenced by index, so equal types have equal records.
  Count write_record(const Datatype& type) {
    if (const auto found = visited_.find(&type); found != visited_.end()) return found->second;
    for_each_child(type.get_description(), [&](const Datatype& child) { write_record(child); });
    return append_record(type);
  }

  // Not inlined, to keep the frames of the recursion small.
  [[gnu::noinline]] Count append_record(const Datatype& type) {
    Description description = type.get_description();
    const bool has_rule = description.bounds_rule != BoundsRule::standard;
    const size_t start = bytes_.size();
    bytes_.push_back(static_cast<Byte>(static_cast<unsigned>(description.combiner) |
                                       (description.large_count ? large_form_flag : 0) |
                                       (has_rule ? bounds_rule_flag : 0)));
    if (has_rule) {
      write_unsigned(static_cast<unsigned>(description.bounds_rule));
      version_ = FormatVersion::bounds_rules;
    }
    if (description.combiner == Combiner::named) {
      write_unsigned(static_cast<unsigned>(description.named));
      write_unsigned(type.size());
    }
    visit_fields(description, *this);
    for_each_child(description, [&](const Datatype& child) { write_unsigned(visited_.at(&child)); });

    const auto [record, added] = records_.try_emplace({start, bytes_.size() - start}, std::ssize(records_));
    if (!added) bytes_.resize(start);
    return visited_[&type] = record->second;
  }

  void write_unsigned(std::uint64_t value) {
    Byte digits[max_varint_size];
    for (const Byte digit : std::span(digits, encode_varint(digits, value))) bytes_.push_back(digit);
  }

  void visit_number(Field, Count& value) override { write_unsigned(zigzag(value)); }

  void visit_list(Field, const Count*& values, Count length) override {
    constexpr Count batch = 256;
    Byte digits[batch * max_varint_size];
    std::uint64_t previous = 0;
    for (Count first = 0; first < length; first += batch) {
      Byte* next = digits;
      for (const std::uint64_t value : std::span(values + first, std::min(batch, length - first))) {
        next = encode_varint(next, zigzag(value - std::exchange(previous, value)));
      }
      bytes_.insert(bytes_.end(), digits, next);
      check_serialized_size(bytes_.size());
    }
  }

  std::vector<Byte> bytes_;
  FormatVersion version_ = FormatVersion::initial;
  std::unordered_map<const Datatype*, Count> visited_;
  std::map<Record, Count, ByContent> records_{ByContent{&bytes_}};
};

}  // namespace

std::vector<Byte> serialize(const Datatype& type) { return Encoder().encode(type); }

}  // namespace weft
