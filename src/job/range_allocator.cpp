#include "job/range_allocator.hpp"

#include <algorithm>

namespace weft {

// An interrupted update may leave overlapping ranges, so the next one discards the table.
class RangeAllocator::Update {
 public:
  explicit Update(RangeAllocator& allocator) : allocator_(allocator) {
    if (allocator.is_updating_.exchange(true)) allocator.range_count_ = 0;
  }
  ~Update() { allocator_.is_updating_ = false; }
  Update(const Update&) = delete;

 private:
  RangeAllocator& allocator_;
};

std::optional<Count> RangeAllocator::try_extend(Count size, Count capacity) {
  for (Count offset = high_water_mark_; size <= capacity - offset;) {
    if (high_water_mark_.compare_exchange_weak(offset, offset + size)) return offset;
  }
  return std::nullopt;
}

void RangeAllocator::erase(Range* range) {
  std::copy(range + 1, ranges_ + range_count_, range);
  --range_count_;
}

std::optional<Count> RangeAllocator::try_reuse(Count size) {
  const Update update(*this);
  Range* const end = ranges_ + range_count_;
  Range* const range = std::find_if(ranges_, end, [&](Range free) { return free.end - free.begin >= size; });
  if (range == end) return std::nullopt;
  const Count offset = range->begin;
  range->begin += size;
  if (range->begin == range->end) erase(range);
  return offset;
}

void RangeAllocator::deallocate(Count offset, Count size) {
  const Update update(*this);
  Range merged{offset, offset + size};
  Range* next = std::ranges::lower_bound(ranges_, ranges_ + range_count_, offset, {}, &Range::begin);
  if (next != ranges_ + range_count_ && next->begin == merged.end) {
    merged.end = next->end;
    erase(next);
  }
  if (next != ranges_ && next[-1].end == merged.begin) {
    merged.begin = (--next)->begin;
    erase(next);
  }
  if (Count mark = merged.end; high_water_mark_.compare_exchange_strong(mark, merged.begin)) return;
  if (range_count_ == max_free_ranges) return;
  std::copy_backward(next, ranges_ + range_count_, ranges_ + range_count_ + 1);
  *next = merged;
  ++range_count_;
}

}  // namespace weft
