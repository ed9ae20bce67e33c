// Formatting and parsing of strings.
#pragma once

#include <fmt/core.h>

#include <cstdint>
#include <string>
#include <string_view>

namespace weft {

// Only text.cpp compiles fmt's implementation, which keeps it out of every other translation unit.
std::string format_arguments(fmt::string_view format, fmt::format_args arguments);

// The equivalent of fmt::format.
template <class... Arguments>
std::string format_text(fmt::format_string<const Arguments&...> format, const Arguments&... arguments) {
  return format_arguments(format, fmt::make_format_args(arguments...));
}

std::string_view trim(std::string_view text);
bool equal_ignoring_case(std::string_view a, std::string_view b);

// Parses a decimal integer. Returns false if `digits` holds anything else.
bool parse_integer(std::string_view digits, std::int64_t& value);

}  // namespace weft
