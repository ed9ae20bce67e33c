// Keeps the allocatable result of a function alive while a nonblocking operation reads it.
//
// gfortran passes such a result exactly like a variable, and frees it as soon as the call returns. So each
// call records its send buffer, and mpifort routes the program's calls of free() through free_wrapper.c. If
// the recorded buffer is freed while its operation is pending, the library takes ownership of the block.
#pragma once

#include <atomic>

#include "fortran/buffer_hooks.hpp"

namespace weft::fortran {

[[gnu::tls_model("initial-exec")]] extern constinit thread_local PendingRead last_read;
extern std::atomic<bool> has_deferred_blocks;

// Call after a call that completes the operations on a window or file `handle` with rank `target`.
inline void complete_reads(int handle, int target = all_targets) {
  last_read.buffer = nullptr;
  if (has_deferred_blocks.load(std::memory_order_relaxed)) [[unlikely]]
    has_deferred_blocks = MPIR_Fortran_free_deferred(handle, target);
}

}  // namespace weft::fortran
