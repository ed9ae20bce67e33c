// Keeps LD_AUDIT from reaching a container that cannot see Weft, where the loader would print an error for
// each process.
#pragma once

#include <link.h>

namespace weft::redirect {

// Returns the address to use for the executable's calls of the C library's function `name`. For the exec
// functions, that is a wrapper that removes the module from LD_AUDIT if its path no longer exists.
ElfW(Addr) bind_exec_function(const char* name, ElfW(Addr) address);

bool imports_exec_function(const link_map& executable);

// Removes the module from LD_AUDIT if the program is a container runtime that bypasses the exec functions.
void prepare_container_runtime();

}  // namespace weft::redirect
