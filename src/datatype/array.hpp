// The elements that a subarray or darray selects, as one selection of indices for each dimension.
#pragma once

#include <algorithm>

#include "datatype/datatype.hpp"

namespace weft {

// `block_count` blocks of `block_length` indices, one every `period` from `start`, and then a shorter block
// of `remainder` indices. The period is 0 if there is only one block.
struct ArrayDimension {
  Count stride;  // in bytes, between neighboring indices
  Count start, block_length, block_count = 1, period = 0, remainder = 0;

  Count get_index_count() const { return block_count * block_length + remainder; }
  Count get_remainder_offset() const { return block_count * period * stride; }  // in bytes, from the start
  Count get_last_index() const {
    return start +
           (remainder > 0 ? block_count * period + remainder : (block_count - 1) * period + block_length) - 1;
  }
};

inline bool is_array(const Description& d) {
  return d.combiner == Combiner::subarray || d.combiner == Combiner::darray;
}

// The part of dimension `index` that the process at `coordinate` holds.
inline ArrayDimension distribute_dimension(const Description::Darray& array, Count index, Count coordinate,
                                           Count stride) {
  const Count size = array.sizes[index], process_count = array.process_grid[index];
  const auto distribution = static_cast<Distribution>(array.distributions[index]);
  Count block = distribution == Distribution::none ? size : array.block_sizes[index];
  if (block == default_block_size)
    block = distribution == Distribution::block ? divide_up(size, process_count) : 1;
  block = std::min(block, size);
  const Count period = checked_multiply(block, process_count);
  const Count start = std::min(block * coordinate, size), span = size - start;
  if (span <= period) return {stride, start, std::min(block, span)};
  const Count rest = span % period;
  return {stride, start, block, span / period + (rest >= block ? 1 : 0), period, rest >= block ? 0 : rest};
}

// Calls visit(dimension) from the fastest dimension outwards, and returns the extent of the whole array.
template <class Visit>
Count for_each_dimension(const Description& d, Visit visit) {
  const bool is_distributed = d.combiner == Combiner::darray;
  const Count dimension_count = is_distributed ? d.darray.dimension_count : d.subarray.dimension_count;
  const bool is_row_major = (is_distributed ? d.darray.order : d.subarray.order) == Order::c;
  Count stride = d.oldtype->get_extent();
  // The grid is in row-major order, whatever the array's. These describe its remaining dimensions.
  Count rank = is_distributed ? d.darray.rank : 0, grid_size = is_distributed ? d.darray.process_count : 1;
  for (Count n = 0; n < dimension_count; ++n) {
    const Count i = is_row_major ? dimension_count - 1 - n : n;
    const Count outer_stride =
        checked_multiply(stride, is_distributed ? d.darray.sizes[i] : d.subarray.sizes[i]);
    if (is_distributed) {
      const Count divisor = is_row_major ? d.darray.process_grid[i] : (grid_size /= d.darray.process_grid[i]);
      const Count quotient = rank / divisor, remainder = rank % divisor;
      rank = is_row_major ? quotient : remainder;
      visit(distribute_dimension(d.darray, i, is_row_major ? remainder : quotient, stride));
    } else {
      visit(ArrayDimension{stride, d.subarray.starts[i], d.subarray.subsizes[i]});
    }
    stride = outer_stride;
  }
  return stride;
}

// Whether the layout and the plan of an array can be computed from its dimensions, without lowering it. That
// holds for all but degenerate arrays, and those whose lowered form could approach the limit on nesting.
inline bool is_plain_array(const Description& d) {
  constexpr Count max_dimension_count = 8, max_element_depth = 4;
  return d.bounds_rule == BoundsRule::standard &&
         (d.combiner == Combiner::darray ? d.darray.dimension_count : d.subarray.dimension_count) <=
             max_dimension_count &&
         d.oldtype->get_depth() <= max_element_depth && d.oldtype->size() > 0 && d.oldtype->get_extent() > 0;
}

// For a plain array.
Layout compute_array_layout(const Description& description);
PlanRef plan_array(const Description& description);

}  // namespace weft
