// Undoes two side effects of auditing on a library that interposes malloc, such as a heap profiler's.
//
// With an audit module, the loader allocates the thread-local storage of the initial libraries on first use,
// with malloc. If malloc itself uses such storage, it recurses until the stack overflows. So the loader is
// then given the C library's allocator for its own records.
//
// A profiler also calls __libc_freeres at exit, if it exists. That would free the loader's records of the
// audit module, which did not come from malloc, so the profiler is not given that function.
#pragma once

#include <link.h>

namespace weft::redirect {

// Called for each initial library but the C library, as it is mapped.
void prepare_allocator(const link_map& library);

// Returns the address to use when the loader looks up the function `name` for itself and finds `address`.
ElfW(Addr) bind_loader_function(const char* name, ElfW(Addr) address, const link_map& c_library);

}  // namespace weft::redirect
