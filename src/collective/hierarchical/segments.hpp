// Pipelines the phases of a hierarchical collective: the network works on one segment of the data while each
// node works on the next and the previous.
#pragma once

#include <algorithm>
#include <array>
#include <optional>

#include "collective/hierarchical/levels.hpp"

namespace weft {

// Divides `size` packed bytes into segments. Only the last may be shorter than `segment_size`.
struct Segmentation {
  // One segment in each phase.
  static constexpr Count max_active_segments = 3;

  Count get_count() const { return size <= segment_size ? 1 : divide_up(size, segment_size); }
  Count get_offset(Count segment) const { return segment * segment_size; }
  Count get_size(Count segment) const { return std::min(segment_size, size - get_offset(segment)); }

  // A staging buffer of this size holds the active segments, each at get_staging_offset().
  Count get_staging_size() const { return std::min(size, max_active_segments * segment_size); }
  Count get_staging_offset(Count segment) const { return get_offset(segment % max_active_segments); }

  Count size, segment_size;
};

// For a collective with a block for each rank. Each of its segments has one slice of every block, so that all
// nodes have their share of it. The slices are packed in node order.
class SlicedSegments {
 public:
  struct Active {
    NodeOrderOffsets offsets;
    Scratch packed;
  };

  // It borrows `get_block_size`. Slices are multiples of `unit` bytes.
  SlicedSegments(const Collective& c, FunctionRef<Count(int rank)> get_block_size, int segment_count,
                 Count unit)
      : c_(c), get_block_size_(get_block_size), segment_count_(segment_count), unit_(unit) {}

  // These two locate a slice in the packed bytes of its block.
  Count get_slice_offset(int rank, Count segment) const {
    if (segment == 0) return 0;
    const Count size = get_block_size_(rank);
    if (segment == segment_count_) return size;
    return Partition(size, segment_count_, unit_).get_offset(static_cast<int>(segment));
  }
  Count get_slice_size(int rank, Count segment) const {
    return get_slice_offset(rank, segment + 1) - get_slice_offset(rank, segment);
  }

  // Call this in the first phase. It replaces a segment that has left the last.
  Active& activate(Count segment) {
    return active_[segment % Segmentation::max_active_segments].emplace(
        Active{{c_, [&](int rank) { return get_slice_size(rank, segment); }}, {}});
  }
  const Active& operator[](Count segment) const {
    return *active_[segment % Segmentation::max_active_segments];
  }

 private:
  const Collective& c_;
  FunctionRef<Count(int rank)> get_block_size_;
  int segment_count_;
  Count unit_;
  std::array<std::optional<Active>, Segmentation::max_active_segments> active_;
};

// Passes each segment through three phases:
//
//   before(segment)           on every rank, which communicates only within its node
//   across(leaders, segment)  on the leaders, which are the ranks of the collective `leaders`
//   after(segment)            like before()
//
// Every rank of a node runs its phases in the same order, as a shared buffer requires. The leaders' messages
// cannot match those of the other phases, since they connect different nodes.
template <class Before, class Across, class After>
Schedule run_segments(Collective& c, Count segment_count, const Before& before, const Across& across,
                      const After& after) {
  if (segment_count == 1) {
    co_await before(0);
    co_await run_among_leaders(c, [&] { return across(c, 0); });
    co_await after(0);
    co_return;
  }
  for (Count step = 0; step < segment_count + 2; ++step) {
    const bool uses_network = is_leader(c) && step >= 1 && step <= segment_count;
    if (uses_network)
      c.start_child(get_hierarchy(c).get_leader_subgroup(),
                    [&](Collective& leaders) { return across(leaders, step - 1); });
    if (step >= 2) co_await after(step - 2);
    if (step < segment_count) co_await before(step);
    if (uses_network) co_await c.join_child();
  }
}

}  // namespace weft
