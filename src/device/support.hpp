// What Weft tells programs about its support for device memory.
#pragma once

namespace weft::device {

// Whether a program may pass CUDA memory to any communication call. MPIX_Query_cuda_support and the memory
// allocation kinds report this. It needs neither initialization nor the lock.
bool is_cuda_supported();

}  // namespace weft::device
