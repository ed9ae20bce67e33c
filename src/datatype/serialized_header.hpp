// The header and checksum around a serialized type's records. Every version of the format keeps the header.
#pragma once

#include <span>
#include <vector>

#include "base/count.hpp"

namespace weft {

inline constexpr Count serialized_header_size = 12;

// The flags in a record's first byte; the rest is its combiner.
inline constexpr unsigned large_form_flag = 0x80;
inline constexpr unsigned bounds_rule_flag = 0x40;  // a BoundsRule follows

// A type is written in the oldest version that can express it, so that its bytes and fingerprint stay the
// same.
enum class FormatVersion : std::uint16_t { initial = 1, bounds_rules = 2, latest = bounds_rules };

void check_serialized_size(size_t size);

// Fills in the header, for which `bytes` must start with reserved space, and appends the checksum.
void add_header_and_checksum(std::vector<Byte>& bytes, FormatVersion version);

struct SerializedRecords {
  std::span<const Byte> bytes;
  FormatVersion version;
};

// Throws with a message that says whether the bytes are truncated, damaged or newer.
SerializedRecords validate_and_strip(std::span<const Byte> bytes);

template <class... Arguments>
[[noreturn]] void fail_damaged(fmt::format_string<const Arguments&...> format,
                               const Arguments&... arguments) {
  fail(ErrorClass::type, "the serialized type is damaged: {}", format_text(format, arguments...));
}

}  // namespace weft
