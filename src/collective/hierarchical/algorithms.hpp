// The algorithms for a hierarchical layout. They have phases within each node, and among the nodes' leaders.
// Those with a `segment_size` or a `segment_count` pipeline the phases if there are several segments.
#pragma once

#include "collective/block_list.hpp"
#include "collective/operands.hpp"

namespace weft {

Schedule hierarchical_barrier(Collective& c);
Schedule hierarchical_broadcast(Collective& c, Buffer data, int root, Count segment_size);
Schedule hierarchical_gather(Collective& c, Buffer local, BlockList all, Count block_size, int root);
Schedule hierarchical_scatter(Collective& c, BlockList all, Buffer local, Count block_size, int root);
Schedule hierarchical_allgather(Collective& c, Buffer local, BlockList all, int segment_count);
Schedule hierarchical_alltoall(Collective& c, BlockList send_blocks,
                               BlockList receive_blocks);  // regular blocks

// These need a commutative operation, or nodes that are in rank order.
Schedule hierarchical_reduce(Collective& c, Operands operands, int root, Count segment_size);  // or all_ranks
Schedule hierarchical_reduce_scatter(Collective& c, Operands operands, Partition partition,
                                     int segment_count);

// This needs nodes that are in rank order.
Schedule hierarchical_scan(Collective& c, Operands operands, bool is_inclusive);

}  // namespace weft
