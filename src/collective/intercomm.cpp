#include "collective/intercomm.hpp"

namespace weft {
namespace {

// Rank 0 sends this group's reduction to `target`, and receives the remote group's unless that buffer is
// null.
Schedule reduce_and_exchange(Collective& c, RemoteGroup remote, Buffer in, Reduction reduction, int target,
                             const Buffer* remote_result) {
  const bool can_send_input =
      c.size() == 1 && (remote_result == nullptr || remote_result->get_first_byte() != in.get_first_byte());
  const Scratch scratch = c.allocate_scratch(c.get_rank() == 0 && !can_send_input ? in.size() : 0);
  const Buffer local_result = can_send_input ? in : Buffer::bytes(scratch.data(), scratch.size());
  if (!can_send_input) co_await reduce(c, in, local_result, reduction, 0);
  if (c.get_rank() != 0) co_return;
  if (remote_result != nullptr) c.receive(remote.from(0), *remote_result);
  c.send(remote.to(target), local_result);
  co_await c.complete_round();
}

}  // namespace

Schedule intercomm_send_blocks(Collective& c, RemoteGroup remote, BlockList blocks, int rank_count) {
  for (int rank = 0; rank < rank_count; ++rank) c.send(remote.to(rank), blocks[rank]);
  co_await c.complete_round();
}

Schedule intercomm_receive_blocks(Collective& c, RemoteGroup remote, BlockList blocks, int rank_count) {
  for (int rank = 0; rank < rank_count; ++rank) c.receive(remote.from(rank), blocks[rank]);
  co_await c.complete_round();
}

Schedule intercomm_broadcast(Collective& c, RemoteGroup remote, Buffer data, int root) {
  if (c.get_rank() == 0) c.receive(remote.from(root), data);
  co_await c.complete_round();
  co_await broadcast(c, data, 0);
}

Schedule intercomm_reduce(Collective& c, RemoteGroup remote, Buffer in, Reduction reduction, int root) {
  return reduce_and_exchange(c, std::move(remote), in, reduction, root, nullptr);
}

Schedule intercomm_gather(Collective& c, RemoteGroup remote, Buffer local, int root) {
  c.send(remote.to(root), local);
  co_await c.complete_round();
}

Schedule intercomm_scatter(Collective& c, RemoteGroup remote, Buffer local, int root) {
  c.receive(remote.from(root), local);
  co_await c.complete_round();
}

Schedule intercomm_barrier(Collective& c, RemoteGroup remote) {
  co_await barrier(c);
  Byte local_token{}, remote_token{};
  if (c.get_rank() == 0) c.send(remote.to(0), Buffer::of(local_token));
  co_await intercomm_broadcast(c, remote, Buffer::of(remote_token), 0);
}

// Rank 0 of each group gathers the remote group's blocks, and broadcasts them.
Schedule intercomm_allgather(Collective& c, RemoteGroup remote, Buffer local, BlockList all) {
  const Array<Count> offsets = all.compute_packed_offsets(remote.size());
  const Scratch packed = c.allocate_scratch(offsets[remote.size()]);
  const BlockList blocks = BlockList::create_partitioned(packed.data(), remote.size(), Partition(offsets));
  c.send(remote.to(0), local);
  co_await intercomm_receive_blocks(c, remote, blocks, c.get_rank() == 0 ? remote.size() : 0);
  co_await broadcast(c, Buffer::bytes(packed.data(), packed.size()), 0);
  for (int rank = 0; rank < remote.size(); ++rank) c.copy(all[rank], blocks[rank]);
}

Schedule intercomm_alltoall(Collective& c, RemoteGroup remote, BlockList send_blocks,
                            BlockList receive_blocks) {
  for (Count step = 0; step < remote.size(); ++step) {
    const int rank = static_cast<int>((c.get_rank() + step) % remote.size());
    if (receive_blocks[rank].size() > 0) c.receive(remote.from(rank), receive_blocks[rank]);
    if (send_blocks[rank].size() > 0) c.send(remote.to(rank), send_blocks[rank]);
  }
  co_await c.complete_round();
}

Schedule intercomm_allreduce(Collective& c, RemoteGroup remote, Buffer in, Buffer out, Reduction reduction) {
  co_await reduce_and_exchange(c, remote, in, reduction, 0, &out);
  co_await broadcast(c, out, 0);
}

Schedule intercomm_reduce_scatter(Collective& c, RemoteGroup remote, Buffer in, Buffer out, BlockList blocks,
                                  Reduction reduction) {
  const Scratch scratch = c.allocate_scratch(c.get_rank() == 0 ? in.size() : 0);
  const Buffer remote_result = Buffer::bytes(scratch.data(), scratch.size());
  co_await reduce_and_exchange(c, remote, in, reduction, 0, &remote_result);
  const Array<Count> offsets = blocks.compute_packed_offsets(c.size());
  const BlockList result_blocks = BlockList::create_partitioned(scratch.data(), c.size(), Partition(offsets));
  co_await scatterv(c, result_blocks, out, 0);
}

}  // namespace weft
