#include "device/copy.hpp"

#include <algorithm>

#include "base/tuning.hpp"
#include "device/classify.hpp"
#include "device/device_plan.hpp"

namespace weft::device {
namespace {

// Moves the next `size` bytes of `cursor`, a cursor of `buffer`, to or from the start of `scratch`.
void move_chunk(Direction direction, const Buffer& buffer, Cursor& cursor, const ScratchBuffer& scratch,
                Count size) {
  if (!is_on_device(buffer))
    return direction == Direction::pack ? cursor.pack(scratch.data(), size)
                                        : cursor.unpack(scratch.data(), size);
  DevicePlan::get(cursor).move(get_context(cursor.get_origin()),
                               {direction, cursor.get_origin(), scratch.data(), cursor.get_position(), size},
                               scratch.get_kind());
  cursor.seek(cursor.get_position() + size);
}

}  // namespace

Buffer wrap_device_bytes(const Byte* address, Count size) {
  return {address, size,
          Datatype::get_predefined(PredefinedType::byte).get_device_variant(create_device_plan)};
}

bool is_device_run(const Buffer& buffer) {
  return is_on_device(buffer) && buffer.size() > 0 && DevicePlan::get(Cursor(buffer)).is_run();
}

Buffer classify_run(const Byte* address, Count size) {
  return size > 0 && classify_pointer(address) == MemoryKind::device ? wrap_device_bytes(address, size)
                                                                     : Buffer::bytes(address, size);
}

void copy_with_device(const Buffer& target, const Buffer& source) {
  const Count size = source.size();
  if (size == 0 || size > target.size()) return copy(target, source);
  Cursor to(target), from(source);
  const bool is_device_to_device = is_on_device(target) && is_on_device(source);
  if (is_device_to_device && is_device_run(target)) return from.pack(to.get_origin(), size);
  if (is_device_to_device && is_device_run(source)) return to.unpack(from.get_origin(), size);

  DeviceContext& context = get_context((is_on_device(source) ? from : to).get_origin());
  const bool stays_on_device = is_device_to_device && &get_context(to.get_origin()) == &context;
  const ScratchBuffer scratch(context, stays_on_device ? MemoryKind::device : MemoryKind::host,
                              std::min(size, TuningProfile::Device::max_staging_size));
  for (Count chunk = 0; from.get_remaining() > 0;) {
    chunk = std::min(from.get_remaining(), scratch.size());
    move_chunk(Direction::pack, source, from, scratch, chunk);
    move_chunk(Direction::unpack, target, to, scratch, chunk);
  }
}

void move_packed(Direction direction, const void* address, Count count, const Datatype& type, Byte* packed) {
  const bool is_pack = direction == Direction::pack;
  const Buffer buffer(address, count, classify_buffer(address, count, type, is_pack ? "inbuf" : "outbuf"));
  const Datatype& byte = Datatype::get_predefined(PredefinedType::byte);
  const Buffer bytes(packed, buffer.size(),
                     classify_buffer(packed, buffer.size(), byte, is_pack ? "outbuf" : "inbuf"));
  is_pack ? copy_any(bytes, buffer) : copy_any(buffer, bytes);
}

PackedOnDevice::PackedOnDevice(DeviceContext& context, const Buffer& buffer, Count alignment)
    : buffer_(buffer),
      is_in_place_(is_device_run(buffer) && &get_context(buffer.get_first_byte()) == &context &&
                   reinterpret_cast<Count>(buffer.get_first_byte()) % alignment == 0),
      scratch_(is_in_place_ ? nullptr : ScratchBuffer::try_create(context, buffer.size())) {}

}  // namespace weft::device
