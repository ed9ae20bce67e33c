#include "collective/node/shm_region.hpp"

namespace weft {
namespace {

// Bounds the memory and the mappings of a program that uses very many communicators.
constexpr int max_led_regions = 64;
std::atomic<int> led_region_count = 0;

SegmentRegion::Layout to_layout(ShmRegion::Shape shape) {
  return {.size = shape.size, .resident_size = shape.resident, .zeroed_size = shape.zeroed};
}

}  // namespace

std::optional<ShmRegion> ShmRegion::try_allocate(Segment& segment, Shape shape, int rank_count) try {
  if (led_region_count >= max_led_regions) return std::nullopt;
  ShmRegion region(SegmentRegion::allocate(segment, to_layout(shape), rank_count), true);
  ++led_region_count;
  return region;
} catch (const Error&) {
  return std::nullopt;  // the collectives fall back to messages
}

ShmRegion ShmRegion::join(Segment& segment, Shape shape, Count offset) {
  return {SegmentRegion::attach(segment, to_layout(shape), offset), false};
}

ShmRegion::~ShmRegion() {
  if (is_leader_) --led_region_count;
}

}  // namespace weft
