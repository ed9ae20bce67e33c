#include "fortran/arguments.hpp"

#include <algorithm>
#include <string_view>

namespace weft::fortran {

std::string trim_blanks(const char* characters, size_t length, Blanks blanks) {
  std::string_view text(characters, length);
  text = text.substr(0, text.find_last_not_of(' ') + 1);
  if (blanks == Blanks::leading_and_trailing && !text.empty())
    text.remove_prefix(text.find_first_not_of(' '));
  return std::string(text);
}

InString::InString(const char* characters, size_t length, Blanks blanks)
    : text_(trim_blanks(characters, length, blanks)) {}
InString::~InString() = default;

// C writes up to a limit of the ABI, or up to a length that the caller passes. `text_` has no null terminator
// until then.
OutString::OutString(char* characters, size_t length)
    : characters_(characters),
      length_(length),
      text_(
          std::max<size_t>({length, MPI_MAX_LIBRARY_VERSION_STRING, MPI_MAX_PORT_NAME, MPI_MAX_INFO_VAL}) + 1,
          ' ') {}

OutString::~OutString() {
  const size_t end = text_.find('\0');
  if (end == std::string::npos) return;
  std::fill(std::copy_n(text_.data(), std::min(end, length_), characters_), characters_ + length_, ' ');
}

}  // namespace weft::fortran
