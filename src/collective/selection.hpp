// The selection table: for each collective, the first row whose condition holds names the algorithm.
//
// A condition uses only what is the same on all ranks. `shm` is the shared buffer of ranks that are on one
// node, or null. Each phase of a hierarchical algorithm is a collective on a subgroup, and is selected here
// too.
#pragma once

#include <algorithm>
#include <bit>

#include "base/settings.hpp"
#include "base/tuning.hpp"
#include "collective/flat/algorithms.hpp"
#include "collective/hierarchical/algorithms.hpp"
#include "collective/node/algorithms.hpp"
#include "collective/segmented_reduction.hpp"

namespace weft {

using CollectiveTuning = TuningProfile::Collective;

// The conditions. Where `c` is generic, the fast path passes a FastStep.

enum class SizeClass { small, medium, large };

// WEFT_COLLECTIVE_ALGORITHM overrides the two arguments.
inline SizeClass get_size_class(const auto& c, bool is_large, bool is_medium = false) {
  enum { automatic, small, medium, large, rotate };  // the setting's choices
  switch (const auto choice = settings::collective_algorithm.value) {
    case automatic: return is_large ? SizeClass::large : is_medium ? SizeClass::medium : SizeClass::small;
    case rotate: return static_cast<SizeClass>(c.get_tag() % 3);
    default: return static_cast<SizeClass>(choice - small);
  }
}
inline bool is_small(const auto& c, bool condition) {
  return get_size_class(c, !condition) == SizeClass::small;
}
inline bool is_large(const Collective& c, bool condition) {
  return get_size_class(c, condition) == SizeClass::large;
}

inline bool is_hierarchical(const Collective& c) { return c.get_layout() == NodeLayout::hierarchical; }
inline bool has_consecutive_nodes(const Collective& c) {
  return is_hierarchical(c) && c.get_comm().get_hierarchy().is_in_rank_order();
}
inline bool can_reduce_per_node(const Collective& c, const Operands& operands) {
  return is_hierarchical(c) &&
         (operands.reduction.get_operation().is_commutative() || has_consecutive_nodes(c));
}

// A slot must hold an element for each rank.
inline bool can_reduce_in_shm(const auto& c, const ShmCollectiveBuffer* shm, const Operands& operands) {
  return shm != nullptr && operands.reduction.get_unit_size() * c.size() <= shm->capacity();
}

// A reduce-scatter costs a second wait, and saves each reader all but two operands' worth of reading. It also
// divides the calls of a user's function, which take at least as long as reading one more operand.
inline bool should_split_shm_reduce(const auto& c, const Operands& operands, int root) {
  const bool has_user_function = root == all_ranks && operands.reduction.get_operation().is_user();
  const Count saved_size = operands.size * (c.size() - (has_user_function ? 1 : 2));
  return !is_small(c, saved_size <= (root == all_ranks ? CollectiveTuning::shm_allreduce_split_threshold
                                                       : CollectiveTuning::shm_reduce_split_threshold));
}

// In a tree each operation is done once, and not on every rank. That also pays on a few ranks if they share
// processors. A barrier has a `size` of 0.
inline bool should_use_shm_tree(const auto& c, ShmCollectiveBuffer& shm, Count size, int root) {
  if (c.size() == 2 || size > shm.capacity()) return false;
  const bool is_oversubscribed = shm.update_tree(c.get_progress()).is_oversubscribed();
  const bool is_small_for_many = c.size() > CollectiveTuning::max_tree_fan_in &&
                                 size <= std::max(CollectiveTuning::max_tree_reduce_size,
                                                  c.size() * CollectiveTuning::max_tree_reduce_block);
  return get_size_class(c, false, is_small_for_many || (is_oversubscribed && root == all_ranks)) ==
         SizeClass::medium;
}

inline bool should_halve_scan(const auto& c, const Operands& operands) {
  return !is_small(c, c.size() <= CollectiveTuning::max_few_ranks ||
                          operands.size <= CollectiveTuning::max_doubling_scan_size);
}

inline bool should_scan_in_shm(const auto& c, const ShmCollectiveBuffer* shm, const Operands& operands) {
  return can_reduce_in_shm(c, shm, operands) &&
         (c.size() <= CollectiveTuning::max_few_ranks ||
          operands.size <= CollectiveTuning::max_shm_scan_read_size / c.size());
}

// For regular blocks.
inline bool should_exchange_in_shm(const Collective& c, const ShmCollectiveBuffer* shm, Count block_size) {
  if (shm == nullptr || c.size() == 2) return shm != nullptr;
  const Count chunk_size = get_shm_exchange_chunk_size(*shm);
  return chunk_size >= CollectiveTuning::min_shm_exchange_chunk_size ||
         block_size <= chunk_size * CollectiveTuning::max_short_exchange_steps;
}

// Mapping to a power of two moves all the data once more, which costs more than a message to every rank.
inline SizeClass get_reduce_size_class(const Collective& c, Count size) {
  return get_size_class(c,
                        !std::has_single_bit<unsigned>(c.size()) &&
                            size / c.size() >= CollectiveTuning::min_linear_reduce_block,
                        c.size() > 2 && size >= CollectiveTuning::min_halving_reduce_size);
}

inline bool should_use_tree(const Collective& c, Count block_size) {
  return is_small(c, (is_hierarchical(c) || c.size() > CollectiveTuning::max_linear_ranks) &&
                         block_size <= CollectiveTuning::max_tree_block);
}

// In a ring, every step waits for the largest block.
inline bool should_use_ring(const Collective& c, const BlockList& all, Count mean_size) {
  return c.size() > 1 &&
         is_large(c, c.size() == 2 ||
                         (mean_size >= CollectiveTuning::min_ring_block &&
                          all.compute_max_size() / CollectiveTuning::max_ring_imbalance <= mean_size));
}

// A leader holds all that its node sends, and sends a message to every other leader. The data must be small,
// and the messages no more than the node's ranks would send in Bruck's algorithm.
inline bool should_use_hierarchical_alltoall(const Collective& c, const BlockList& blocks) {
  if (!is_hierarchical(c) || !blocks.is_regular()) return false;
  const Count block_size = blocks.front().size(), node_count = c.get_comm().get_hierarchy().get_node_count();
  return is_small(c, block_size <= CollectiveTuning::max_bruck_alltoall_block &&
                         block_size * c.size() <= CollectiveTuning::max_hierarchical_alltoall_size &&
                         node_count * node_count <= c.size() * Count{std::bit_width<unsigned>(c.size())});
}

inline bool should_use_bruck_alltoall(const Collective& c, const BlockList& blocks) {
  return blocks.is_regular() &&
         is_small(c, c.size() > CollectiveTuning::max_linear_ranks &&
                         blocks.front().size() <= CollectiveTuning::max_bruck_alltoall_block);
}

// The number of segments in which a hierarchical algorithm pipelines `size` bytes.
inline Count select_segment_count(const Collective& c, Count size) {
  constexpr Count forced_count = 5;  // for small data, with WEFT_COLLECTIVE_ALGORITHM
  const Count count = size / CollectiveTuning::hierarchical_segment_size;
  return is_small(c, count < 2) ? 1 : count < 2 ? forced_count : count;
}

// Returns a multiple of `unit`, which is `size` if there is one segment.
inline Count select_segment_size(const Collective& c, Count size, Count unit = 1) {
  const Count count = select_segment_count(c, size);
  if (count == 1) return size;
  return round_up(std::min(divide_up(size, count), CollectiveTuning::hierarchical_segment_size), unit);
}

// For segments with a slice of each rank's block. None is empty, and slices are not too short to copy fast.
inline int select_slice_count(const Collective& c, Count mean_block_size, Count unit = 1) {
  const bool is_forced = !is_small(c, true);
  const Count max_slice_count = mean_block_size / (is_forced ? unit : CollectiveTuning::min_shm_chunk_size);
  const Count count = std::min(select_segment_count(c, mean_block_size * c.size()), max_slice_count);
  return static_cast<int>(std::max<Count>(count, 1));
}

// Any thread may run the leaders' phase of a pipeline, but a blocking call runs a user's function itself.
inline bool can_pipeline(const Operands& operands) { return !operands.reduction.get_operation().is_user(); }

inline int select_slice_count(const Collective& c, const Operands& operands) {
  return can_pipeline(operands)
             ? select_slice_count(c, operands.size / c.size(), operands.reduction.get_unit_size())
             : 1;
}

inline bool has_voted(const Collective& c) {
  return c.get_queue().shm_buffer && c.get_queue().shm_buffer->is_voting();
}

// The part of an operand that a message-based reduction or scan takes at a time. No rank knows whether
// another's data is typed, so all divide alike.
inline Count select_operand_segment_size(const Collective& c, const Operands& operands) {
  constexpr Count forced_size = 96 << 10;  // with WEFT_COLLECTIVE_ALGORITHM
  if (operands.size <= forced_size) return operands.size;
  const Count max_size = is_small(c, true) ? std::max(CollectiveTuning::max_operand_segment_size,
                                                      c.size() * CollectiveTuning::min_linear_reduce_block)
                                           : forced_size;
  // After a vote, the messages may carry device memory, which is copied fastest in one transfer.
  if (operands.size <= max_size || (c.get_layout() == NodeLayout::single_node && has_voted(c)))
    return operands.size;
  const Count unit = operands.reduction.get_unit_size(), unit_count = operands.size / unit;
  return divide_up(unit_count, divide_up(unit_count, std::max<Count>(max_size / unit, 1))) * unit;
}

// The table

inline Schedule select_barrier(Collective& c, ShmCollectiveBuffer* shm) {
  if (shm != nullptr && should_use_shm_tree(c, *shm, 0, all_ranks)) return shm_tree_barrier(c, *shm);
  if (shm != nullptr) return shm_barrier(c, *shm);
  if (is_hierarchical(c)) return hierarchical_barrier(c);
  return dissemination_barrier(c);
}

inline Schedule select_broadcast(Collective& c, ShmCollectiveBuffer* shm, const Buffer& data, int root) {
  if (shm != nullptr) return shm_broadcast(c, *shm, data, root);
  if (is_hierarchical(c)) return hierarchical_broadcast(c, data, root, select_segment_size(c, data.size()));
  if (c.size() == 1) return {};
  if (is_small(c, c.size() <= CollectiveTuning::max_few_ranks ||
                      data.size() < CollectiveTuning::min_scatter_broadcast_size))
    return binomial_broadcast(c, data, root);
  return scatter_allgather_broadcast(c, data, root);
}

inline Schedule select_gather(Collective& c, ShmCollectiveBuffer* shm, const Buffer& local,
                              const BlockList& all, int root) {
  if (shm != nullptr) return shm_gather(c, *shm, local, all, local.size(), root);
  if (!should_use_tree(c, local.size())) return linear_gather(c, local, all, root);
  if (is_hierarchical(c)) return hierarchical_gather(c, local, all, local.size(), root);
  return binomial_gather(c, local, all, local.size(), root);
}

inline Schedule select_gatherv(Collective& c, ShmCollectiveBuffer* shm, const Buffer& local,
                               const BlockList& all, int root) {
  if (shm != nullptr) return shm_gatherv(c, *shm, local, all, root);
  return linear_gather(c, local, all, root);
}

// In these two, `local` repeats this rank's buffer.
inline Schedule select_scatter(Collective& c, ShmCollectiveBuffer* shm, const BlockList& all,
                               const BlockList& local, int root) {
  const Count block_size = (c.get_rank() == root ? all : local).front().size();
  if (should_exchange_in_shm(c, shm, block_size)) return shm_alltoall(c, *shm, all, local, root);
  if (!should_use_tree(c, block_size)) return linear_scatter(c, all, local.front(), root);
  if (is_hierarchical(c)) return hierarchical_scatter(c, all, local.front(), block_size, root);
  return binomial_scatter(c, all, local.front(), block_size, root);
}

inline Schedule select_scatterv(Collective& c, ShmCollectiveBuffer* shm, const BlockList& all,
                                const BlockList& local, int root) {
  if (shm != nullptr && c.size() == 2) return shm_alltoall(c, *shm, all, local, root);
  if (shm != nullptr) return shm_alltoallv(c, *shm, all, local, root, false);
  return linear_scatter(c, all, local.front(), root);
}

inline Schedule select_allgather(Collective& c, ShmCollectiveBuffer* shm, const Buffer& local,
                                 const BlockList& all) {
  const Count max_size = shm != nullptr ? all.compute_max_size() : 0;
  if (shm != nullptr && (all.is_regular() || c.size() == 2 || max_size <= shm->capacity()))
    return shm_gather(c, *shm, local, all, max_size, all_ranks);
  if (shm != nullptr) return shm_allgatherv(c, *shm, local, all, max_size);
  const Count mean_size = all.compute_mean_size();
  if (should_use_ring(c, all, mean_size)) return ring_allgather(c, local, all);
  if (is_hierarchical(c)) return hierarchical_allgather(c, local, all, select_slice_count(c, mean_size));
  if (all.is_regular()) return bruck_allgather(c, local, all.front());
  return bruck_allgatherv(c, local, all);
}

inline Schedule select_alltoall(Collective& c, ShmCollectiveBuffer* shm, const BlockList& send_blocks,
                                const BlockList& receive_blocks, bool is_in_place) {
  if (shm != nullptr && c.size() > 2 && !receive_blocks.is_regular())
    return shm_alltoallv(c, *shm, send_blocks, receive_blocks, all_ranks, is_in_place);
  if (should_exchange_in_shm(c, shm, receive_blocks.front().size()))
    return shm_alltoall(c, *shm, send_blocks, receive_blocks, all_ranks);
  if (should_use_hierarchical_alltoall(c, receive_blocks))
    return hierarchical_alltoall(c, send_blocks, receive_blocks);
  if (should_use_bruck_alltoall(c, receive_blocks)) return bruck_alltoall(c, send_blocks, receive_blocks);
  if (is_in_place) return pairwise_alltoall(c, receive_blocks);
  return linear_alltoall(c, send_blocks, receive_blocks);
}

// MPI_Allreduce is this with all_ranks as the root.
inline Schedule select_reduce(Collective& c, ShmCollectiveBuffer* shm, const Operands& operands, int root) {
  if (shm != nullptr && should_use_shm_tree(c, *shm, operands.size, root))
    return shm_tree_reduce(c, *shm, operands, root);
  const bool can_use_shm = can_reduce_in_shm(c, shm, operands);
  if (can_use_shm && !should_split_shm_reduce(c, operands, root)) return shm_reduce(c, *shm, operands, root);
  if (can_use_shm) return shm_reduce_scatter_gather(c, *shm, operands, root);
  if (can_reduce_per_node(c, operands) && can_pipeline(operands))
    return hierarchical_reduce(c, operands, root,
                               select_segment_size(c, operands.size, operands.reduction.get_unit_size()));
  if (const Count size = select_operand_segment_size(c, operands);
      size < operands.size || operands.is_typed())
    return segmented_reduce(c, operands, size, select_reduce, root);
  if (can_reduce_per_node(c, operands)) return hierarchical_reduce(c, operands, root, operands.size);
  if (c.size() == 1) return single_rank_reduce(c, operands);
  const SizeClass size_class = get_reduce_size_class(c, operands.size);
  if (size_class == SizeClass::small) return recursive_doubling_reduce(c, operands, root);
  if (size_class == SizeClass::medium) return recursive_halving_reduce(c, operands, root);
  return linear_reduce(c, operands, root);
}

inline Schedule select_reduce_scatter(Collective& c, ShmCollectiveBuffer* shm, const Operands& operands,
                                      const Partition& partition) {
  if (can_reduce_in_shm(c, shm, operands)) return shm_reduce_scatter(c, *shm, operands, partition);
  if (operands.is_typed()) return packed_reduce_scatter(c, operands, select_reduce_scatter, partition);
  if (can_reduce_per_node(c, operands))
    return hierarchical_reduce_scatter(c, operands, partition, select_slice_count(c, operands));
  if (c.size() == 1) return single_rank_reduce(c, operands);
  if (is_large(c, c.size() <= CollectiveTuning::max_few_ranks ||
                      operands.size / c.size() >= CollectiveTuning::min_linear_reduce_block))
    return linear_reduce_scatter(c, operands, partition);
  return recursive_halving_reduce_scatter(c, operands, partition);
}

// shm_scan combines in the order of recursive doubling, so the result does not depend on having a shared
// buffer.
inline Schedule select_scan(Collective& c, ShmCollectiveBuffer* shm, const Operands& operands,
                            bool is_inclusive) {
  const bool should_halve = should_halve_scan(c, operands);
  if (!should_halve && should_scan_in_shm(c, shm, operands)) return shm_scan(c, *shm, operands, is_inclusive);
  if (const Count size = select_operand_segment_size(c, operands);
      size < operands.size || operands.is_typed())
    return segmented_scan(c, operands, size, select_scan, is_inclusive);
  if (has_consecutive_nodes(c)) return hierarchical_scan(c, operands, is_inclusive);
  if (should_halve) return recursive_halving_scan(c, operands, is_inclusive);
  return recursive_doubling_scan(c, operands, is_inclusive);
}

}  // namespace weft
