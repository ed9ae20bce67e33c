#include "collective/node/node_hierarchy.hpp"

#include <algorithm>
#include <map>
#include <numeric>

#include "base/settings.hpp"

namespace weft {
namespace {

// Appends each rank's node to `node_of_rank`, and returns the number of nodes.
int assign_nodes(const Group& group, const Job& job, std::vector<int>& node_of_rank) {
  std::map<Count, int> indexes;
  node_of_rank.reserve(group.size());
  for (int rank = 0; rank < group.size(); ++rank)
    node_of_rank.push_back(
        indexes.try_emplace(job.get_node(group.get_peer_index(rank)), indexes.size()).first->second);
  return static_cast<int>(indexes.size());
}

}  // namespace

NodeLayout NodeHierarchy::get_layout(const Job& job, const Group& group) {
  if (settings::collective_nodes.value == static_cast<int>(NodeMode::flat)) return NodeLayout::flat;
  group.layout_flag.run([&] { group.layout = compute_layout(job, group); });
  return group.layout;
}

NodeLayout NodeHierarchy::compute_layout(const Job& job, const Group& group) {
  const int rank = group.find_own_rank();
  if (group.size() == 1 || group.has_foreign_peers() || rank == no_rank) return NodeLayout::flat;
  if (!job.spans_nodes()) return NodeLayout::single_node;
  std::vector<int> node_of_rank;
  const int node_count = assign_nodes(group, job, node_of_rank);
  if (node_count == 1) return NodeLayout::single_node;
  if (node_count == group.size()) return NodeLayout::flat;
  group.hierarchy = new NodeHierarchy(rank, std::move(node_of_rank), node_count);
  return NodeLayout::hierarchical;
}

NodeHierarchy::NodeHierarchy(int rank, std::vector<int> node_of_rank, int node_count)
    : local_node_(node_of_rank[rank]), is_in_rank_order_(std::ranges::is_sorted(node_of_rank)) {
  std::vector<int> node_order(node_of_rank.size()), first_indexes(node_count + 1), leaders(node_count);
  for (const int node : node_of_rank) ++first_indexes[node];
  std::partial_sum(first_indexes.begin(), first_indexes.end(), first_indexes.begin());
  for (int other = static_cast<int>(node_of_rank.size()) - 1; other >= 0; --other) {
    node_order[--first_indexes[node_of_rank[other]]] = other;
    leaders[node_of_rank[other]] = other;
  }
  local_ranks_ = CompressedArray(std::vector<int>(node_order.begin() + first_indexes[local_node_],
                                                  node_order.begin() + first_indexes[local_node_ + 1]));
  node_of_rank_ = CompressedArray(std::move(node_of_rank));
  node_order_ = CompressedArray(std::move(node_order));
  first_indexes_ = CompressedArray(std::move(first_indexes));
  leaders_ = CompressedArray(std::move(leaders));
  node_subgroup_ = {get_rank_in_node(rank), local_ranks_.size(), &local_ranks_,
                    local_ranks_.size() > 1 ? NodeLayout::single_node : NodeLayout::flat};
}

int NodeHierarchy::get_rank_in_node(int rank) const {
  const int node = get_node(rank), first = get_first_index(node);
  return node_order_.find_partition_point(first, get_first_index(node + 1), [&](int other) {
    return other < rank;
  }) - first;
}

}  // namespace weft
