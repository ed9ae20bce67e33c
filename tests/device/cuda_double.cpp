// A test double of the CUDA driver, with two devices. Device memory faults on any host access: its addresses
// are reserved without permissions, and the data is stored at a constant distance. Kernels run on the CPU,
// from the source that nvcc compiles.
#include <fcntl.h>
#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <cstdint>
#include <cstdlib>
#include <cstring>
#include <list>
#include <mutex>
#include <string>
#include <string_view>
#include <utility>

#include "cuda_double_streams.hpp"
#include "device/pack_kernel.hpp"
#include "device/reduce_kernel.hpp"

namespace {

using namespace weft::device;
using namespace cuda_double;

struct Function {
  Address module;
  KernelId id;
};

struct IpcHandle {
  int process, file;
  size_t file_offset, size;
  char padding[40];
};

// Returns false if a kernel of the current context cannot access `pointer`.
template <class Pointee>
bool translate_pointer(Pointee*& pointer, size_t size = 1) {
  const auto address = reinterpret_cast<Address>(pointer);
  const auto allocation = find_allocation(address, size);
  if (!allocation || (allocation->is_on_device() && allocation->context != context_stack.back()))
    return false;
  pointer = reinterpret_cast<Pointee*>(get_storage(address, *allocation));
  return true;
}

Result translate_arguments(PackArguments& arguments) {
  if (!translate_pointer(arguments.memory) ||
      !translate_pointer(arguments.packed, arguments.end - arguments.begin))
    return illegal_address;
  if (arguments.nodes != nullptr) {
    const auto lists_offset =
        reinterpret_cast<Address>(arguments.lists) - reinterpret_cast<Address>(arguments.nodes);
    if (!translate_pointer(arguments.nodes)) return illegal_address;
    arguments.lists =
        reinterpret_cast<const std::int64_t*>(reinterpret_cast<const char*>(arguments.nodes) + lists_offset);
  }
  auto address_bits = reinterpret_cast<Address>(arguments.packed);
  for (auto position = arguments.begin; position < arguments.end; position += arguments.word_size)
    address_bits |= reinterpret_cast<Address>(arguments.memory + find_offset(arguments, position));
  return address_bits % arguments.word_size == 0 ? success : misaligned_address;
}

Result translate_arguments(ReduceArguments& arguments) {
  const size_t number_size = arguments.format.number_size;
  const bool is_pair = arguments.format.shape == ElementFormat::Shape::pair;
  const size_t number_count = arguments.format.shape == ElementFormat::Shape::complex ? 2 : 1;
  const size_t size = arguments.element_count * (number_count * number_size + (is_pair ? sizeof(int) : 0));
  if (!translate_pointer(arguments.result, size) || !translate_pointer(arguments.left, size) ||
      !translate_pointer(arguments.right, size))
    return illegal_address;
  const Address address_bits = reinterpret_cast<Address>(arguments.result) |
                               reinterpret_cast<Address>(arguments.left) |
                               reinterpret_cast<Address>(arguments.right);
  return is_pair || address_bits % number_size == 0 ? success : misaligned_address;
}

Result start_kernel(Stream& stream, auto arguments, unsigned block_count, unsigned thread_count) {
  if (const Result result = translate_arguments(arguments); result != success) return result;
  stream.enqueue([=] {
    for (unsigned block = 0; block < block_count; ++block) {
      for (unsigned thread = 0; thread < thread_count; ++thread)
        run_thread(arguments, block, static_cast<int>(thread));
    }
    return true;
  });
  return success;
}

// Copies at once if `stream` is null.
Result start_copy(Stream* stream, Address target, Address source, size_t size) {
  if (context_stack.empty()) return invalid_context;
  for (Address* address : {&target, &source}) {
    if (const auto allocation = find_allocation(*address)) {
      if (!find_allocation(*address, size)) return invalid_value;
      *address = get_storage(*address, *allocation);
    }
  }
  const auto copy = [=] {
    std::memcpy(reinterpret_cast<void*>(target), reinterpret_cast<const void*>(source), size);
    return true;
  };
  stream != nullptr ? stream->enqueue(copy) : void(copy());
  return success;
}

Result synchronize_and_free(Address address) {
  synchronize_streams();
  return deallocate(address);
}

}  // namespace

