// Paths within the installation. They are relative to the running tool, so the installation is relocatable.
#pragma once

#include <string>
#include <string_view>

namespace weft::installation {

std::string get_program_path(std::string_view name);
std::string get_library_directory();
std::string get_include_directory();
std::string get_module_directory();
std::string get_module_path(std::string_view name);

// Returns the LD_AUDIT value that redirects a program to Weft. `others` is the previous value.
std::string make_audit_list(std::string_view others);

}  // namespace weft::installation
