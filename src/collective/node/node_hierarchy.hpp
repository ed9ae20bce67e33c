// How the ranks of a communicator are distributed over nodes.
#pragma once

#include <vector>

#include "job/job.hpp"
#include "message/group.hpp"

namespace weft {

// The choices of WEFT_COLLECTIVE_NODES, in order.
enum class NodeMode { automatic, shared, messages, flat };

enum class NodeLayout : std::uint8_t {
  unknown,
  single_node,
  hierarchical,  // several nodes, some with more than one rank
  flat,          // one rank on each node, or treated so
};

// The ranks of a communicator that one phase of a schedule runs on, numbered from 0.
struct Subgroup {
  int rank, size;
  const CompressedArray* members = nullptr;  // their ranks in the communicator; null if those are the same
  NodeLayout layout = NodeLayout::flat;
};

// Every rank computes the same hierarchy without communication. A node's lowest rank is its leader, and the
// nodes are numbered in the order of their leaders.
class NodeHierarchy final : public Object {
 public:
  // For a hierarchical layout, this also sets `group.hierarchy`.
  static NodeLayout get_layout(const Job& job, const Group& group);

  int get_node_count() const { return leaders_.size(); }
  int get_leader(int node) const { return leaders_[node]; }
  int get_node(int rank) const { return node_of_rank_[rank]; }
  int get_local_node() const { return local_node_; }
  int get_node_size(int node) const { return get_first_index(node + 1) - get_first_index(node); }
  int get_rank_in_node(int rank) const;

  // Node order lists the ranks node after node. These two use indexes into that list.
  int get_rank_at(int index) const { return node_order_[index]; }
  int get_first_index(int node) const { return first_indexes_[node]; }
  bool is_in_rank_order() const { return is_in_rank_order_; }

  const Subgroup& get_node_subgroup() const { return node_subgroup_; }
  Subgroup get_leader_subgroup() const {
    return {get_local_node(), get_node_count(), &leaders_, NodeLayout::flat};
  }

 private:
  static NodeLayout compute_layout(const Job& job, const Group& group);
  NodeHierarchy(int rank, std::vector<int> node_of_rank, int node_count);

  CompressedArray node_of_rank_, node_order_, first_indexes_, leaders_, local_ranks_;
  int local_node_;
  bool is_in_rank_order_;
  Subgroup node_subgroup_;
};

}  // namespace weft
