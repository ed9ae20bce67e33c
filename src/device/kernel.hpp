// What the device kernels share. Both nvcc and the host compiler build them, so that tests can run them on
// the CPU.
#pragma once

#include <cstdint>

#ifdef __CUDACC__
#define WEFT_DEVICE_FUNCTION __device__ __forceinline__
#else
#define WEFT_DEVICE_FUNCTION inline
#endif

namespace weft::device {

enum class KernelId { pack, reduce };
inline constexpr const char* kernel_names[] = {"weft_move_range", "weft_reduce"};

inline constexpr int threads_per_block = 256;

}  // namespace weft::device
