#include "device/pack_kernel.hpp"
#include "device/reduce_kernel.hpp"

using namespace weft::device;

extern "C" __global__ void __launch_bounds__(threads_per_block)
    weft_move_range(const __grid_constant__ PackArguments arguments) {
  run_thread(arguments, blockIdx.x, static_cast<int>(threadIdx.x));
}

extern "C" __global__ void __launch_bounds__(threads_per_block)
    weft_reduce(const __grid_constant__ ReduceArguments arguments) {
  run_thread(arguments, blockIdx.x, static_cast<int>(threadIdx.x));
}
