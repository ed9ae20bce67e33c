#include "fortran/deferred_free.hpp"

#include <utility>

namespace weft::fortran {

[[gnu::tls_model("initial-exec")]] constinit thread_local PendingRead last_read{};
std::atomic<bool> has_deferred_blocks = false;

// Returns whether the library has taken ownership of `block`.
extern "C" [[gnu::visibility("default")]] bool mpir_defer_free(void* block) {
  if (block != last_read.buffer || block == nullptr) [[likely]]
    return false;
  if (!MPIR_Fortran_defer_free(std::exchange(last_read, {}))) return false;
  has_deferred_blocks = true;
  return true;
}

}  // namespace weft::fortran
