// The algorithms that use only messages, and ignore nodes. Each works on any number of ranks.
#pragma once

#include "base/tuning.hpp"
#include "collective/block_list.hpp"
#include "collective/operands.hpp"

namespace weft {

Schedule dissemination_barrier(Collective& c);

Schedule binomial_broadcast(Collective& c, Buffer data, int root);
Schedule scatter_allgather_broadcast(Collective& c, Buffer data, int root);

Schedule binomial_gather(Collective& c, Buffer local, BlockList all, Count block_size, int root);
Schedule binomial_scatter(Collective& c, BlockList all, Buffer local, Count block_size, int root);
// These send one message for each block, and only the root knows all sizes.
Schedule linear_gather(Collective& c, Buffer local, BlockList all, int root);
Schedule linear_scatter(Collective& c, BlockList all, Buffer local, int root);

Schedule bruck_allgather(Collective& c, Buffer local, Buffer first_block);
Schedule bruck_allgatherv(Collective& c, Buffer local, BlockList all);
Schedule ring_allgather(Collective& c, Buffer local, BlockList all);

Schedule bruck_alltoall(Collective& c, BlockList send_blocks, BlockList receive_blocks);
Schedule linear_alltoall(Collective& c, BlockList send_blocks, BlockList receive_blocks);
// In place, for the blocks of at least `min_block_size`.
Schedule pairwise_alltoall(Collective& c, BlockList all, Count min_block_size = 1);

// In these, `root` may be all_ranks.
Schedule single_rank_reduce(Collective& c, const Operands& operands);
Schedule recursive_doubling_reduce(Collective& c, const Operands& operands,
                                   int root);  // to one root: a binomial tree
Schedule recursive_halving_reduce(Collective& c, const Operands& operands,
                                  int root);  // Rabenseifner's algorithm
Schedule linear_reduce(Collective& c, Operands operands, int root);

Schedule recursive_halving_reduce_scatter(Collective& c, Operands operands, Partition partition);
Schedule linear_reduce_scatter(Collective& c, Operands operands, Partition partition);

Schedule recursive_doubling_scan(Collective& c, Operands operands, bool is_inclusive);
Schedule recursive_halving_scan(Collective& c, Operands operands, bool is_inclusive);

// Steps of other algorithms

// A few ranks also transfer their empty blocks, which costs little and detects a count that is 0 on only one
// side.
inline bool should_skip_block(const auto& c, Count size) {
  return c.size() > TuningProfile::Collective::max_linear_ranks && size == 0;
}
inline bool should_skip_block(const Collective& c, const Buffer& block) {
  return should_skip_block(c, block.size());
}

// On packed data, of which `root` has block 0, and the ranks after it the next blocks. `subtree` holds this
// rank's block, followed by those of its descendants.
Schedule binomial_scatter_packed(Collective& c, Byte* subtree, Partition partition, int root);
Schedule binomial_gather_packed(Collective& c, Byte* subtree, Partition partition, int root);
// If there is a root, it has all blocks already.
Schedule bruck_allgather_packed(Collective& c, Byte* data, Partition partition, int root = no_rank);

// The number of ranks in the binomial subtree of the rank at this distance from the root.
inline int get_subtree_size(int distance, int rank_count) {
  return distance == 0 ? rank_count : std::min(distance & -distance, rank_count - distance);
}

// linear_alltoall without this rank's own block.
Schedule linear_exchange(Collective& c, BlockList send_blocks, BlockList receive_blocks);

}  // namespace weft
