// Queries of a shared library that the loader has mapped. It need not be relocated yet.
#pragma once

#include <link.h>

#include <cstddef>

namespace weft::redirect {

// Whether `name` is among the DT_NEEDED entries of `object`, which may also be the executable.
bool depends_on(const link_map& object, const char* name);

// The executable's address and dynamic section, before the loader has passed its link map to a hook.
link_map describe_executable();

// Whether `object` has a PLT entry for a function whose name starts with `prefix`.
bool imports_function(const link_map& object, const char* prefix);

// Makes later look-ups of one of this module's own symbols fail.
void hide_module_symbol(const char* name);

// Returns the address of a symbol that `library` defines, or 0.
ElfW(Addr) find_definition(const link_map& library, const char* name);

// Makes a weak reference of `library` to `name`, if there is one, resolve to null. Call it before relocation.
void unbind_weak_reference(const link_map& library, const char* name);

// Whether the library's code needs its thread-local storage at a fixed offset from the thread pointer.
bool has_static_tls(const link_map& library);
std::size_t get_tls_size(const link_map& library);

}  // namespace weft::redirect
