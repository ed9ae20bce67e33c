// Intermediate storage for a packed stream that arrives in chunks.
#pragma once

#include "datatype/cursor.hpp"

namespace weft {

// It is created for the next bytes of a cursor, which it does not advance.
class UnpackStaging : public Object {
 public:
  // The data is in its target once all those bytes have been appended.
  virtual void append(const Byte* payload, Count length) = 0;
  // Call this when a remote read has delivered the bytes that were not appended.
  virtual void finish() {}
};

// A chunk of a transpose is a few columns, so it writes little to each of many rows. That is several times
// slower than unpacking a wider band, above all if the rows share cache sets. Returns null unless the next
// `size` bytes of `target`, in chunks of `chunk_size`, repay being collected into bands.
Ref<UnpackStaging> try_create_band_staging(const Cursor& target, Count size, Count chunk_size);

}  // namespace weft
