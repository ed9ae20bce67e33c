// The CUDA module. It links only the driver.
#include <cuda.h>

#include <bit>
#include <map>
#include <vector>

#include "base/function_ref.hpp"
#include "base/object.hpp"
#include "base/tuning.hpp"
#include "device/accelerator.hpp"

// The kernels, compiled for each architecture that nvcc supports.
asm(R"(.pushsection .rodata
       .balign 16
       weft_kernel_image: .incbin "src/device/cuda/kernels.fatbin"
       .popsection)");
extern "C" [[gnu::visibility("hidden")]] const char weft_kernel_image[];

namespace weft::device {
namespace {

void check_result(CUresult result, const char* function) {
  if (result == CUDA_SUCCESS) return;
  const char* name = nullptr;
  if (cuGetErrorName(result, &name) != CUDA_SUCCESS) name = "an unknown error";
  fail(result == CUDA_ERROR_OUT_OF_MEMORY ? ErrorClass::no_mem : ErrorClass::other, "{} failed with {} ({})",
       function, name, static_cast<int>(result));
}
#define CALL_DRIVER(function, ...) check_result(function(__VA_ARGS__), #function)

CUdeviceptr to_device_pointer(const void* pointer) { return reinterpret_cast<CUdeviceptr>(pointer); }

// The calling thread may have another current context, or none. Another thread may be capturing a graph,
// which a call on Weft's own stream would invalidate unless the capture mode is relaxed.
class CurrentContext {
 public:
  explicit CurrentContext(CUcontext context) {
    CALL_DRIVER(cuCtxPushCurrent, context);
    cuThreadExchangeStreamCaptureMode(&capture_mode_);
  }
  CurrentContext(const CurrentContext&) = delete;
  CurrentContext& operator=(const CurrentContext&) = delete;
  ~CurrentContext() {
    cuThreadExchangeStreamCaptureMode(&capture_mode_);
    CUcontext popped = nullptr;
    cuCtxPopCurrent(&popped);
  }

 private:
  CUstreamCaptureMode capture_mode_ = CU_STREAM_CAPTURE_MODE_RELAXED;
};

class CudaContext final : public DeviceContext {
 public:
  // The stream is nonblocking, so that communication overlaps the program's kernels.
  CudaContext(CUcontext context, unsigned long long id) : context_(context), id_(id) {
    const CurrentContext current(context_);
    CALL_DRIVER(cuCtxGetDevice, &device_);
    CALL_DRIVER(cuStreamCreate, &stream_, CU_STREAM_NON_BLOCKING);
  }

  int get_device_ordinal() const override { return device_; }

  void start_copy(Byte* target, const Byte* source, Count size) override {
    const CurrentContext current(context_);
    CALL_DRIVER(cuMemcpyAsync, to_device_pointer(target), to_device_pointer(source), size, stream_);
  }

  void start_kernel(KernelId kernel, const void* arguments, Count block_count) override {
    const CurrentContext current(context_);
    if (module_ == nullptr) CALL_DRIVER(cuModuleLoadData, &module_, weft_kernel_image);
    const char* name = kernel_names[static_cast<int>(kernel)];
    CUfunction& function = functions_[static_cast<int>(kernel)];
    if (function == nullptr) CALL_DRIVER(cuModuleGetFunction, &function, module_, name);
    if (!std::in_range<int>(block_count))
      fail(ErrorClass::count, "the data needs {} thread blocks, which is too many for one launch",
           block_count);
    void* parameters[] = {const_cast<void*>(arguments)};
    CALL_DRIVER(cuLaunchKernel, function, block_count, 1, 1, threads_per_block, 1, 1, 0, stream_, parameters,
                nullptr);
  }

  void synchronize() override {
    const CurrentContext current(context_);
    CALL_DRIVER(cuStreamSynchronize, stream_);
  }

  // The allocation is stream-ordered, since cuMemFree would wait for the program's kernels.
  const Byte* upload(std::span<const Byte> data) override {
    const CurrentContext current(context_);
    while (!released_uploads_.empty()) {
      const CUdeviceptr released = released_uploads_.back();
      released_uploads_.pop_back();
      CALL_DRIVER(cuMemFreeAsync, released, stream_);
    }
    CUdeviceptr allocation = 0;
    CALL_DRIVER(cuMemAllocAsync, &allocation, data.size(), stream_);
    released_uploads_.push_back(allocation);  // in case the copy fails
    copy(reinterpret_cast<Byte*>(allocation), data.data(), std::ssize(data));
    released_uploads_.pop_back();
    return reinterpret_cast<const Byte*>(allocation);
  }
  void release_uploaded(const Byte* data) override { released_uploads_.push_back(to_device_pointer(data)); }

