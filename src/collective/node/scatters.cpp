// Scatters and all-to-all exchanges in a shared buffer. Each writer publishes a block for every rank.
#include "collective/flat/algorithms.hpp"
#include "collective/node/algorithms.hpp"
#include "collective/node/exchange_layout.hpp"

namespace weft {
namespace {

// A chunk is read only after the same range has been published, so the two lists of blocks may be the same.
struct ShmExchange : ShmAlgorithm {
  ShmExchange(Collective& c, ShmCollectiveBuffer& shm, const BlockList& send_blocks,
              const BlockList& receive_blocks, int root, bool announces_messages)
      : ShmAlgorithm{c, shm, root == all_ranks || root == c.get_rank(), std::max(root, 0),
                     root == all_ranks ? c.size() : root + 1},
        send_blocks(send_blocks),
        receive_blocks(receive_blocks),
        layout(shm, announces_messages) {}

  SlotRequest get_request(Count step) const {
    return {.size = layout.compute_slot_size(send_blocks, step),
            .total_size = max_block_size,
            .is_sole_writer = end_source - first_source == 1};
  }
  void write(Count step, const Slot& slot) const { layout.write(send_blocks, step, slot); }

  void do_local_work(Count step) const {
    if (is_writer && step == 0) c.copy(receive_blocks[c.get_rank()], send_blocks[c.get_rank()]);
  }

  void unpack_chunk(int source, Count step, ExchangeLayout::Chunk chunk) const {
    const Buffer block = receive_blocks[source];
    const Count position = step * layout.get_chunk_size();
    if (chunk.length > 0 && position + chunk.length > block.size())
      record_size_error(c, source, position + chunk.length, block.size());
    unpack_from_slot(block, position, chunk.data, chunk.length);
  }

  const BlockList &send_blocks, &receive_blocks;
  ExchangeLayout layout;
  Count max_block_size = 0;
};

// A slot's total size is that of its writer's largest block, so the ranks agree on the steps without knowing
// each other's sizes.
struct ShmAlltoall : ShmExchange {
  ShmAlltoall(Collective& c, ShmCollectiveBuffer& shm, const BlockList& send_blocks,
              const BlockList& receive_blocks, int root)
      : ShmExchange(c, shm, send_blocks, receive_blocks, root, false) {
    if (is_writer) max_block_size = send_blocks[c.get_rank_after(1)].size();
    step_count = get_step_count(max_block_size, layout.get_chunk_size());
  }

  void read(Count step) {
    for (int source = first_source; source < end_source; ++source) {
      if (source == c.get_rank()) continue;
      const Slot slot = shm.read(source);
      unpack_chunk(source, step, layout.find_chunk(source, step, slot));
      step_count = std::max(step_count, get_step_count(slot.total_size, layout.get_chunk_size()));
    }
  }
};

// Each further step would involve every rank, however few have data left. So there is one, in which a block
// that exceeds a chunk is only announced.
struct ShmAlltoallv : ShmExchange {
  ShmAlltoallv(Collective& c, ShmCollectiveBuffer& shm, const BlockList& send_blocks,
               const BlockList& receive_blocks, int root, bool is_in_place)
      : ShmExchange(c, shm, send_blocks, receive_blocks, root, true), is_in_place(is_in_place) {}

  // A rank that neither writes nor waits could run any number of steps ahead.
  bool has_slot(int source, Count) const {
    return source == c.get_rank() || end_source - first_source == 1 ||
           !should_skip_block(c, receive_blocks[source]);
  }

  void read(Count) const {
    for (int source = first_source; source < end_source; ++source) {
      if (source == c.get_rank() || !has_slot(source, 0)) continue;
      if (const auto chunk = layout.find_chunk(source, 0, shm.read(source)); chunk.data != nullptr) {
        unpack_chunk(source, 0, chunk);
      } else if (!is_in_place) {
        c.receive(source, receive_blocks[source]);
      }
    }
  }

  bool is_in_place;
};

}  // namespace

Count get_shm_exchange_chunk_size(const ShmCollectiveBuffer& shm) {
  return ExchangeLayout(shm).get_chunk_size();
}

Schedule shm_alltoall(Collective& c, ShmCollectiveBuffer& shm, const BlockList& send_blocks,
                      const BlockList& receive_blocks, int root) {
  return run_pipeline<ShmAlltoall>(c, shm, send_blocks, receive_blocks, root);
}

// The messages follow the step, so that most find their receives posted.
Schedule shm_alltoallv(Collective& c, ShmCollectiveBuffer& shm, const BlockList& send_blocks,
                       const BlockList& receive_blocks, int root, bool is_in_place) {
  co_await run_pipeline<ShmAlltoallv>(c, shm, send_blocks, receive_blocks, root, is_in_place);
  const Count chunk_size = get_shm_exchange_chunk_size(shm);
  if (is_in_place) co_return co_await pairwise_alltoall(c, receive_blocks, chunk_size + 1);
  for (int distance = 1; distance < c.size(); ++distance) {
    const int source = c.get_rank_before(distance), target = c.get_rank_after(distance);
    // If this rank has read no slots, the messages still need their receives.
    if (shm.is_revoked_locally() && (root == all_ranks || root == source) &&
        receive_blocks[source].size() > chunk_size)
      c.receive(source, receive_blocks[source]);
    if ((root == all_ranks || root == c.get_rank()) && send_blocks[target].size() > chunk_size)
      c.send(target, send_blocks[target]);
  }
  co_await c.complete_round();
}

}  // namespace weft
