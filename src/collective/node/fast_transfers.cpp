// The fast paths of the collectives that only move data.
#include "collective/node/exchange_layout.hpp"
#include "collective/node/fast_step.hpp"
#include "collective/node/tree_merge.hpp"
#include "collective/selection.hpp"

namespace weft {
namespace {

using Slot = FastStep::Slot;

// A copy from or to a device may fail.
bool is_on_host(const Buffer& buffer) { return buffer.get_memory_kind() == MemoryKind::host; }

bool try_unpack(const Buffer& block, const Byte* data, Count size) {
  if (size > block.size() || !is_on_host(block)) return false;
  Cursor(block).unpack(data, size);
  return true;
}

// An earlier attempt that has published, and has passed the same checks, has made the copy.
bool try_copy_own_block(const FastStep& step, const Buffer& target, const Buffer& source) {
  if (source.size() > target.size() || !is_on_host(source) || !is_on_host(target)) return false;
  if (target.get_first_byte() == source.get_first_byte()) return &target.get_type() == &source.get_type();
  if (step.is_repeated) return true;
  source.get_type().is_dense() ? Cursor(target).unpack(source.get_first_byte(), source.size())
                               : copy(target, source);
  return true;
}

bool try_publish_block(const FastStep& step, const Buffer& block, bool is_sole_writer, int reader) {
  return is_on_host(block) &&
         step.publish({block.size(), block.size(), is_sole_writer, reader},
                      [&](const Slot& slot) { pack_to_slot(block, 0, slot, 0, block.size()); });
}

// All waits come first, so that an attempt that ends in one has unpacked nothing.
bool try_read_blocks(const FastStep& step, const Buffer& local, const BlockList& all) {
  const auto read_block = [&](int source) {
    const Slot slot = step.shm.read(source);
    return slot.total_size <= FastStep::max_size && try_unpack(all[source], slot.payload, slot.total_size);
  };
  return try_copy_own_block(step, all[step.get_rank()], local) &&
         step.visit_other_ranks([&](int source) { return step.wait_for_slot(source); }) &&
         step.visit_other_ranks(read_block);
}

bool try_publish_chunks(const FastStep& step, const ExchangeLayout& layout, const BlockList& blocks,
                        bool is_sole_writer) {
  if (step.size() == 2) {
    const Buffer block = blocks[1 - step.get_rank()];  // which is the whole slot
    return block.size() <= layout.get_chunk_size() &&
           try_publish_block(step, block, is_sole_writer, all_ranks);
  }
  const Count max_size = blocks.compute_max_size();
  if (max_size > layout.get_chunk_size() || !blocks.is_on_host()) return false;
  return step.publish({layout.compute_slot_size(blocks, 0), max_size, is_sole_writer},
                      [&](const Slot& slot) { layout.write(blocks, 0, slot); });
}

bool try_read_chunk(const FastStep& step, const ExchangeLayout& layout, int source, const Buffer& block) {
  if (block.size() > layout.get_chunk_size()) return false;
  const Slot slot = step.shm.read(source);
  const ExchangeLayout::Chunk chunk = layout.find_chunk(source, 0, slot);
  return slot.total_size <= layout.get_chunk_size() && chunk.data != nullptr &&
         try_unpack(block, chunk.data, chunk.length);
}

bool try_barrier(const FastStep& step) {
  const auto read_slot = [&](int source) {
    if (!step.wait_for_slot(source)) return false;
    step.shm.read(source);
    return true;
  };
  if (should_use_shm_tree(step, step.shm, 0, all_ranks))
    return step.publish_and_arrive(
               0, [](const Slot&) {}, [&] { arrive_at_barrier(step.shm); }) &&
           step.wait_for_tree() && step.finish();
  return step.publish({0, 0}, [](const Slot&) {}) && step.visit_other_ranks(read_slot) && step.finish();
}

bool try_broadcast(const FastStep& step, const Buffer& data, int root) {
  if (data.size() > FastStep::max_size) return false;
  if (step.get_rank() == root) return try_publish_block(step, data, true, all_ranks) && step.finish();
  if (!step.wait_for_slot(root)) return false;
  const Slot slot = step.shm.read(root);
  return slot.total_size == data.size() && try_unpack(data, slot.payload, data.size()) && step.finish();
}

bool try_gather(const FastStep& step, const Buffer& local, const BlockList& all, int root) {
  if (local.size() > FastStep::max_size) return false;
  if (step.get_rank() == root) return try_read_blocks(step, local, all) && step.finish();
  return try_publish_block(step, local, step.size() == 2, root) && step.finish();
}

bool try_allgatherv(const FastStep& step, const Buffer& local, const BlockList& all) {
  return std::max(local.size(), all.compute_max_size()) <= FastStep::max_size &&
         try_publish_block(step, local, false, all_ranks) && try_read_blocks(step, local, all) &&
         step.finish();
}

bool try_scatter(const FastStep& step, const BlockList& all, const Buffer& local, int root) {
  const ExchangeLayout layout(step.shm);
  if (step.get_rank() != root)
    return step.wait_for_slot(root) && try_read_chunk(step, layout, root, local) && step.finish();
  return try_publish_chunks(step, layout, all, true) && try_copy_own_block(step, local, all[root]) &&
         step.finish();
}

bool try_alltoall(const FastStep& step, const BlockList& send_blocks, const BlockList& receive_blocks) {
  const ExchangeLayout layout(step.shm);
  // The size of regular blocks selects the algorithm.
  if (receive_blocks.front().size() > layout.get_chunk_size()) return false;
  const bool may_skip = !receive_blocks.is_regular();
  const auto is_skipped = [&](int source) {
    return may_skip && should_skip_block(step, receive_blocks.get_size(source));
  };
  const auto wait_for_chunk = [&](int source) { return is_skipped(source) || step.wait_for_slot(source); };
  const auto read_chunk = [&](int source) {
    return is_skipped(source) || try_read_chunk(step, layout, source, receive_blocks[source]);
  };
  return try_publish_chunks(step, layout, send_blocks, false) &&
         try_copy_own_block(step, receive_blocks[step.get_rank()], send_blocks[step.get_rank()]) &&
         step.visit_other_ranks(wait_for_chunk) && step.visit_other_ranks(read_chunk) && step.finish();
}

}  // namespace

[[gnu::flatten]] bool try_barrier_fast(FastCollective& c) { return FastStep::run<try_barrier>(c); }

[[gnu::flatten]] bool try_broadcast_fast(FastCollective& c, const Buffer& data, int root) {
  return FastStep::run<try_broadcast>(c, data, root);
}

[[gnu::flatten]] bool try_gather_fast(FastCollective& c, const Buffer& local, const BlockList& all,
                                      int root) {
  return FastStep::run<try_gather>(c, local, all, root);
}

[[gnu::flatten]] bool try_allgatherv_fast(FastCollective& c, const Buffer& local, const BlockList& all) {
  return FastStep::run<try_allgatherv>(c, local, all);
}

[[gnu::flatten]] bool try_scatter_fast(FastCollective& c, const BlockList& all, const Buffer& local,
                                       int root) {
  return FastStep::run<try_scatter>(c, all, local, root);
}

[[gnu::flatten]] bool try_alltoall_fast(FastCollective& c, const BlockList& send_blocks,
                                        const BlockList& receive_blocks) {
  return FastStep::run<try_alltoall>(c, send_blocks, receive_blocks);
}

bool try_allgather_fast(FastCollective& c, const Buffer& all) {
  const BlockList blocks = BlockList::create_regular(all.slice(0, all.count() / c.get_comm().size()));
  return try_allgatherv_fast(c, blocks[c.get_comm().get_rank()], blocks);
}

bool try_alltoall_in_place_fast(FastCollective& c, const BlockList& all) {
  return try_alltoall_fast(c, all, all);
}

}  // namespace weft
