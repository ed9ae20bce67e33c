// Allgathers and all-to-all exchanges through the nodes' leaders.
#include "collective/flat/algorithms.hpp"
#include "collective/hierarchical/algorithms.hpp"
#include "collective/hierarchical/segments.hpp"
#include "collective/node/packing.hpp"

namespace weft {
namespace {

// Runs among the leaders. `rows` has a row for each rank of the node, with a block for each rank in node
// order: the data that it sends to that rank, and afterwards the data that it has received from it.
Schedule exchange_rows(Collective& c, Byte* rows, Count block_size) {
  const NodeHierarchy& hierarchy = get_hierarchy(c);
  const int row_count = hierarchy.get_node_subgroup().size, column_count = c.get_comm().size();
  const Scratch outgoing(block_size * row_count * column_count), incoming(outgoing.size());
  const auto split_by_node = [&](const Scratch& data) {
    return BlockList::create_irregular(c.size(), [&](int node) {
      return Buffer::bytes(add_offset(data.data(), block_size * row_count * hierarchy.get_first_index(node)),
                           block_size * row_count * hierarchy.get_node_size(node));
    });
  };
  const auto get_block = [&](Count row, Count column) {
    return add_offset(rows, (row * column_count + column) * block_size);
  };
  for (Count column = 0, offset = 0; column < column_count; ++column) {
    for (int row = 0; row < row_count; ++row, offset += block_size)
      c.copy(add_offset(outgoing.data(), offset), get_block(row, column), block_size);
  }
  const BlockList received = split_by_node(incoming);
  co_await linear_alltoall(c, split_by_node(outgoing), received);
  for (int node = 0; node < c.size(); ++node) {
    const Count length = block_size * hierarchy.get_node_size(node);
    for (int row = 0; row < row_count; ++row)
      c.copy(get_block(row, hierarchy.get_first_index(node)),
             add_offset(received[node].get_address(), row * length), length);
  }
}

}  // namespace

Schedule hierarchical_alltoall(Collective& c, BlockList send_blocks, BlockList receive_blocks) {
  const NodeHierarchy& hierarchy = get_hierarchy(c);
  const Count block_size = receive_blocks.front().size(), row_size = block_size * c.size();
  const Scratch packed(row_size * (is_leader(c) ? hierarchy.get_node_subgroup().size : 1));
  const BlockList rows = BlockList::create_regular(Buffer::bytes(packed.data(), row_size));
  const BlockList blocks = BlockList::create_regular(Buffer::bytes(packed.data(), block_size));
  for (int index = 0; index < c.size(); ++index)
    c.copy(blocks[index], send_blocks[hierarchy.get_rank_at(index)]);
  co_await run_within_node(c, [&] { return gather(c, rows.front(), rows, 0); });
  co_await run_among_leaders(c, [&] { return exchange_rows(c, packed.data(), block_size); });
  co_await run_within_node(c, [&] { return scatter(c, rows, rows.front(), 0); });
  for (int index = 0; index < c.size(); ++index)
    c.copy(receive_blocks[hierarchy.get_rank_at(index)], blocks[index]);
}

Schedule hierarchical_allgather(Collective& c, Buffer local, BlockList all, int segment_count) {
  const NodeHierarchy& hierarchy = get_hierarchy(c);
  const auto get_block_size = [&](int rank) { return all[rank].size(); };
  SlicedSegments segments(c, get_block_size, segment_count, 1);
  if (segment_count > 1) c.copy(all[c.get_rank()], local);
  const auto before = [&](Count segment) -> Schedule {
    SlicedSegments::Active& active = segments.activate(segment);
    active.packed = Scratch(active.offsets.size());
    const BlockList slices = active.offsets.get_local_blocks(add_offset(
        active.packed.data(), active.offsets.get_node_partition().get_offset(hierarchy.get_local_node())));
    const Buffer source = segment_count == 1 ? local : slices[hierarchy.get_node_subgroup().rank];
    if (segment_count > 1)
      create_cursor(all[c.get_rank()], segments.get_slice_offset(c.get_rank(), segment))
          .pack(source.get_address(), source.size());
    const Collective::SubgroupScope scope(c, hierarchy.get_node_subgroup());
    co_await allgatherv(c, source, slices);
  };
  const auto across = [&](Collective& leaders, Count segment) {
    const SlicedSegments::Active& active = segments[segment];
    return bruck_allgather_packed(leaders, active.packed.data(), active.offsets.get_node_partition());
  };
  const auto after = [&](Count segment) -> Schedule {
    const SlicedSegments::Active& active = segments[segment];
    co_await run_within_node(
        c, [&] { return broadcast(c, Buffer::bytes(active.packed.data(), active.packed.size()), 0); });
    for (int index = 0; index < c.size(); ++index) {
      const int rank = hierarchy.get_rank_at(index);
      const Buffer slice = active.offsets.get_block_partition().slice(active.packed.data(), index);
      unpack_from_slot(all[rank], segments.get_slice_offset(rank, segment), slice.get_address(),
                       slice.size());
    }
  };
  co_await run_segments(c, segment_count, before, across, after);
}

}  // namespace weft
