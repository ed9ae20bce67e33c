// The collectives of an intracommunicator, as schedules. selection.hpp chooses the algorithm of each.
//
// A rank's data is in place if `local` is its own block of `all`, or if `in` is `out`. Arguments that only
// the root uses may be empty on other ranks. A schedule copies the arguments that it needs after its call
// returns.
#pragma once

#include "collective/block_list.hpp"
#include "collective/operands.hpp"

namespace weft {

Schedule barrier(Collective& c);
Schedule broadcast(Collective& c, const Buffer& data, int root);

// The first two need regular blocks.
Schedule gather(Collective& c, const Buffer& local, const BlockList& all, int root);
Schedule scatter(Collective& c, const BlockList& all, const Buffer& local, int root);
Schedule gatherv(Collective& c, const Buffer& local, const BlockList& all, int root);
Schedule scatterv(Collective& c, const BlockList& all, const Buffer& local, int root);

// In place: `all` has a block of equal size for each rank, and this rank's is filled in.
Schedule allgather(Collective& c, const Buffer& all);

// In these, the blocks are regular on all ranks or on none.
Schedule allgatherv(Collective& c, const Buffer& local, const BlockList& all);
Schedule alltoall(Collective& c, const BlockList& send_blocks, const BlockList& receive_blocks);
Schedule alltoall_in_place(Collective& c, const BlockList& all);

Schedule reduce(Collective& c, const Buffer& in, const Buffer& out, const Reduction& reduction, int root);
Schedule allreduce(Collective& c, const Buffer& in, const Buffer& out, const Reduction& reduction);
Schedule allreduce_value(Collective& c, Count& value, Operator operator_kind);
Schedule scan(Collective& c, const Buffer& in, const Buffer& out, const Reduction& reduction);
// Does not write rank 0's `out`.
Schedule exscan(Collective& c, const Buffer& in, const Buffer& out, const Reduction& reduction);
// The sizes of `blocks` divide `in`. Their addresses are not used.
Schedule reduce_scatter(Collective& c, const Buffer& in, const Buffer& out, const BlockList& blocks,
                        const Reduction& reduction);

// The same on Operands.
Schedule reduce_packed(Collective& c, const Operands& operands, int root);  // or all_ranks
Schedule scan_packed(Collective& c, const Operands& operands, bool is_inclusive);
Schedule reduce_scatter_packed(Collective& c, const Operands& operands, const Partition& partition);

}  // namespace weft
