// The entry points of an LD_AUDIT module that makes a program built for another MPI load Weft, and no other
// MPI beside it. rtld-audit(7) describes them.
#include <link.h>

#include "tools/redirect/allocators.hpp"
#include "tools/redirect/binding_hook.hpp"
#include "tools/redirect/containers.hpp"
#include "tools/redirect/freestanding.hpp"
#include "tools/redirect/libraries.hpp"
#include "tools/redirect/process.hpp"
#include "tools/redirect/static_tls.hpp"
#include "tools/redirect/valgrind.hpp"

namespace weft::redirect {
namespace {

const link_map* c_library;

// The loader initializes each cookie to the address of its object's link map.
const link_map& get_object(const uintptr_t* cookie) { return *reinterpret_cast<const link_map*>(*cookie); }

[[gnu::constructor]] void initialize_module(int, char** arguments, char** environment) {
  initialize_process(arguments, environment);
  prepare_container_runtime();
  hide_unneeded_binding_hook();
  set_valgrind_option(get_installed_path("weft/valgrind.supp", "--suppressions="));
}

}  // namespace

#pragma GCC visibility push(default)
extern "C" {

// On AArch64, glibc 2.35 and later ignore a module that returns version 1. So this must not be LAV_CURRENT,
// which is 1 in older headers. These hooks are the same in both versions.
unsigned la_version(unsigned loader_version) {
  constexpr unsigned max_version = 2;
  return loader_version < max_version ? loader_version : max_version;
}

char* la_objsearch(const char* name, uintptr_t* requester, unsigned stage) {
  return const_cast<char*>(redirect_search(name, get_object(requester), stage == LA_SER_ORIG));
}

// The result selects the bindings that la_symbind64 sees: those from the executable to the C library.
unsigned la_objopen(link_map* object, Lmid_t, uintptr_t*) {
  register_library(*object);
  if (process.is_started) return 0;
  if (object->l_name[0] == 0) return LA_FLG_BINDFROM;
  reserve_static_tls(*object);
  if (strip_prefix("libc.so.", get_file_name(object->l_name)) != nullptr) {
    c_library = object;
    return LA_FLG_BINDTO;
  }
  prepare_allocator(*object);
  return 0;
}

unsigned la_objclose(uintptr_t* object) {
  unregister_library(get_object(object));
  return 0;
}

void la_activity(uintptr_t*, unsigned activity) {
  if (activity == LA_ACT_CONSISTENT) process.is_started = true;
}

// It runs once for each binding. A module without la_pltenter and la_pltexit adds nothing to the calls.
uintptr_t la_symbind64(Elf64_Sym* symbol, unsigned, uintptr_t*, uintptr_t*, unsigned* flags,
                       const char* name) {
  if ((*flags & LA_SYMB_DLSYM) == 0) return bind_exec_function(name, symbol->st_value);
  // Only the loader itself makes such look-ups before the program has started.
  if (!process.is_started && c_library != nullptr)
    return bind_loader_function(name, symbol->st_value, *c_library);
  return symbol->st_value;
}

}  // extern "C"
#pragma GCC visibility pop

}  // namespace weft::redirect
