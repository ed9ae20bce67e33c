// Cache-resident intermediate storage for packed bytes.
#pragma once

#include <algorithm>

#include "base/array.hpp"
#include "base/tuning.hpp"

namespace weft {

// Its size is a multiple of Cursor::get_preferred_chunk_size() where possible, and may exceed
// `inline_capacity`.
template <Count inline_capacity>
class BounceBuffer {
 public:
  BounceBuffer(Count preferred_chunk_size, Count total_size) {
    if (preferred_chunk_size <= inline_capacity) {
      size_ = inline_capacity / preferred_chunk_size * preferred_chunk_size;
    } else if (total_size > inline_capacity) {
      size_ = std::min({preferred_chunk_size, total_size, TuningProfile::Datatypes::max_bounce_size});
      heap_storage_ = Array<Byte>(size_);
    }
  }

  Byte* data() { return heap_storage_.empty() ? inline_storage_ : heap_storage_.data(); }
  Count size() const { return size_; }

 private:
  alignas(cache_line_size) Byte inline_storage_[inline_capacity];
  Array<Byte> heap_storage_;
  Count size_ = inline_capacity;
};

}  // namespace weft
