// The standard's portable representation: big-endian, IEEE, and with fixed sizes.
#pragma once

#include "datatype/buffer.hpp"

namespace weft {

// Never more than the buffer's size.
inline Count get_external32_size(const Buffer& buffer) {
  return buffer.count() * buffer.get_type().get_layout().external32_size;
}

// These convert the packed bytes [begin, end), which must be boundaries of elements: find_last_boundary in
// walk.hpp finds those, and their external sizes. `external` is the address of the first converted element.
// Packing throws MPI_ERR_CONVERSION for a long or a wide character that does not fit its external size.
void pack_external32(const Buffer& source, Byte* external, Count begin, Count end);
void unpack_external32(const Buffer& target, const Byte* external, Count begin, Count end);

inline void pack_external32(const Buffer& source, Byte* external) {
  pack_external32(source, external, 0, source.size());
}
inline void unpack_external32(const Buffer& target, const Byte* external) {
  unpack_external32(target, external, 0, target.size());
}

}  // namespace weft
