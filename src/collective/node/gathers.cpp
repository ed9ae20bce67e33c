// Gathers and allgathers in a shared buffer. Each rank publishes its one block.
#include "collective/node/algorithms.hpp"
#include "collective/node/packing.hpp"
#include "collective/node/pipeline.hpp"

namespace weft {
namespace {

// The slot holds one chunk of its writer's block.
[[gnu::always_inline]] inline void unpack_chunk(Collective& c, int source,
                                                const ShmCollectiveBuffer::Slot& slot, const Buffer& block,
                                                Count step, Count chunk_size) {
  if (slot.total_size > block.size()) record_size_error(c, source, slot.total_size, block.size());
  unpack_from_slot(block, step * chunk_size, slot.payload,
                   get_chunk_length(step, slot.total_size, chunk_size));
}

// Copies one chunk of a rank's own block, while that is in cache and the other ranks' chunks are in transit.
[[gnu::noinline]] void copy_local_chunk(Collective& c, const Buffer& target, const Buffer& source, Count step,
                                        Count chunk_size) {
  if (source.size() <= chunk_size || source.size() > target.size() ||
      source.get_memory_kind() == MemoryKind::device || target.get_memory_kind() == MemoryKind::device)
    return step == 0 ? c.copy(target, source) : void();
  const Count length = get_chunk_length(step, source.size(), chunk_size);
  if (length == 0 ||
      (target.get_address() == source.get_address() && &target.get_type() == &source.get_type()))
    return;
  Cursor target_cursor = create_cursor(target, step * chunk_size),
         source_cursor = create_cursor(source, step * chunk_size);
  copy(target_cursor, source_cursor, length);
}

struct ShmGather : ShmAlgorithm {
  ShmGather(Collective& c, ShmCollectiveBuffer& shm, const Buffer& local, const BlockList& all,
            Count max_block_size, int root)
      : ShmAlgorithm{c, shm, root != c.get_rank(), 0,
                     root == all_ranks || root == c.get_rank() ? c.size() : 0},
        local(local),
        all(all),
        chunk_size(select_chunk_size(shm, max_block_size, root != all_ranks)),
        root(root) {
    step_count = get_step_count(max_block_size, chunk_size);
  }

  SlotRequest get_request(Count step) const {
    return {.size = get_chunk_length(step, local.size(), chunk_size),
            .total_size = local.size(),
            .is_sole_writer = end_source == 0 && c.size() == 2,
            .reader = root};
  }
  void write(Count step, const Slot& slot) const {
    pack_to_slot(local, step * chunk_size, slot, 0, get_chunk_length(step, local.size(), chunk_size));
  }
  void do_local_work(Count step) const {
    if (end_source > 0) copy_local_chunk(c, all[c.get_rank()], local, step, chunk_size);
  }
  void read(Count step) const {
    for (int distance = 1; distance < end_source; ++distance) {
      const int source = c.get_rank_after(distance);
      unpack_chunk(c, source, shm.read(source), all[source], step, chunk_size);
    }
  }

  const Buffer& local;
  const BlockList& all;
  Count chunk_size;
  int root;
};

// For blocks of different sizes. After the first step, which tells every rank the sizes, only the ranks that
// have data left publish a slot.
struct ShmAllgatherv : ShmGather {
  ShmAllgatherv(Collective& c, ShmCollectiveBuffer& shm, const Buffer& local, const BlockList& all,
                Count max_block_size)
      : ShmGather(c, shm, local, all, max_block_size, all_ranks), sizes(c.size()) {
    sizes[c.get_rank()] = local.size();
  }

  bool has_slot(int rank, Count step) const { return step == 0 || sizes[rank] > step * chunk_size; }
  // NOLINTNEXTLINE(bugprone-derived-method-shadowing-base-method): run_pipeline knows the derived type
  void read(Count step) const {
    for (int distance = 1; distance < c.size(); ++distance) {
      const int source = c.get_rank_after(distance);
      if (!has_slot(source, step)) continue;
      const Slot slot = shm.read(source);
      sizes[source] = slot.total_size;
      unpack_chunk(c, source, slot, all[source], step, chunk_size);
    }
  }

  Array<Count> sizes;
};

constexpr Count max_gatherv_block = TuningProfile::Collective::max_shm_gatherv_block;

// Only the root knows all sizes, so there is one step. For a larger block, the slot announces a message.
struct ShmGatherv : ShmAlgorithm {
  ShmGatherv(Collective& c, ShmCollectiveBuffer& shm, const Buffer& local, const BlockList& all, int root)
      : ShmAlgorithm{c, shm, root != c.get_rank(), 0, root == c.get_rank() ? c.size() : 0},
        local(local),
        all(all),
        root(root) {}

  Count get_length() const { return local.size() <= max_gatherv_block ? local.size() : 0; }

  SlotRequest get_request(Count) const {
    return {
        .size = get_length(), .total_size = local.size(), .is_sole_writer = c.size() == 2, .reader = root};
  }
  void write(Count, const Slot& slot) const { pack_to_slot(local, 0, slot, 0, get_length()); }
  void read(Count) const {
    for (int distance = 1; distance < end_source; ++distance) {
      const int source = c.get_rank_after(distance);
      const Slot slot = shm.read(source);
      slot.total_size > max_gatherv_block ? c.receive(source, all[source])
                                          : unpack_chunk(c, source, slot, all[source], 0, max_gatherv_block);
    }
  }

  const Buffer& local;
  const BlockList& all;
  int root;
};

}  // namespace

Schedule shm_gather(Collective& c, ShmCollectiveBuffer& shm, const Buffer& local, const BlockList& all,
                    Count max_block_size, int root) {
  return run_pipeline<ShmGather>(c, shm, local, all, max_block_size, root);
}

Schedule shm_allgatherv(Collective& c, ShmCollectiveBuffer& shm, const Buffer& local, const BlockList& all,
                        Count max_block_size) {
  return run_pipeline<ShmAllgatherv>(c, shm, local, all, max_block_size);
}

Schedule shm_gatherv(Collective& c, ShmCollectiveBuffer& shm, const Buffer& local, const BlockList& all,
                     int root) {
  if (c.get_rank() == root) c.copy(all[root], local);
  if (c.get_rank() != root && local.size() > max_gatherv_block) c.send(root, local);
  co_await run_pipeline<ShmGatherv>(c, shm, local, all, root);
  // If the root has read no slots, the messages still need their receives.
  for (int source = 0; c.get_rank() == root && shm.is_revoked_locally() && source < c.size(); ++source) {
    if (source != root && all[source].size() > max_gatherv_block) c.receive(source, all[source]);
  }
  co_await c.complete_round();
}

}  // namespace weft
