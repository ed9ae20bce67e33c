// Optional components that link large libraries are modules, loaded only by the jobs that need them.
#pragma once

#include <string>
#include <string_view>

namespace weft {

// Returns the directory of Weft's modules. It is relative to the shared library, so the installation is
// relocatable. A statically linked program gets the directory that Weft was configured with.
std::string get_module_directory();

// Loads `name`.so permanently, and returns the address of its C function `entry`.
void* load_module(std::string_view name, const char* entry,
                  const std::string& directory = get_module_directory());

}  // namespace weft