// NOLINTBEGIN(readability-identifier-naming): the driver's names
#pragma GCC visibility push(default)
extern "C" {

// For tests: the number of kernel launches and asynchronous copies so far, and the index of one that fails.
int get_operation_count() { return operation_count; }
void set_failing_operation(int index) { failing_operation = index; }
int get_event_count() { return event_count; }
int get_reduction_count() { return reduction_count; }
// The IPC handles that have been opened so far, and those that are open now.
int get_open_count() { return open_count; }
int get_import_count() {
  const std::lock_guard guard(mutex);
  return static_cast<int>(
      std::ranges::count(allocations, Kind::imported, [](const auto& entry) { return entry.second.kind; }));
}
// What a NIC would access. Returns null unless `address` is in a plain allocation of `device`.
void* find_registrable_storage(Address address, int device) {
  const auto allocation = find_allocation(address);
  const bool is_registrable =
      allocation && allocation->kind == Kind::device && allocation->context->ordinal == device;
  return is_registrable ? reinterpret_cast<void*>(get_storage(address, *allocation)) : nullptr;
}
void set_max_device_allocation(size_t size) { max_device_allocation = size; }

Result cuInit(unsigned /*flags*/) {
  const std::lock_guard guard(mutex);
  if (arena != 0) return success;
  void* addresses = reserve_addresses(0, 2 * arena_size);
  if (addresses == MAP_FAILED) return out_of_memory;
  arena = reinterpret_cast<Address>(addresses);
  storage_file = memfd_create("device", MFD_CLOEXEC);
  return ftruncate(storage_file, off_t{1} << 50) == 0 ? success : out_of_memory;
}

Result cuGetErrorName(Result result, const char** name) {
  *name = "CUDA_ERROR_LAUNCH_FAILED";
  return result == launch_failed ? success : invalid_value;
}

Result cuDeviceGetCount(int* count) {
  *count = std::ssize(contexts);
  return success;
}

Result cuDeviceGet(int* device, int ordinal) {
  *device = ordinal;
  return success;
}

Result cuDevicePrimaryCtxRetain(Context** context, int device) {
  *context = &contexts[device];
  return success;
}

Result cuDevicePrimaryCtxReset_v2(int device) {
  synchronize_streams();
  const std::lock_guard guard(mutex);
  for (const auto& [address, allocation] : std::map(allocations)) {
    if (allocation.context == &contexts[device]) deallocate(address);
  }
  contexts[device].id += std::size(contexts);
  return success;
}

Result cuCtxGetId(Context* context, unsigned long long* id) {
  *id = context->id;
  return success;
}

Result cuCtxPushCurrent_v2(Context* context) {
  if (context == nullptr) return invalid_context;
  context_stack.push_back(context);
  return success;
}

Result cuCtxPopCurrent_v2(Context** context) {
  if (context_stack.empty()) return invalid_context;
  *context = context_stack.back();
  context_stack.pop_back();
  return success;
}

Result cuThreadExchangeStreamCaptureMode(int* /*mode*/) { return success; }

Result cuCtxGetDevice(int* device) {
  if (context_stack.empty()) return invalid_context;
  *device = context_stack.back()->ordinal;
  return success;
}

Result cuCtxSynchronize() {
  synchronize_streams();
  return context_stack.empty() ? invalid_context : success;
}

Result cuStreamCreate(Stream** stream, unsigned /*flags*/) {
  if (context_stack.empty()) return invalid_context;
  const std::lock_guard guard(mutex);
  *stream = &streams.emplace_back(Stream{context_stack.back(), context_stack.back()->id});
  return success;
}

Result cuStreamGetCtx(Stream* stream, Context** context) {
  *context = stream->context;
  return success;
}

Result cuStreamSynchronize(Stream* stream) {
  if (!is_valid_handle(stream->context_id)) return invalid_handle;
  stream->synchronize();
  return success;
}

Result cuStreamQuery(Stream* stream) {
  return stream->poll(stream->get_enqueued_count()) ? success : not_ready;
}

Result cuStreamWaitValue32_v2(Stream* stream, const volatile unsigned* pinned, unsigned value,
                              unsigned /*flags*/) {
  stream->enqueue([=] { return *pinned >= value; });
  return success;
}

Result cuEventCreate(Event** event, unsigned /*flags*/) {
  if (context_stack.empty()) return invalid_context;
  *event = new Event{context_stack.back()};
  ++event_count;
  return success;
}

Result cuEventRecord(Event* event, Stream* stream) {
  if (event->context != stream->context) return invalid_handle;
  *event = {stream->context, stream, stream->get_enqueued_count()};
  return success;
}

Result cuEventQuery(Event* event) { return event->stream->poll(event->position) ? success : not_ready; }

Result cuEventDestroy_v2(Event* event) {
  delete event;
  --event_count;
  return success;
}

Result cuModuleLoadData(Address* module, const void* /*image*/) { return create_handle(module); }

Result cuModuleGetFunction(Function** function, Address module, const char* name) {
  static std::list<Function> functions;
  const auto* found = std::ranges::find(kernel_names, std::string_view(name));
  if (found == std::end(kernel_names)) return not_found;
  *function = &functions.emplace_back(Function{module, static_cast<KernelId>(found - kernel_names)});
  return success;
}

Result cuMemAlloc_v2(Address* address, size_t size) { return allocate(address, size, Kind::device); }
Result cuMemAllocAsync(Address* address, size_t size, Address /*stream*/) {
  return allocate(address, size, Kind::pool);
}
Result cuMemHostAlloc(Address* address, size_t size, unsigned /*flags*/) {
  return allocate(address, size, Kind::pinned);
}
Result cuMemAllocManaged(Address* address, size_t size, unsigned /*flags*/) {
  return allocate(address, size, Kind::managed);
}
Result cuMemFree_v2(Address address) { return synchronize_and_free(address); }
Result cuMemFreeAsync(Address address, Stream* stream) {
  if (!find_allocation(address)) return invalid_value;
  stream->enqueue([=] { return deallocate(address) == success; });
  return success;
}
Result cuMemFreeHost(Address address) { return synchronize_and_free(address); }

Result cuMemcpy(Address target, Address source, size_t size) {
  return start_copy(nullptr, target, source, size);
}

Result cuMemcpyAsync(Address target, Address source, size_t size, Stream* stream) {
  const Result result = start_operation(stream);
  return result == success ? start_copy(stream, target, source, size) : result;
}

Result cuMemsetD32Async(Address address, unsigned value, size_t count, Stream* stream) {
  stream->enqueue([=] {
    std::fill_n(reinterpret_cast<unsigned*>(address + arena_size), count, value);
    return true;
  });
  return success;
}

Result cuLaunchKernel(const Function* function, unsigned block_count, unsigned /*grid_y*/,
                      unsigned /*grid_z*/, unsigned thread_count, unsigned /*block_y*/, unsigned /*block_z*/,
                      unsigned /*shared_size*/, Stream* stream, void** parameters, void** /*extra*/) {
  if (!is_valid_handle(function->module)) return invalid_handle;
  if (block_count == 0) return invalid_value;
  if (const Result result = start_operation(stream); result != success) return result;
  if (function->id == KernelId::pack)
    return start_kernel(*stream, *static_cast<const PackArguments*>(parameters[0]), block_count,
                        thread_count);
  ++reduction_count;
  return start_kernel(*stream, *static_cast<const ReduceArguments*>(parameters[0]), block_count,
                      thread_count);
}

Result cuMemGetAddressRange_v2(Address* base, size_t* size, Address address) {
  const auto allocation = find_allocation(address);
  if (!allocation) return not_found;
  *base = allocation->base;
  *size = allocation->size;
  return success;
}

Result cuIpcGetMemHandle(IpcHandle* handle, Address address) {
  const auto allocation = find_allocation(address);
  if (!allocation || allocation->kind != Kind::device || allocation->base != address) return invalid_value;
  *handle = {getpid(), storage_file, allocation->id, allocation->size, {}};
  return success;
}

// The storage of the exporter is mapped through its descriptor.
Result cuIpcOpenMemHandle_v2(Address* address, IpcHandle handle, unsigned /*flags*/) {
  if (handle.process == getpid() || std::getenv("TEST_IPC_FAILS") != nullptr) return invalid_context;
  if (const Result result = allocate(address, handle.size, Kind::imported); result != success) return result;
  const std::string path = "/proc/" + std::to_string(handle.process) + "/fd/" + std::to_string(handle.file);
  const int file = open(path.c_str(), O_RDWR);
  const bool is_mapped = map_storage(*address + arena_size, handle.size, file, handle.file_offset);
  close(file);
  ++open_count;
  return is_mapped ? success : invalid_value;
}

Result cuIpcCloseMemHandle(Address address) { return synchronize_and_free(address); }

Result cuPointerGetAttributes(unsigned count, const int* attributes, void** values, Address address) {
  enum {
    context = 1,
    memory_type = 2,
    buffer_id = 7,
    is_managed = 8,
    device_ordinal = 9,
    is_ipc_capable = 10
  };
  if (const std::lock_guard guard(mutex); arena == 0) return not_initialized;
  const auto found = find_allocation(address);
  for (unsigned i = 0; i < count; ++i) {
    auto& number = *static_cast<int*>(values[i]);
    switch (attributes[i]) {
      case context:
        *static_cast<Context**>(values[i]) = found && found->kind != Kind::pool ? found->context : nullptr;
        break;
      case memory_type: number = !found ? 0 : found->kind == Kind::pinned ? 1 : 2; break;
      case is_managed: number = found && found->kind == Kind::managed ? 1 : 0; break;
      case device_ordinal: number = found ? found->context->ordinal : -2; break;
      case is_ipc_capable: number = found && found->kind == Kind::device ? 1 : 0; break;
      case buffer_id: *static_cast<size_t*>(values[i]) = found ? found->id : 0; break;
      default: return invalid_value;
    }
  }
  return success;
}

}  // extern "C"
#pragma GCC visibility pop
// NOLINTEND(readability-identifier-naming)
