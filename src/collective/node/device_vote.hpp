// How the ranks of a node agree on a collective's algorithm when some have data in device memory. Messages
// can go from device to device, but the shared buffer is host memory.
//
// A rank knows only the kind of its own memory, so the ranks vote before each collective. That costs a step
// of the shared buffer, so they begin only once one of them has had a large buffer in device memory.
#pragma once

#include "collective/block_list.hpp"
#include "collective/node/shm_collective_buffer.hpp"
#include "collective/operands.hpp"

namespace weft {

// Whether an argument of a collective has a block in device memory that is worth a message.
bool has_large_device_block(const Collective& c, const Buffer& buffer);
bool has_large_device_block(const Collective& c, const BlockList& blocks);
inline bool has_large_device_block(const Collective& /*c*/, const auto& /*argument*/) { return false; }

// Sets `needs_messages` if it is set on any rank, or clears it if the ranks do not vote yet.
Schedule exchange_votes(Collective& c, ShmCollectiveBuffer& shm, bool& needs_messages);

// An argument of a phase within a Collective::DeviceScope, with the kind of memory that it really has.
Buffer classify_argument(const Collective& c, const Buffer& buffer);
BlockList classify_argument(const Collective& c, const BlockList& blocks);
inline auto classify_argument(const Collective& /*c*/, const auto& argument) { return argument; }

}  // namespace weft
