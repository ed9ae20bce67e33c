#include "transport/fast_path.hpp"

namespace weft {

bool FastPath::try_pack(const Frame& frame, const void* address, Count count, const Datatype& type) const {
  Cursor cursor(Buffer(address, count, type));
  const Count size = cursor.size();
  Byte* destination = writer_->reserve(size);
  if (destination == nullptr) [[unlikely]]
    return false;
  writer_->should_write_nontemporal(size) ? cursor.pack_nontemporal(destination, size)
                                          : cursor.pack(destination, size);
  writer_->publish(frame);
  writer_->prefetch_payload_buffer(size);
  return true;
}

}  // namespace weft
