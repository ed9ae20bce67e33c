#include "tools/installation.hpp"

#include <sys/auxv.h>

#include <climits>
#include <filesystem>

#include "base/error.hpp"
#include "tools/command.hpp"

namespace weft::installation {
namespace {

std::string resolve_from_bindir(std::string_view relative_path) {
  static const std::filesystem::path bindir =
      std::filesystem::canonical(reinterpret_cast<const char*>(getauxval(AT_EXECFN))).parent_path();
  return (bindir / relative_path).lexically_normal();
}

}  // namespace

std::string get_program_path(std::string_view name) { return resolve_from_bindir(name); }
std::string get_library_directory() { return resolve_from_bindir(WEFT_BIN_TO_LIB); }
std::string get_include_directory() { return resolve_from_bindir(WEFT_BIN_TO_INCLUDE); }
std::string get_module_directory() { return get_library_directory() + "/weft"; }
std::string get_module_path(std::string_view name) {
  return format_text("{}/{}.so", get_module_directory(), name);
}

std::string make_audit_list(std::string_view others) {
  std::string list = get_module_path("redirect");
  // The loader would skip such a module, and the program would run on another MPI.
  if (list.size() >= NAME_MAX || list.find(':') != std::string::npos) {
    fail(ErrorClass::other,
         "LD_AUDIT cannot name {}: move Weft to a path with no colon, where this is shorter than {} bytes",
         list, NAME_MAX);
  }
  for (const std::string& other : split(others, ":")) {
    if (!other.ends_with("/weft/redirect.so")) list += format_text(":{}", other);
  }
  return list;
}

}  // namespace weft::installation
