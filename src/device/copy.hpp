// Copies between buffers in any kinds of memory.
#pragma once

#include "datatype/cursor.hpp"
#include "device/accelerator.hpp"

namespace weft::device {

inline bool is_on_device(const Buffer& buffer) { return buffer.get_memory_kind() == MemoryKind::device; }

// Buffer::bytes for device memory.
Buffer wrap_device_bytes(const Byte* address, Count size);

bool is_device_run(const Buffer& buffer);

// Buffer::bytes for any kind of memory.
Buffer classify_run(const Byte* address, Count size);
// The same for a buffer whose type takes it for a run of host memory. Any other buffer is returned as it is.
inline Buffer classify_run(const Buffer& buffer) {
  return buffer.is_contiguous() ? classify_run(buffer.get_first_byte(), buffer.size()) : buffer;
}

// For at least one side in device memory. Unlike weft::copy, it starts one operation of the device for each
// side, and not one for each bounce buffer.
void copy_with_device(const Buffer& target, const Buffer& source);

// weft::copy for any kinds of memory.
inline void copy_any(const Buffer& target, const Buffer& source) {
  is_on_device(target) || is_on_device(source) ? copy_with_device(target, source) : copy(target, source);
}

// MPI_Pack or MPI_Unpack of a whole buffer, with each side in any kind of memory.
[[gnu::cold]] void move_packed(Direction direction, const void* address, Count count, const Datatype& type,
                               Byte* packed);

// A run of bytes for the host to access: the run itself, or a copy if that is in device memory.
class BytesOnHost {
 public:
  explicit BytesOnHost(const Buffer& bytes) : bytes_(bytes), copy_(is_on_device(bytes) ? bytes.size() : 0) {}

  Byte* data() const { return copy_.empty() ? bytes_.get_first_byte() : copy_.data(); }

  void load() const {
    if (!copy_.empty()) Cursor(bytes_).pack(data(), bytes_.size());
  }
  void store() const {
    if (!copy_.empty()) Cursor(bytes_).unpack(data(), bytes_.size());
  }

 private:
  Buffer bytes_;
  Array<Byte> copy_;
};

// Calls update(data) on a run of bytes, or on a copy that then replaces it.
template <class Update>
[[gnu::always_inline]] inline void update_on_host(const Buffer& bytes, const Update& update) {
  if (!is_on_device(bytes)) [[likely]]
    return update(bytes.get_first_byte());
  const BytesOnHost copy(bytes);
  copy.load();
  update(copy.data());
  copy.store();
}

// A buffer's data as contiguous, aligned bytes in the memory of one context: in the buffer itself if
// possible, and otherwise in scratch memory.
class PackedOnDevice {
 public:
  PackedOnDevice(DeviceContext& context, const Buffer& buffer, Count alignment);

  // False if the device is full.
  explicit operator bool() const { return is_in_place_ || scratch_; }
  Byte* data() const { return scratch_ ? scratch_->data() : buffer_.get_first_byte(); }

  void pack() const {
    if (scratch_) copy_with_device(wrap_device_bytes(data(), buffer_.size()), buffer_);
  }
  void unpack() const {
    if (scratch_) copy_with_device(buffer_, wrap_device_bytes(data(), buffer_.size()));
  }

 private:
  Buffer buffer_;
  bool is_in_place_;
  Ref<ScratchBuffer> scratch_;
};

}  // namespace weft::device
