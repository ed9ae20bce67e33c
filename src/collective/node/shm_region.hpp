// The shared memory of a communicator's collectives. The leader allocates it, and sends the others its
// offset.
#pragma once

#include <algorithm>
#include <optional>

#include "job/segment_region.hpp"

namespace weft {

class ShmRegion {
 public:
  struct Shape {
    Count size;
    Count zeroed;    // the bytes at its start that must be zero
    Count resident;  // and those that keep their pages when it is freed, for the next user
  };

  // Returns nothing if this rank leads too many regions already, or the segment is full.
  static std::optional<ShmRegion> try_allocate(Segment& segment, Shape shape, int rank_count);
  static ShmRegion join(Segment& segment, Shape shape, Count offset);

  ShmRegion(ShmRegion&& other) noexcept
      : region_(std::move(other.region_)), is_leader_(std::exchange(other.is_leader_, false)) {}
  ~ShmRegion();

  Count offset() const { return region_.get_offset(); }
  Byte* data() const { return region_.data(); }

 private:
  ShmRegion(SegmentRegion region, bool is_leader) : region_(std::move(region)), is_leader_(is_leader) {}

  SegmentRegion region_;
  bool is_leader_;
};

}  // namespace weft
