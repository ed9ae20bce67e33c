#include "tools/redirect/allocators.hpp"

#include "tools/redirect/binding_hook.hpp"
#include "tools/redirect/elf.hpp"
#include "tools/redirect/freestanding.hpp"

namespace weft::redirect {
namespace {

constexpr char allocator_functions[][8] = {"malloc", "calloc", "realloc", "free"};

bool is_malloc_recursive;

}  // namespace

void prepare_allocator(const link_map& library) {
  if (find_definition(library, "malloc") == 0) return;
  is_malloc_recursive |= !has_static_tls(library) && get_tls_size(library) > 0;
  if (is_malloc_recursive) require_binding_hook();
  unbind_weak_reference(library, "__libc_freeres");
}

ElfW(Addr) bind_loader_function(const char* name, ElfW(Addr) address, const link_map& c_library) {
  for (const char* function : allocator_functions) {
    if (is_malloc_recursive && is_equal(function, name)) return find_definition(c_library, name);
  }
  return address;
}

}  // namespace weft::redirect
