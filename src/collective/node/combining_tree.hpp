// The tree in which the ranks of a node arrive at a barrier or a small reduction.
//
// Its shape follows the hardware, but the order of a reduction is always that of Pof2Mapping: each of that
// order's operations belongs to the lowest tree node that has all its operands below it. So a result does not
// depend on where the ranks run.
#pragma once

#include <span>
#include <vector>

#include "job/hardware.hpp"

namespace weft {

// Combines the partial results in the slots of two ranks, and stores the result in that of `right`. The total
// therefore ends in the last rank's slot.
struct Merge {
  int left, right;
};

struct TreeNode {
  int index;  // unique in the tree, and less than the number of ranks
  int child_count;
  std::vector<Merge> merges;  // in order
};

// Returns the ancestors of `rank`, from its parent to the root. `locations` has an entry for each rank.
std::vector<TreeNode> compute_tree_path(int rank, std::span<const CpuLocation> locations);

}  // namespace weft
