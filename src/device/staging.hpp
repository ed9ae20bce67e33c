// Moves the data of messages between device memory and the host through pinned buffers. One operation of the
// device takes as long as sending many frames, so each covers a large chunk. The device works on one chunk
// while the host works on another.
#pragma once

#include <memory>
#include <span>
#include <vector>

#include "datatype/cursor.hpp"
#include "datatype/unpack_staging.hpp"
#include "device/accelerator.hpp"

namespace weft::device {

class IpcExport;

// Packs ahead of a sender, whose buffer it borrows.
class SendStaging final : public Object {
 public:
  // It starts at once, so that a failure is thrown before any frame is sent. With `must_copy`, it no longer
  // reads the buffer afterwards. With `may_export`, it tries to export the data for a process of this node,
  // or for the network.
  SendStaging(const Buffer& buffer, bool must_copy, bool may_export);
  // For a stream that may wait in a long queue: it takes no pinned memory until it is read.
  explicit SendStaging(const Buffer& buffer);
  ~SendStaging() override;

  // The data, for the host to read.
  Cursor create_cursor() const;

  // The bytes of an IpcDescriptor, or none if the data is not exported.
  std::span<const Byte> get_ipc_descriptor() const;
  // The exported data, and the ordinal of its device.
  std::pair<std::span<Byte>, int> get_exported_run() const;

 private:
  class Reader;

  std::unique_ptr<IpcExport> export_;
  std::unique_ptr<Reader> reader_;
  Array<Byte> pageable_copy_;  // of data that is too large to pin
};

// Collects a receiver's frames, and unpacks them into device memory.
class ReceiveStaging : public UnpackStaging {
 public:
  // For the next `size` bytes of `data`, which it does not advance.
  static Ref<ReceiveStaging> create(const Cursor& data, Count size);
};

// Contiguous device memory, into which the network reads a message: the buffer itself if possible.
class ReadTarget final : public ReceiveStaging {
 public:
  // For the first `size` bytes of `data`, of which the first `initial_size` are appended instead. Returns
  // null if the device is full.
  static Ref<ReadTarget> try_create(const Cursor& data, Count initial_size, Count size);

  ReadTarget(const Cursor& data, Count initial_size, Count size, Ref<ScratchBuffer> scratch);

  std::span<Byte> get_run() const { return {get_packed_data() + initial_size_, get_packed_data() + size_}; }
  int get_device_ordinal() const { return get_context(data_.get_origin()).get_device_ordinal(); }

  void append(const Byte* payload, Count length) override;
  void finish() override;

 private:
  Byte* get_packed_data() const { return scratch_ ? scratch_->data() : data_.get_origin(); }

  Cursor data_;
  Count initial_size_, size_;
  Ref<ScratchBuffer> scratch_;
  std::vector<Byte> initial_data_;
};

// Returns null for host memory. Otherwise it replaces `data`, a new cursor of `buffer`.
inline Ref<SendStaging> stage_send(const Buffer& buffer, Cursor& data) {
  if (buffer.get_memory_kind() == MemoryKind::host) return nullptr;
  Ref<SendStaging> staging = make<SendStaging>(buffer);
  data = staging->create_cursor();
  return staging;
}

}  // namespace weft::device
