// A first-fit allocator of offsets. It is position-independent, so it can live in shared memory.
#pragma once

#include <atomic>
#include <optional>

#include "base/count.hpp"

namespace weft {

// All zero bytes are its initial state. Every offset from the high-water mark up is free, and the free ranges
// below the mark are in a sorted table.
class RangeAllocator {
 public:
  // A free range that does not fit the table is never allocated again.
  static constexpr int max_free_ranges = 4096;

  // These two need no lock. try_extend() allocates at the high-water mark, unless that exceeds `capacity`.
  bool has_free_ranges() const { return range_count_ > 0; }
  std::optional<Count> try_extend(Count size, Count capacity);

  // The caller must hold a lock for these two. Its previous holder may have died at any instruction.
  std::optional<Count> try_reuse(Count size);
  void deallocate(Count offset, Count size);

 private:
  struct Range {
    Count begin, end;
  };
  class Update;

  void erase(Range* range);

  std::atomic<Count> high_water_mark_;
  std::atomic<int> range_count_;
  std::atomic<bool> is_updating_;
  Range ranges_[max_free_ranges];
};

}  // namespace weft