  Byte* acquire_scratch(MemoryKind kind, Count size) override {
    const Count capacity = get_scratch_capacity(size);
    ScratchPool& pool = get_pool(kind);
    if (std::vector<Byte*>& idle = pool.idle_by_capacity[capacity]; !idle.empty()) {
      Byte* memory = idle.back();
      idle.pop_back();
      pool.idle_size -= capacity;
      return memory;
    }
    const CurrentContext current(context_);
    if (kind == MemoryKind::device) {
      CUdeviceptr memory = 0;
      CALL_DRIVER(cuMemAlloc, &memory, capacity);
      return reinterpret_cast<Byte*>(memory);
    }
    void* memory = nullptr;
    CALL_DRIVER(cuMemHostAlloc, &memory, capacity, CU_MEMHOSTALLOC_PORTABLE | CU_MEMHOSTALLOC_DEVICEMAP);
    return static_cast<Byte*>(memory);
  }

  // The largest idle buffers are freed first. Freeing waits for the program's kernels, so it must be rare.
  void release_scratch(MemoryKind kind, Byte* memory, Count size) override {
    ScratchPool& pool = get_pool(kind);
    pool.idle_by_capacity[get_scratch_capacity(size)].push_back(memory);
    pool.idle_size += get_scratch_capacity(size);
    for (auto& [capacity, idle] : pool.idle_by_capacity) {
      for (; pool.idle_size > pool.max_idle_size && !idle.empty(); idle.pop_back()) {
        pool.idle_size -= capacity;
        release_if_owned(idle.back(), [&] {
          kind == MemoryKind::device ? cuMemFree(to_device_pointer(idle.back())) : cuMemFreeHost(idle.back());
        });
      }
    }
  }

  std::optional<IpcHandle> export_allocation(const Byte* pointer) override {
    unsigned is_exportable = 0;
    std::uint64_t id = 0;
    CUpointer_attribute attributes[] = {CU_POINTER_ATTRIBUTE_IS_LEGACY_CUDA_IPC_CAPABLE,
                                        CU_POINTER_ATTRIBUTE_BUFFER_ID};
    void* values[] = {&is_exportable, &id};
    CALL_DRIVER(cuPointerGetAttributes, 2, attributes, values, to_device_pointer(pointer));
    const CurrentContext current(context_);
    CUdeviceptr base = 0;
    size_t size = 0;
    CUipcMemHandle handle;
    if (is_exportable == 0 ||
        cuMemGetAddressRange(&base, &size, to_device_pointer(pointer)) != CUDA_SUCCESS ||
        cuIpcGetMemHandle(&handle, base) != CUDA_SUCCESS)
      return std::nullopt;
    return IpcHandle{std::bit_cast<decltype(IpcHandle::driver_handle)>(handle), id, base,
                     static_cast<Count>(size)};
  }

  Byte* open_allocation(const IpcHandle& handle) override {
    const CurrentContext current(context_);
    CUdeviceptr mapping = 0;
    const CUresult result = cuIpcOpenMemHandle(&mapping, std::bit_cast<CUipcMemHandle>(handle.driver_handle),
                                               CU_IPC_MEM_LAZY_ENABLE_PEER_ACCESS);
    if (result != CUDA_SUCCESS) return nullptr;
    return reinterpret_cast<Byte*>(mapping);
  }

  void close_allocation(Byte* mapping) override {
    release_if_owned(mapping, [&] { cuIpcCloseMemHandle(to_device_pointer(mapping)); });
  }

 private:
  struct ScratchPool {
    Count max_idle_size;
    Count idle_size = 0;
    std::map<Count, std::vector<Byte*>, std::greater<>> idle_by_capacity{};
  };

  static Count get_scratch_capacity(Count size) {
    return static_cast<Count>(
        std::bit_ceil<std::uint64_t>(std::max(size, TuningProfile::Device::min_staging_size)));
  }
  ScratchPool& get_pool(MemoryKind kind) { return kind == MemoryKind::device ? device_pool_ : pinned_pool_; }

