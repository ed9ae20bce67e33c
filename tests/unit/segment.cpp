// The allocation of a segment's memory, and the cache of its regions.
#include <sys/stat.h>

#include <algorithm>
#include <memory>
#include <random>
#include <vector>

#include "job/range_allocator.hpp"
#include "job/segment_region.hpp"
#include "unit.hpp"

using namespace weft;

namespace {

// The model is a bitmap, whose first fit is what the allocator must return.
void allocator_returns_the_first_fit(void** /*state*/) {
  constexpr Count capacity = 300;
  const auto allocator = std::make_unique<RangeAllocator>();
  std::vector<char> is_used(capacity);
  std::vector<std::pair<Count, Count>> allocations;
  std::mt19937 random(1);
  for (int step = 0; step < 20000; ++step) {
    if (!allocations.empty() && random() % 100 < (step / 1000 % 2 == 0 ? 40U : 60U)) {
      std::swap(allocations[random() % allocations.size()], allocations.back());
      const auto [offset, size] = allocations.back();
      allocations.pop_back();
      allocator->deallocate(offset, size);
      std::fill_n(is_used.begin() + offset, size, 0);
      continue;
    }
    const auto size = static_cast<Count>(1 + random() % 20);
    const auto first_fit = std::search_n(is_used.begin(), is_used.end(), size, 0);
    std::optional<Count> offset = allocator->try_reuse(size);
    if (!offset) offset = allocator->try_extend(size, capacity);
    assert_int_equal(offset.value_or(capacity), first_fit - is_used.begin());
    if (!offset) continue;
    std::fill_n(first_fit, size, 1);
    allocations.emplace_back(*offset, size);
  }
}

void reused_range_is_zero(void** /*state*/) {
  Segment segment(Segment::create_memory(), 1);
  const Count offset = segment.allocate(100);
  segment.allocate(1);
  *segment.map(offset, 100).as<int>() = 1;
  segment.deallocate(offset, 100);
  assert_int_equal(segment.allocate(200), offset);
  assert_int_equal(*segment.map(offset, 200).as<int>(), 0);
}

Count get_resident_size(const Segment& segment) {
  struct stat file {};
  assert_int_equal(fstat(segment.get_descriptor(), &file), 0);
  return file.st_blocks * 512;
}

void region_lasts_until_its_last_user_releases_it(void** /*state*/) {
  constexpr SegmentRegion::Layout layout{.size = 8 << 20, .resident_size = 64 << 10, .zeroed_size = 64 << 10};
  const Ref<Segment> segment = make<Segment>(Segment::create_memory(), 2);
  SegmentRegion owner = SegmentRegion::allocate(*segment, layout, 2);
  const Count offset = owner.get_offset();
  std::memset(owner.data(), 1, layout.size);
  owner = {};
  assert_int_not_equal(SegmentRegion::allocate(*segment, {1, 1, 1}, 1).get_offset(), offset);

  SegmentRegion user = SegmentRegion::allocate(*segment, layout, 1);
  assert_int_not_equal(user.get_offset(), offset);
  user = {};
  SegmentRegion::clear_cache();
  user = SegmentRegion::attach(*segment, layout, offset);
  assert_int_equal(static_cast<int>(user.data()[layout.size - 1]), 1);
  user = {};
  assert_in_range(get_resident_size(*segment), 1, layout.size / 2);
  SegmentRegion::clear_cache();
  assert_int_equal(segment->allocate(3 * layout.size), offset);
}

}  // namespace

int main() {
  const CMUnitTest tests[] = {cmocka_unit_test(allocator_returns_the_first_fit),
                              cmocka_unit_test(reused_range_is_zero),
                              cmocka_unit_test(region_lasts_until_its_last_user_releases_it)};
  return cmocka_run_group_tests(tests, nullptr, nullptr);
}
