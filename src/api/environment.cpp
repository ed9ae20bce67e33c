#include "comm/environment.hpp"

#include <cstdlib>
#include <ctime>
#include <memory>

#include "api/entry.hpp"
#include "base/system.hpp"
#include "config.h"
#include "device/support.hpp"
#include "job/shared_heap.hpp"
#include "rma/hints.hpp"

namespace weft::api {
namespace {

void Get_version(int& version, int& subversion) {
  version = MPI_VERSION;
  subversion = MPI_SUBVERSION;
}

void Get_library_version(char* version, int& resultlen) {
  resultlen = copy_string(version, format_text("{}{}", abi::behaviour.version_prefix, PACKAGE_STRING),
                          MPI_MAX_LIBRARY_VERSION_STRING);
}

void Get_processor_name(char* name, int& resultlen) {
  resultlen = copy_string(name, get_host_name(), MPI_MAX_PROCESSOR_NAME);
}

double Wtime() { return static_cast<double>(get_time_ns()) / second; }

double Wtick() {
  timespec tick{};
  clock_getres(CLOCK_MONOTONIC, &tick);
  return static_cast<double>(tick.tv_sec * second + tick.tv_nsec) / second;
}

struct MemoryDeleter {
  void operator()(Byte* base) const {
    if (!shared_heap::try_free(base)) std::free(base);
  }
};

void Alloc_mem(Count size, const Info* info, void* baseptr) {
  require_non_null(baseptr, "baseptr");
  if (size < 0) fail(ErrorClass::arg, "size is {}, which is negative", size);
  const Count alignment = rma::get_alignment(info);
  if (size == 0 && abi::behaviour.empty_allocation_is_null) {
    *static_cast<void**>(baseptr) = nullptr;
    return;
  }
  void* address = get_progress().is_running() && alignment <= get_page_size()
                      ? shared_heap::try_allocate(get_progress().get_job().get_segment(), size)
                      : nullptr;
  if (address == nullptr && posix_memalign(&address, std::max(alignment, cache_line_size), size) != 0)
    fail(ErrorClass::no_mem, "size is {}, which is more than can be allocated", size);
  std::unique_ptr<Byte, MemoryDeleter> memory(static_cast<Byte*>(address));
  if (get_progress().is_running())
    get_progress().get_transports().add_stable_memory(LocalRun(memory.get(), size));
  *static_cast<void**>(baseptr) = memory.release();
}

void Free_mem(void* base) {
  if (get_progress().is_running())
    get_progress().get_transports().remove_stable_memory(static_cast<Byte*>(base));
  MemoryDeleter()(static_cast<Byte*>(base));
}

// Only profilers, which replace it, give it a meaning.
int Pcontrol(int) { return MPI_SUCCESS; }

int Query_cuda_support() { return device::is_cuda_supported() ? 1 : 0; }

// Weft has no module for AMD's or Intel's GPUs.
int deny_support() { return 0; }

void GPU_query_support(int gpu_type, int& is_supported) {
  if (gpu_type != MPIX_GPU_SUPPORT_CUDA && gpu_type != MPIX_GPU_SUPPORT_ZE &&
      gpu_type != MPIX_GPU_SUPPORT_HIP)
    fail(ErrorClass::arg, "gpu_type is {}, which is not one of the MPIX_GPU_SUPPORT_ constants", gpu_type);
  is_supported = gpu_type == MPIX_GPU_SUPPORT_CUDA ? Query_cuda_support() : 0;
}

}  // namespace
}  // namespace weft::api

#include "entries/environment.inc"
