// Barriers, broadcasts, scatters and gathers.
#include <bit>

#include "collective/flat/algorithms.hpp"

namespace weft {
namespace {

// This rank's node in a binomial tree. Indexes are distances from the root, and its subtree is [index, end).
struct BinomialTree {
  BinomialTree(const Collective& c, int root)
      : index(c.get_rank_before(root)),
        parent_distance(index == 0 ? std::bit_ceil<unsigned>(c.size()) : index & -index),
        end(index + get_subtree_size(index, c.size())) {}

  // Calls visit(distance, size of the child's subtree) for each child, the farthest first.
  template <class Visit>
  void for_each_child(Visit visit) const {
    for (int distance = static_cast<int>(parent_distance / 2); distance > 0; distance /= 2) {
      if (distance < end - index) visit(distance, std::min(distance, end - index - distance));
    }
  }

  // The blocks of `count` ranks, from `distance` after this one.
  Buffer slice(const Byte* subtree, const Partition& partition, int distance, int count) const {
    return Buffer::bytes(add_offset(subtree, partition.get_size(index, distance)),
                         partition.get_size(index + distance, count));
  }

  int index;
  Count parent_distance;
  int end;
};

}  // namespace

Schedule dissemination_barrier(Collective& c) {
  for (Count distance = 1; distance < c.size(); distance *= 2) {
    c.send(c.get_rank_after(distance), {});
    c.receive(c.get_rank_before(distance), {});
    co_await c.complete_round();
  }
}

Schedule binomial_broadcast(Collective& c, Buffer data, int root) {
  const BinomialTree tree(c, root);
  if (c.get_rank() != root) c.receive(c.get_rank_before(tree.parent_distance), data);
  co_await c.complete_round();
  tree.for_each_child([&](int distance, int) { c.send(c.get_rank_after(distance), data); });
  co_await c.complete_round();
}

Schedule scatter_allgather_broadcast(Collective& c, Buffer data, int root) {
  const PackedBuffer packed(c, data);
  const Partition partition(data.size(), c.size());
  if (c.get_rank() == root) packed.pack();
  co_await binomial_scatter_packed(
      c, add_offset(packed.data(), partition.get_offset(c.get_rank_before(root))), partition, root);
  co_await bruck_allgather_packed(c, packed.data(), partition, root);
  if (c.get_rank() != root) packed.unpack();
}

Schedule binomial_scatter(Collective& c, BlockList all, Buffer local, Count block_size, int root) {
  const Scratch subtree =
      c.allocate_scratch(block_size * get_subtree_size(c.get_rank_before(root), c.size()));
  const BlockList blocks = BlockList::create_regular(Buffer::bytes(subtree.data(), block_size));
  for (int index = 0; c.get_rank() == root && index < c.size(); ++index)
    c.copy(blocks[index], all[c.get_rank_after(index)]);
  co_await binomial_scatter_packed(c, subtree.data(), Partition(block_size * c.size(), c.size()), root);
  c.copy(local, c.get_rank() == root ? all[root] : blocks[0]);
}

Schedule binomial_gather(Collective& c, Buffer local, BlockList all, Count block_size, int root) {
  const Scratch subtree =
      c.allocate_scratch(block_size * get_subtree_size(c.get_rank_before(root), c.size()));
  const BlockList blocks = BlockList::create_regular(Buffer::bytes(subtree.data(), block_size));
  c.copy(c.get_rank() == root ? all[root] : blocks[0], local);
  co_await binomial_gather_packed(c, subtree.data(), Partition(block_size * c.size(), c.size()), root);
  for (int index = 1; c.get_rank() == root && index < c.size(); ++index)
    c.copy(all[c.get_rank_after(index)], blocks[index]);
}

Schedule binomial_scatter_packed(Collective& c, Byte* subtree, Partition partition, int root) {
  const BinomialTree tree(c, root);
  if (c.get_rank() != root)
    c.receive(c.get_rank_before(tree.parent_distance),
              tree.slice(subtree, partition, 0, tree.end - tree.index));
  co_await c.complete_round();
  tree.for_each_child([&](int distance, int count) {
    c.send(c.get_rank_after(distance), tree.slice(subtree, partition, distance, count));
  });
  co_await c.complete_round();
}

Schedule binomial_gather_packed(Collective& c, Byte* subtree, Partition partition, int root) {
  const BinomialTree tree(c, root);
  tree.for_each_child([&](int distance, int count) {
    c.receive(c.get_rank_after(distance), tree.slice(subtree, partition, distance, count));
  });
  co_await c.complete_round();
  if (c.get_rank() != root)
    c.send(c.get_rank_before(tree.parent_distance), tree.slice(subtree, partition, 0, tree.end - tree.index));
  co_await c.complete_round();
}

Schedule linear_scatter(Collective& c, BlockList all, Buffer local, int root) {
  if (c.get_rank() != root) {
    if (!should_skip_block(c, local)) c.receive(root, local);
  } else {
    for (int distance = 1; distance < c.size(); ++distance) {
      const int target = c.get_rank_after(distance);
      if (!should_skip_block(c, all[target])) c.send(target, all[target]);
    }
    c.copy(local, all[root]);
  }
  co_await c.complete_round();
}

Schedule linear_gather(Collective& c, Buffer local, BlockList all, int root) {
  if (c.get_rank() != root) {
    if (!should_skip_block(c, local)) c.send(root, local);
  } else {
    for (int distance = 1; distance < c.size(); ++distance) {
      const int source = c.get_rank_after(distance);
      if (!should_skip_block(c, all[source])) c.receive(source, all[source]);
    }
    c.copy(all[root], local);
  }
  co_await c.complete_round();
}

}  // namespace weft
