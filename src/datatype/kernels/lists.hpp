// Passes over index lists, which are most of the cost of building and committing a type that has one.
#pragma once

#include <optional>

#include "datatype/blocks.hpp"
#include "datatype/plan_node.hpp"

namespace weft {

void widen_numbers(const int* numbers, Count count, Count* widened);

struct MinMax {
  Count min_value, max_value;
};

// `count` must be positive.
MinMax find_min_max(const Count* numbers, Count count);

// Of the blocks whose length is positive. A block ends at its position plus `scale` times its length.
struct BlockRange {
  Count min_position, max_end, total_length;
};

// Returns nothing if all blocks are empty, or a number is so large that the sums might overflow.
std::optional<BlockRange> find_block_range(const Count* positions, const Count* lengths, Count count,
                                           Count scale);

// The gaps between consecutive items of a list.
struct GapSummary {
  Count empty = 0;         // the number of items adjacent to their predecessor
  bool all_small = false;  // all items ascend, and no page fits between two
};

// Sets each offset to its position's distance from the first, in bytes, for items of `size` bytes.
// The distances must fit.
GapSummary compute_offsets32(const Count* positions, Count unit, Count size, Array<Offset32>& offsets);

// See the members of PlanNode.
struct RunSummary {
  Offset32 max_run_size = 0, size_bits = 0;
  bool has_small_gaps = false;
};

// Makes a run of each block, whose elements have `element_size` bytes, and sets `offsets` and `starts` as in
// a PlanNode. They must fit. Returns nothing if a block is empty or is adjacent to the next.
std::optional<RunSummary> compute_separate_runs(const Blocks& blocks, Count element_size,
                                                Array<Offset32>& offsets, Array<Offset32>& starts);

}  // namespace weft
