#include "base/check.hpp"

#include <cstdio>
#include <set>

namespace weft {

void print_tolerated_error(fmt::string_view format, fmt::format_args arguments) {
  static auto& reported_formats = *new std::set<const char*>;  // MPI may be called during exit
  if (!reported_formats.insert(format.data()).second) return;
  std::fprintf(stderr, "Weft: tolerated error: %s\n", format_arguments(format, arguments).c_str());
}

}  // namespace weft
