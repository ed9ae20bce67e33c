#include "collective/node/device_vote.hpp"

#include "base/tuning.hpp"
#include "collective/node/algorithms.hpp"
#include "device/copy.hpp"

namespace weft {

bool has_large_device_block(const Collective& /*c*/, const Buffer& buffer) {
  return buffer.get_memory_kind() == MemoryKind::device &&
         buffer.size() >= TuningProfile::Device::min_collective_message_size;
}

bool has_large_device_block(const Collective& c, const BlockList& blocks) {
  for (int rank = 0; rank < (blocks.is_regular() ? 1 : c.size()); ++rank) {
    if (has_large_device_block(c, blocks[rank])) return true;
  }
  return false;
}

Schedule exchange_votes(Collective& c, ShmCollectiveBuffer& shm, bool& needs_messages) {
  if (needs_messages) shm.request_voting();
  Count vote = std::exchange(needs_messages, false) ? 1 : 0;
  if (!shm.is_voting()) co_return;
  Byte* const data = add_offset(&vote, 0);
  const Operands operands{data, data, sizeof vote, {Operator::bor, PredefinedType::int64}};
  co_await shm_reduce(c, shm, operands, all_ranks);
  needs_messages = vote != 0;
}

Buffer classify_argument(const Collective& /*c*/, const Buffer& buffer) {
  return device::classify_run(buffer);
}

BlockList classify_argument(const Collective& c, const BlockList& blocks) {
  if (!blocks.is_regular())
    return BlockList::create_irregular(c.size(),
                                       [&](int rank) { return device::classify_run(blocks[rank]); });
  const Buffer first = device::classify_run(blocks.front());
  return blocks[1].get_address() == first.get_address() ? BlockList::create_repeated(first)
                                                        : BlockList::create_regular(first);
}

}  // namespace weft
