// Copies between a range of a buffer's packed bytes and a slot.
#pragma once

#include "collective/node/shm_collective_buffer.hpp"
#include "datatype/cursor.hpp"

namespace weft {

[[gnu::always_inline]] inline Cursor create_cursor(const Buffer& buffer, Count position) {
  Cursor cursor(buffer);
  cursor.seek(position);
  return cursor;
}

[[gnu::always_inline]] inline void pack_to_slot(const Buffer& buffer, Count position,
                                                const ShmCollectiveBuffer::Slot& slot, Count slot_offset,
                                                Count length) {
  if (length == 0) return;
  Cursor cursor = create_cursor(buffer, position);
  const bool is_nontemporal = slot.should_write_nontemporal && slot_offset % cache_line_size == 0 &&
                              buffer.get_memory_kind() == MemoryKind::host;
  is_nontemporal ? cursor.pack_nontemporal(slot.payload + slot_offset, length)
                 : cursor.pack(slot.payload + slot_offset, length);
}

[[gnu::always_inline]] inline void copy_to_slot(const ShmCollectiveBuffer::Slot& slot, const Byte* data,
                                                Count length) {
  slot.should_write_nontemporal ? copy_nontemporal(slot.payload, data, length)
                                : copy_bytes(slot.payload, data, length);
}

// Unpacks as much as fits.
[[gnu::always_inline]] inline void unpack_from_slot(const Buffer& buffer, Count position, const Byte* data,
                                                    Count length) {
  length = std::min(length, buffer.size() - position);
  if (length > 0) create_cursor(buffer, position).unpack(data, length);
}

}  // namespace weft
