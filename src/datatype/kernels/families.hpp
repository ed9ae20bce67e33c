// Each family of kernels has a file, and a function that assigns a node the suitable members.
#pragma once

#include "datatype/kernels/item_runs.hpp"

namespace weft {

// A loop or gather of runs, or a loop of such loops.
void use_fixed_width_kernels(PlanNode& node);

// A list of runs.
void use_ragged_kernels(PlanNode& node);

// A loop or gather of items that have several runs. Returns the number of moves per item, or 0 without
// changing `node` if they would be too many.
Count use_record_kernels(PlanNode& node, const ItemRuns& runs);

// These override a loop's kernels with vector kernels where that is faster. The old ones move the remainder.

void add_shuffle_kernel(PlanNode& node, const ItemRuns& runs, Count moves_per_item);
void add_tile_kernels(PlanNode& node);

// The families for AVX-512, in avx512/. Each returns false, and leaves `node` unchanged, if it would not be
// faster.
bool try_use_masked_kernels(PlanNode& node);                          // instead of use_fixed_width_kernels
bool try_add_masked_run_kernels(PlanNode& node);                      // after use_ragged_kernels
bool try_use_compress_kernels(PlanNode& node, const ItemRuns& runs);  // a loop or gather of any items

bool has_compress_kernels(const PlanNode& node);

// Whether a node is every other item of an array of 4 or 8 bytes.
inline bool is_alternating(const PlanNode& node) {
  return node.item.is_run() && node.stride == 2 * node.item.size &&
         (node.item.size == 4 || node.item.size == 8);
}

// Whether a loop of loops of runs reads a matrix by columns: neighboring items share cache lines, and
// neighboring runs are further apart than they.
bool is_transpose(const PlanNode& node);

template <class Kernels>
void set_kernels(PlanNode& node, const char* name) {
  node.get_kernel(Direction::pack) = {name, Kernels::template move<Direction::pack>};
  node.get_kernel(Direction::unpack) = {name, Kernels::template move<Direction::unpack>};
}

inline void override_kernel(Kernel& kernel, const char* name, KernelFunction move) {
  kernel = {name, move, kernel.move};
}

}  // namespace weft
