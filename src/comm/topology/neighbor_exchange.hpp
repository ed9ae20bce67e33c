// The one schedule of all neighborhood collectives.
#pragma once

#include "collective/block_list.hpp"
#include "collective/collective.hpp"
#include "comm/topology/topology.hpp"

namespace weft {

// There is a send block for each destination, and a receive block for each source. The communicator retains
// its topology.
Schedule neighbor_exchange(Collective& c, const Topology* topology, BlockList send_blocks,
                           BlockList receive_blocks);

}  // namespace weft
