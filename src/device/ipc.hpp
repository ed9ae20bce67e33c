// Transfers from device to device between the processes of a node. The sender exports its packed data, and
// the receiver maps that and unpacks it.
#pragma once

#include <memory>
#include <optional>

#include "device/copy.hpp"

namespace weft::device {

// Where a message's packed data is. It is sent in place of the data.
struct IpcDescriptor {
  IpcHandle handle;
  std::uint64_t exporter_id;  // a random number that identifies the process
  Count offset;               // in the allocation
};

// The data can be read for the lifetime of this object.
class IpcExport {
 public:
  // Exports the buffer itself if possible, and otherwise, or with `must_copy`, a packed copy. Returns null if
  // the device has no memory for that, or the driver cannot share memory.
  static std::unique_ptr<IpcExport> try_create(const Buffer& buffer, bool must_copy);

  const IpcDescriptor& get_descriptor() const { return descriptor_; }
  Buffer get_bytes() const { return wrap_device_bytes(data_, size_); }

 private:
  bool try_export(const Byte* data, Count size);

  Ref<ScratchBuffer> copy_;
  IpcDescriptor descriptor_{};
  const Byte* data_ = nullptr;
  Count size_ = 0;
};

// Unpacks `size` exported bytes into the start of `target`, a cursor over device memory, and does not advance
// that. Returns false if the data cannot be mapped.
bool try_read_exported(const IpcDescriptor& descriptor, const Cursor& target, Count size);

// Returns nothing if the `size` bytes at `data` cannot be shared.
std::optional<IpcDescriptor> export_range(const Byte* data, Count size);

// Another process's window in device memory. It is mapped on first use, for the lifetime of this object.
class IpcWindow final : public Object {
 public:
  explicit IpcWindow(const IpcDescriptor& descriptor) : descriptor_(descriptor) {}
  ~IpcWindow() override;

  // Packs `target`, whose address is an offset in the window, into `origin`, or unpacks it from there.
  // `origin` is device memory of the same size. Returns false if its device cannot access the window, or is
  // full.
  bool try_copy(Direction direction, const Buffer& target, const Buffer& origin);

 private:
  IpcDescriptor descriptor_;
  DeviceContext* context_ = nullptr;
  Byte* mapping_ = nullptr;
};

// Unmaps the memory of all other processes.
void close_imports();

}  // namespace weft::device
