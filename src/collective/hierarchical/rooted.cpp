// Barriers, gathers and scatters through the nodes' leaders.
#include "collective/flat/algorithms.hpp"
#include "collective/hierarchical/algorithms.hpp"
#include "collective/hierarchical/levels.hpp"

namespace weft {
namespace {

// The blocks of a gather or a scatter in node order, starting with the root's node. A leader holds those of
// its subtree in the binomial tree of nodes, and the root holds all.
class StagingBuffer {
 public:
  StagingBuffer(const Collective& c, Count block_size, int root)
      : root_node(get_hierarchy(c).get_node(root)),
        hierarchy_(get_hierarchy(c)),
        rank_count_(c.size()),
        root_(root) {
    if (!is_leader(c) && c.get_rank() != root) return;
    const int node_count = hierarchy_.get_node_count();
    const int distance = (hierarchy_.get_local_node() - root_node + node_count) % node_count;
    node_offsets_ = Array<Count>(node_count + Count{1});
    node_offsets_[0] = 0;
    for (int i = 0; i < node_count; ++i)
      node_offsets_[i + 1] =
          node_offsets_[i] + block_size * hierarchy_.get_node_size((root_node + i) % node_count);
    memory_ = Scratch(get_node_partition().get_size(distance, get_subtree_size(distance, node_count)));
    blocks_ = BlockList::create_regular(Buffer::bytes(memory_.data(), block_size));
  }

  Byte* data() const { return memory_.data(); }
  Buffer get_bytes() const { return Buffer::bytes(memory_.data(), memory_.size()); }
  const BlockList& get_blocks() const { return blocks_; }
  Partition get_node_partition() const { return Partition(node_offsets_); }
  int get_rank_of_block(int block) const {
    return hierarchy_.get_rank_at(
        static_cast<int>((Count{hierarchy_.get_first_index(root_node)} + block) % rank_count_));
  }

  // The root copies its own data directly, and uses this placeholder in the phase within its node.
  Buffer get_root_placeholder() const { return blocks_[hierarchy_.get_rank_in_node(root_)]; }

  const int root_node;

 private:
  const NodeHierarchy& hierarchy_;
  int rank_count_, root_;
  Array<Count> node_offsets_;
  Scratch memory_;
  BlockList blocks_;
};

}  // namespace

Schedule hierarchical_barrier(Collective& c) {
  Byte release{};
  co_await run_within_node(c, [&] { return barrier(c); });
  co_await run_among_leaders(c, [&] { return barrier(c); });
  co_await run_within_node(c, [&] { return broadcast(c, Buffer::of(release), 0); });
}

Schedule hierarchical_gather(Collective& c, Buffer local, BlockList all, Count block_size, int root) {
  const StagingBuffer staging(c, block_size, root);
  const Buffer source = c.get_rank() == root ? staging.get_root_placeholder() : local;
  co_await run_within_node(c, [&] { return gather(c, source, staging.get_blocks(), 0); });
  co_await run_among_leaders(c, [&] {
    return binomial_gather_packed(c, staging.data(), staging.get_node_partition(), staging.root_node);
  });
  co_await transfer_between(c, staging.get_bytes(), get_hierarchy(c).get_leader(staging.root_node), root);
  for (int i = 0; c.get_rank() == root && i < c.size(); ++i) {
    const int rank = staging.get_rank_of_block(i);
    c.copy(all[rank], rank == root ? local : staging.get_blocks()[i]);
  }
}

Schedule hierarchical_scatter(Collective& c, BlockList all, Buffer local, Count block_size, int root) {
  const StagingBuffer staging(c, block_size, root);
  for (int i = 0; c.get_rank() == root && i < c.size(); ++i) {
    const int rank = staging.get_rank_of_block(i);
    c.copy(rank == root ? local : staging.get_blocks()[i], all[rank]);
  }
  co_await transfer_between(c, staging.get_bytes(), root, get_hierarchy(c).get_leader(staging.root_node));
  co_await run_among_leaders(c, [&] {
    return binomial_scatter_packed(c, staging.data(), staging.get_node_partition(), staging.root_node);
  });
  const Buffer target = c.get_rank() == root ? staging.get_root_placeholder() : local;
  co_await run_within_node(c, [&] { return scatter(c, staging.get_blocks(), target, 0); });
}

}  // namespace weft
