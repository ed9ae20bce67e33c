// The interface of the module that drives a GPU. All calls need the lock of the progress context, and throw
// an Error if the driver reports a failure. Any thread may make them.
#pragma once

#include <array>
#include <memory>
#include <optional>
#include <span>

#include "datatype/datatype.hpp"
#include "device/kernel.hpp"

namespace weft::device {

// What another process of the node needs to map an allocation in device memory.
struct IpcHandle {
  std::array<Byte, 64> driver_handle;
  std::uint64_t allocation_id;  // never reused in the exporting process, unlike the address
  std::uint64_t address;
  Count size;
};

// One context of the driver. The object lives as long as the process, but the program may destroy the
// context. So the functions that release something never throw.
class DeviceContext {
 public:
  virtual int get_device_ordinal() const = 0;

  // Operations run in order, and use their memory until synchronize() returns. Either side of a copy may be
  // pinned memory, or the memory of any device.
  virtual void start_copy(Byte* target, const Byte* source, Count size) = 0;
  virtual void start_kernel(KernelId kernel, const void* arguments, Count block_count) = 0;
  virtual void synchronize() = 0;

  void copy(Byte* target, const Byte* source, Count size) {
    start_copy(target, source, size);
    synchronize();
  }

  // Returns a copy of `data` in device memory.
  virtual const Byte* upload(std::span<const Byte> data) = 0;
  virtual void release_uploaded(const Byte* data) = 0;

  // Device memory, or pinned host memory that kernels can access. It is reused, since allocation is slow.
  virtual Byte* acquire_scratch(MemoryKind kind, Count size) = 0;
  virtual void release_scratch(MemoryKind kind, Byte* memory, Count size) = 0;

  // For the allocation that contains `pointer`. Empty if that cannot be shared, like memory from a pool.
  virtual std::optional<IpcHandle> export_allocation(const Byte* pointer) = 0;
  // Returns null if this context cannot access the allocation.
  virtual Byte* open_allocation(const IpcHandle& handle) = 0;
  virtual void close_allocation(Byte* mapping) = 0;

 protected:
  ~DeviceContext() = default;
};

// A position in one of the program's streams.
class Event {
 public:
  virtual ~Event() = default;
  // Whether the work that precedes it is complete. Throws if some of it has failed.
  virtual bool is_complete() const = 0;
};

// What the module's entry point returns.
class Accelerator {
 public:
  // The context in which `device_pointer` is valid.
  virtual DeviceContext& get_context(const void* device_pointer) = 0;
  // At the end of `stream`, a cudaStream_t. Returns null if the stream is idle.
  virtual std::unique_ptr<Event> record_event(void* stream) = 0;

 protected:
  ~Accelerator() = default;
};

// Loads the module on first use. If that fails, it throws MPI_ERR_BUFFER with a message that begins with
// `parameter` and `reason`.
Accelerator& load_accelerator(const char* parameter, const char* reason = "is in CUDA device memory");

// Requires load_accelerator().
DeviceContext& get_context(const void* device_pointer);

class ScratchBuffer final : public Object {
 public:
  // In device memory. Returns null if the device is full.
  static Ref<ScratchBuffer> try_create(DeviceContext& context, Count size);

  ScratchBuffer(DeviceContext& context, MemoryKind kind, Count size)
      : context_(context), kind_(kind), size_(size), data_(context.acquire_scratch(kind, size)) {}
  ScratchBuffer(const ScratchBuffer&) = delete;
  ScratchBuffer& operator=(const ScratchBuffer&) = delete;
  ~ScratchBuffer() override { context_.release_scratch(kind_, data_, size_); }

  DeviceContext& get_context() const { return context_; }
  MemoryKind get_kind() const { return kind_; }
  Byte* data() const { return data_; }
  Count size() const { return size_; }

 private:
  DeviceContext& context_;
  MemoryKind kind_;
  Count size_;
  Byte* data_;
};

}  // namespace weft::device
