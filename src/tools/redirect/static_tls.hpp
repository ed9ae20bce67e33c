// Undoes a side effect of auditing.
//
// With an audit module, glibc fixes the size of static thread-local storage before it has seen the program's
// libraries. Those that need such storage (sanitizers, jemalloc, OpenMP) then use up the small reserve that
// is meant for dlopen, or fail to load. A tunable enlarges the reserve, but it comes out of every thread's
// stack, so it cannot simply be made large. Instead, a program that turns out to need more is executed again
// with just enough, before any of its code has run.
#pragma once

#include <link.h>

namespace weft::redirect {

// Called for each initial library as it is mapped. It may not return.
void reserve_static_tls(const link_map& library);

}  // namespace weft::redirect
