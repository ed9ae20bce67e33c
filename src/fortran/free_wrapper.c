// The target of the linker's --wrap=free; see deferred_free.hpp. It is linked into the program, and its
// reference to libmpifort is weak, so that the program still runs with MPICH's library.
#include <stdbool.h>

__attribute__((weak, visibility("default"))) bool mpir_defer_free(void* block);
void real_free(void* block) __asm__("__real_free");
__attribute__((weak, visibility("hidden"))) void wrap_free(void* block) __asm__("__wrap_free");

void wrap_free(void* block) {
  if (mpir_defer_free == 0 || !mpir_defer_free(block)) real_free(block);
}
