// The dynamic linker holds its lock while a library's constructor runs, and a constructor may call MPI. So a
// thread that called dlopen with the lock of the progress context could deadlock.
#pragma once

#include "base/function_ref.hpp"

namespace weft::device {

// Runs `action` without the lock of the progress context. The API layer, which owns that lock, sets this.
inline void (*run_unlocked)(FunctionRef<void()> action) = nullptr;

}  // namespace weft::device