  // If the program has destroyed the context, `memory` is gone, and its address may be in use again.
  void release_if_owned(const Byte* memory, FunctionRef<void()> release) const try {
    CUcontext owner = nullptr;
    CUpointer_attribute attribute = CU_POINTER_ATTRIBUTE_CONTEXT;
    void* value = static_cast<void*>(&owner);
    unsigned long long owner_id = 0;
    if (cuPointerGetAttributes(1, &attribute, &value, to_device_pointer(memory)) != CUDA_SUCCESS ||
        owner == nullptr || cuCtxGetId(owner, &owner_id) != CUDA_SUCCESS || owner_id != id_)
      return;
    const CurrentContext current(owner);
    release();
  } catch (const Error&) {  // NOLINT(bugprone-empty-catch): the context is unusable, so its memory is too
  }

  CUcontext context_;
  unsigned long long id_;
  CUdevice device_ = 0;
  CUstream stream_ = nullptr;
  CUmodule module_ = nullptr;
  CUfunction functions_[std::size(kernel_names)] = {};
  std::vector<CUdeviceptr> released_uploads_;
  ScratchPool pinned_pool_{TuningProfile::Device::max_idle_pinned_size};
  ScratchPool device_pool_{TuningProfile::Device::max_idle_device_size};
};

bool is_ready(CUresult result, const char* function) {
  if (result != CUDA_ERROR_NOT_READY) check_result(result, function);
  return result == CUDA_SUCCESS;
}

class CudaEvent final : public Event {
 public:
  explicit CudaEvent(CUcontext context) : context_(context) {
    const CurrentContext current(context_);
    CALL_DRIVER(cuEventCreate, &event_, CU_EVENT_DISABLE_TIMING);
  }
  CudaEvent(const CudaEvent&) = delete;
  CudaEvent& operator=(const CudaEvent&) = delete;
  ~CudaEvent() override { cuEventDestroy(event_); }

  void record(CUstream stream) {
    const CurrentContext current(context_);
    CALL_DRIVER(cuEventRecord, event_, stream);
  }
  bool is_complete() const override {
    const CurrentContext current(context_);
    return is_ready(cuEventQuery(event_), "cuEventQuery");
  }

 private:
  CUcontext context_;
  CUevent event_ = nullptr;
};

class CudaAccelerator final : public Accelerator {
 public:
  // A context's handle is reused after cudaDeviceReset, which frees all its resources. Its id is not.
  DeviceContext& get_context(const void* device_pointer) override {
    CUcontext context = find_owning_context(device_pointer);
    unsigned long long id = 0;
    CALL_DRIVER(cuCtxGetId, context, &id);
    return context_by_id_.try_emplace(id, context, id).first->second;
  }

  std::unique_ptr<Event> record_event(void* stream) override {
    auto* const handle = static_cast<CUstream>(stream);
    if (is_ready(cuStreamQuery(handle), "cuStreamQuery")) return nullptr;
    CUcontext context = nullptr;
    CALL_DRIVER(cuStreamGetCtx, handle, &context);
    auto event = std::make_unique<CudaEvent>(context);
    event->record(handle);
    return event;
  }

 private:
  // Memory from a pool or from the virtual memory API belongs to no context. It is used in its device's
  // primary context.
  CUcontext find_owning_context(const void* device_pointer) {
    CUcontext context = nullptr;
    int ordinal = 0;
    CUpointer_attribute attributes[] = {CU_POINTER_ATTRIBUTE_CONTEXT, CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL};
    void* values[] = {static_cast<void*>(&context), &ordinal};
    CALL_DRIVER(cuPointerGetAttributes, 2, attributes, values, to_device_pointer(device_pointer));
    if (context != nullptr) return context;
    CUcontext& primary = primary_by_ordinal_[ordinal];
    if (primary == nullptr) {
      CUdevice device = 0;
      CALL_DRIVER(cuDeviceGet, &device, ordinal);
      CALL_DRIVER(cuDevicePrimaryCtxRetain, &primary, device);
    }
    return primary;
  }

  std::map<unsigned long long, CudaContext> context_by_id_;
  std::map<int, CUcontext> primary_by_ordinal_;
};

}  // namespace

extern "C" [[gnu::visibility("default")]] Accelerator* weft_get_accelerator() {
  static NoDestructor<CudaAccelerator> accelerator;
  return &accelerator.value;
}

}  // namespace weft::device
