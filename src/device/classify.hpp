// Finds out whether a user's buffer is in device memory. Managed and pinned memory count as host memory.
#pragma once

#include "datatype/buffer.hpp"
#include "device/library_watch.hpp"

namespace weft::device {

inline constinit LibraryWatch cuda_driver_watch{"libcuda.so"};

// False if no pointer can be a device pointer. This is all that a process without CUDA pays for a buffer.
[[gnu::always_inline]] inline bool may_be_in_use() {
  return __builtin_expect(static_cast<long>(cuda_driver_watch.may_be_loaded()), 0) != 0;
}

MemoryKind classify_pointer(const Byte* pointer);

// Returns `type` for a buffer in host memory, and its device variant for one in device memory. Throws if the
// buffer has data in both, or needs a module that cannot be loaded. `name` is the parameter name of
// `address`.
[[gnu::cold]] const Datatype& classify_buffer(const void* address, Count count, const Datatype& type,
                                              const char* name);

}  // namespace weft::device
