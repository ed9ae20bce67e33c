// When and how a queue of collectives gets its shared buffer.
#pragma once

#include "collective/collective.hpp"

namespace weft {

// Call this once in each collective on one node. It gives the same answer on all ranks.
bool should_create_shm_buffer(Collective& c);

// Collective. The queue stays without a buffer if rank 0 cannot allocate one.
Schedule create_shm_buffer(Collective& c);

}  // namespace weft
