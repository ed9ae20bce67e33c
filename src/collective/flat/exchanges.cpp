// Allgathers and all-to-all exchanges.
#include "base/tuning.hpp"
#include "collective/flat/algorithms.hpp"

namespace weft {

// Each rank forwards the block that it last received, and communicates only with its two neighbors.
Schedule ring_allgather(Collective& c, Buffer local, BlockList all) {
  for (int step = 0; step < c.size() - 1; ++step) {
    c.receive(c.get_rank_before(1), all[c.get_rank_before(step + 1)]);
    c.send(c.get_rank_after(1), step == 0 ? local : all[c.get_rank_before(step)]);
    if (step == 0) c.copy(all[c.get_rank()], local);
    co_await c.complete_round();
  }
}

// Each round doubles the blocks that a rank has. A range of blocks that wraps around is sent as two messages.
Schedule bruck_allgather_packed(Collective& c, Byte* data, Partition partition, int root) {
  const auto for_each_range = [&](int rank, int count, auto visit) {
    const int first = (rank - std::max(root, 0) + c.size()) % c.size();
    const int unwrapped_count = std::min(count, c.size() - first);
    visit(partition.slice(data, first, unwrapped_count));
    if (unwrapped_count < count) visit(partition.slice(data, 0, count - unwrapped_count));
  };
  for (Count distance = 1; distance < c.size(); distance *= 2) {
    const int count = static_cast<int>(std::min(distance, c.size() - distance));
    const int source = c.get_rank_after(distance), target = c.get_rank_before(distance);
    if (c.get_rank() != root)
      for_each_range(source, count, [&](const Buffer& range) { c.receive(source, range); });
    if (target != root)
      for_each_range(c.get_rank(), count, [&](const Buffer& range) { c.send(target, range); });
    co_await c.complete_round();
  }
}

Schedule bruck_allgather(Collective& c, Buffer local, Buffer first_block) {
  const PackedBuffer packed(c, first_block.slice(0, checked_multiply(first_block.count(), c.size())));
  const Partition partition(first_block.size() * c.size(), c.size());
  const Buffer local_block = partition.slice(packed.data(), c.get_rank());
  if (local_block.get_address() != local.get_first_byte()) c.copy(local_block, local);
  co_await bruck_allgather_packed(c, packed.data(), partition);
  packed.unpack();
}

Schedule bruck_allgatherv(Collective& c, Buffer local, BlockList all) {
  const Array<Count> offsets = all.compute_packed_offsets(c.size());
  const Scratch packed = c.allocate_scratch(offsets[c.size()]);
  const Partition partition(offsets);
  c.copy(partition.slice(packed.data(), c.get_rank()), local);
  co_await bruck_allgather_packed(c, packed.data(), partition);
  for (int rank = 0; rank < c.size(); ++rank) c.copy(all[rank], partition.slice(packed.data(), rank));
}

// The block for the rank at some distance is forwarded in the rounds of that distance's set bits.
Schedule bruck_alltoall(Collective& c, BlockList send_blocks, BlockList receive_blocks) {
  const Count block_size = receive_blocks.front().size(), rank_count = c.size();
  const Scratch packed = c.allocate_scratch(block_size * rank_count);
  const Scratch outgoing = c.allocate_scratch(block_size * (rank_count / 2));
  const Scratch incoming = c.allocate_scratch(block_size * (rank_count / 2));
  const BlockList blocks = BlockList::create_regular(Buffer::bytes(packed.data(), block_size));
  for (int distance = 0; distance < rank_count; ++distance)
    c.copy(blocks[distance], send_blocks[c.get_rank_after(distance)]);
  for (Count bit = 1; bit < rank_count; bit *= 2) {
    Count size = 0;
    for (Count first = bit; first < rank_count; first += 2 * bit) {
      const Count length = std::min(bit, rank_count - first) * block_size;
      c.copy(add_offset(outgoing.data(), size), add_offset(packed.data(), first * block_size), length);
      size += length;
    }
    c.send(c.get_rank_after(bit), Buffer::bytes(outgoing.data(), size));
    c.receive(c.get_rank_before(bit), Buffer::bytes(incoming.data(), size));
    co_await c.complete_round();
    for (Count first = bit, offset = 0; first < rank_count; first += 2 * bit, offset += bit * block_size) {
      c.copy(add_offset(packed.data(), first * block_size), add_offset(incoming.data(), offset),
             std::min(bit, rank_count - first) * block_size);
    }
  }
  for (int distance = 0; distance < rank_count; ++distance)
    c.copy(receive_blocks[c.get_rank_before(distance)], blocks[distance]);
}

// The ranks' rounds may end at different distances, since a transfer waits only for those at shorter ones.
Schedule linear_exchange(Collective& c, BlockList send_blocks, BlockList receive_blocks) {
  for (int distance = 1, exchange_count = 0; distance < c.size(); ++distance) {
    const int source = c.get_rank_before(distance), target = c.get_rank_after(distance);
    const bool receives = receive_blocks[source].size() > 0, sends = send_blocks[target].size() > 0;
    if (receives) c.receive(source, receive_blocks[source]);
    if (sends) c.send(target, send_blocks[target]);
    if ((receives || sends) && ++exchange_count % TuningProfile::Collective::max_concurrent_exchanges == 0)
      co_await c.complete_round();
  }
  co_await c.complete_round();
}

Schedule linear_alltoall(Collective& c, BlockList send_blocks, BlockList receive_blocks) {
  c.copy(receive_blocks[c.get_rank()], send_blocks[c.get_rank()]);
  return linear_exchange(c, std::move(send_blocks), std::move(receive_blocks));
}

// In step s, the ranks whose sum is s swap their blocks.
Schedule pairwise_alltoall(Collective& c, BlockList all, Count min_block_size) {
  for (Count step = 0; step < c.size(); ++step) {
    const int peer = static_cast<int>((step + c.size() - c.get_rank()) % c.size());
    if (peer == c.get_rank() || all[peer].size() < min_block_size) continue;
    const PackedBuffer outgoing(c, all[peer], true);
    outgoing.pack();
    c.receive(peer, all[peer]);
    c.send(peer, outgoing.get_bytes());
    co_await c.complete_round();
  }
}

}  // namespace weft
