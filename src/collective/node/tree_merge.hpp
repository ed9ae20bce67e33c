// The work of the inner nodes of a shared buffer's combining tree.
#pragma once

#include "collective/node/shm_collective_buffer.hpp"
#include "reduce/reduction.hpp"

namespace weft {

inline void arrive_at_barrier(ShmCollectiveBuffer& shm) {
  shm.arrive(ShmCollectiveBuffer::any_reader, [](const Merge&) {});
}

// The operands are combined in their slots, and the result is in that of the last rank. Where their sizes
// differ, a slot's total size becomes the complement of the largest, which is negative.
inline void arrive_with_operand(ShmCollectiveBuffer& shm, const Reduction& reduction, Count size, int root) {
  shm.arrive(root, [&](const Merge& merge) {
    const ShmCollectiveBuffer::Slot left = shm.read(merge.left), right = shm.read(merge.right);
    if (left.total_size == size && right.total_size == size) [[likely]]
      return reduction(right.payload, left.payload, right.payload, size);
    shm.set_total_size(merge.right, ~std::max({left.total_size, ~left.total_size, right.total_size,
                                               ~right.total_size, size}));
  });
}

}  // namespace weft
