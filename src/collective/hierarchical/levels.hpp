// The two levels of a hierarchical collective, and the order of its data between them.
#pragma once

#include "base/function_ref.hpp"
#include "collective/algorithms.hpp"

namespace weft {

using Phase = FunctionRef<Schedule()>;

inline const NodeHierarchy& get_hierarchy(const Collective& c) { return c.get_comm().get_hierarchy(); }
inline bool is_leader(const Collective& c) { return get_hierarchy(c).get_node_subgroup().rank == 0; }

inline Schedule run_in_subgroup(Collective& c, Subgroup subgroup, Phase phase) {
  const Collective::SubgroupScope scope(c, subgroup);
  co_await phase();
}

inline Schedule run_within_node(Collective& c, Phase phase) {
  return run_in_subgroup(c, get_hierarchy(c).get_node_subgroup(), phase);
}
inline Schedule run_among_leaders(Collective& c, Phase phase) {
  return is_leader(c) ? run_in_subgroup(c, get_hierarchy(c).get_leader_subgroup(), phase) : Schedule();
}

// Between a root and its node's leader, which may be the same rank. Other ranks do nothing.
inline Schedule transfer_between(Collective& c, Buffer data, int source, int target) {
  if (source == target) co_return;
  if (c.get_rank() == source) c.send(target, data);
  if (c.get_rank() == target) c.receive(source, data);
  co_await c.complete_round();
}

// The offsets of the ranks' blocks when they are packed in node order.
class NodeOrderOffsets {
 public:
  NodeOrderOffsets(const Collective& c, FunctionRef<Count(int rank)> get_block_size)
      : hierarchy_(get_hierarchy(c)),
        block_offsets_(c.size() + Count{1}),
        node_offsets_(hierarchy_.get_node_count() + Count{1}) {
    block_offsets_[0] = 0;
    for (int index = 0; index < c.size(); ++index)
      block_offsets_[index + 1] =
          checked_add(block_offsets_[index], get_block_size(hierarchy_.get_rank_at(index)));
    for (int node = 0; node <= hierarchy_.get_node_count(); ++node)
      node_offsets_[node] = block_offsets_[hierarchy_.get_first_index(node)];
  }

  Count size() const { return node_offsets_[hierarchy_.get_node_count()]; }
  Partition get_block_partition() const { return Partition(block_offsets_); }
  Partition get_node_partition() const { return Partition(node_offsets_); }

  // The blocks of this node's ranks, if the first is at `node_data`.
  BlockList get_local_blocks(const Byte* node_data) const {
    const int first = hierarchy_.get_first_index(hierarchy_.get_local_node());
    return BlockList::create_irregular(hierarchy_.get_node_subgroup().size, [&](int rank) {
      return get_block_partition().slice(add_offset(node_data, -block_offsets_[first]), first + rank);
    });
  }

 private:
  const NodeHierarchy& hierarchy_;
  Array<Count> block_offsets_, node_offsets_;
};

}  // namespace weft
