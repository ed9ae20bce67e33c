// Runs the message-based reductions, which need packed data, on typed data and in bounded memory.
#pragma once

#include "collective/block_list.hpp"
#include "collective/operands.hpp"

namespace weft {

// A function of the selection table.
template <class Option>
using SelectReduction = Schedule (*)(Collective&, ShmCollectiveBuffer*, const Operands&, Option);

// Reduces or scans one segment after another.
Schedule segmented_reduce(Collective& c, Operands operands, Count segment_size, SelectReduction<int> select,
                          int root);
Schedule segmented_scan(Collective& c, Operands operands, Count segment_size, SelectReduction<bool> select,
                        bool is_inclusive);

// A segment would have results for only a few ranks, so this copies the whole operand.
Schedule packed_reduce_scatter(Collective& c, Operands operands, SelectReduction<const Partition&> select,
                               Partition partition);

}  // namespace weft
