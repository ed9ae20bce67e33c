// The algorithms for ranks on one node. They read and combine data where it is in their shared buffer.
//
// They borrow their arguments until the schedule ends. A root may be all_ranks.
#pragma once

#include "collective/block_list.hpp"
#include "collective/node/shm_collective_buffer.hpp"
#include "collective/operands.hpp"

namespace weft {

Schedule shm_barrier(Collective& c, ShmCollectiveBuffer& shm);
Schedule shm_tree_barrier(Collective& c, ShmCollectiveBuffer& shm);
Schedule shm_broadcast(Collective& c, ShmCollectiveBuffer& shm, const Buffer& data, int root);

// Every rank knows the size of the largest block in the first two, and only the root does in the third.
Schedule shm_gather(Collective& c, ShmCollectiveBuffer& shm, const Buffer& local, const BlockList& all,
                    Count max_block_size, int root);
Schedule shm_allgatherv(Collective& c, ShmCollectiveBuffer& shm, const Buffer& local, const BlockList& all,
                        Count max_block_size);
Schedule shm_gatherv(Collective& c, ShmCollectiveBuffer& shm, const Buffer& local, const BlockList& all,
                     int root);

// With one root, only that sends, which is a scatter. On more than two ranks, the first needs regular blocks,
// and the second sends a block that exceeds a chunk as a message.
Schedule shm_alltoall(Collective& c, ShmCollectiveBuffer& shm, const BlockList& send_blocks,
                      const BlockList& receive_blocks, int root);
Schedule shm_alltoallv(Collective& c, ShmCollectiveBuffer& shm, const BlockList& send_blocks,
                       const BlockList& receive_blocks, int root, bool is_in_place);
// The bytes that a slot of those two holds for each rank.
Count get_shm_exchange_chunk_size(const ShmCollectiveBuffer& shm);

// The operand must fit a slot.
Schedule shm_tree_reduce(Collective& c, ShmCollectiveBuffer& shm, const Operands& operands, int root);
Schedule shm_reduce(Collective& c, ShmCollectiveBuffer& shm, const Operands& operands, int root);
Schedule shm_reduce_scatter_gather(Collective& c, ShmCollectiveBuffer& shm, Operands operands, int root);
Schedule shm_reduce_scatter(Collective& c, ShmCollectiveBuffer& shm, const Operands& operands,
                            const Partition& partition);
Schedule shm_scan(Collective& c, ShmCollectiveBuffer& shm, const Operands& operands, bool is_inclusive);

}  // namespace weft
