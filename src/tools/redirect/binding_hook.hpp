// Hides la_symbind64 from the loader in the many programs that do not need it.
//
// If an audit module has that hook, glibc keeps a record for each function that any library imports, which
// costs a C++ program 40 KiB. It also calls malloc before the C library is initialized, so that the heap can
// never use brk.
#pragma once

namespace weft::redirect {

// Call this before the loader looks the module's hooks up.
void hide_unneeded_binding_hook();

// For an initial library that turns out to need the hook. If it is hidden, this restarts the program.
void require_binding_hook();

}  // namespace weft::redirect
