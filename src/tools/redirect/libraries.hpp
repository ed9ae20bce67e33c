// Selects Weft's library for each library of another MPI, and rejects those that have no replacement.
#pragma once

#include <link.h>

namespace weft::redirect {

// Called with the name that `requester` asks for, and then with each path that the loader tries for it.
// Returns the name to use, or null to skip `candidate`. Exits if the program cannot start without a rejected
// library.
const char* redirect_search(const char* candidate, const link_map& requester, bool is_original_name);

// Called for each library as it is mapped, before any of its code runs, and as it is unloaded.
void register_library(const link_map& library);
void unregister_library(const link_map& library);

}  // namespace weft::redirect
