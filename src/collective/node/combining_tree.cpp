#include "collective/node/combining_tree.hpp"

#include <algorithm>
#include <numeric>

#include "base/tuning.hpp"
#include "collective/pof2_mapping.hpp"

namespace weft {
namespace {

constexpr int max_child_count = TuningProfile::Collective::max_tree_fan_in;

// Divides the ranks order[first, end) at the largest resource that they do not all share. Returns the index
// at which each child begins, and then `end`.
std::vector<int> split_into_children(std::span<const int> order, std::span<const CpuLocation> locations,
                                     int first, int end) {
  const CpuLocation &front = locations[order[first]], &back = locations[order[end - 1]];
  const size_t level = std::ranges::mismatch(front, back).in1 - front.begin();
  const bool splits_into_ranks = end - first <= max_child_count || level == front.size();
  std::vector<int> parts{first};
  for (int index = first + 1; index < end; ++index) {
    if (splits_into_ranks || locations[order[index]][level] != locations[order[index - 1]][level])
      parts.push_back(index);
  }
  size_t parts_per_child = 1;
  while (parts_per_child * max_child_count < parts.size()) parts_per_child *= max_child_count;
  std::vector<int> children;
  for (size_t part = 0; part < parts.size(); part += parts_per_child) children.push_back(parts[part]);
  children.push_back(end);
  return children;
}

// Where an operand is available: at a node of the path, as the result of one of its children or of its own.
struct Origin {
  static constexpr int no_child = -1;
  int depth = 0, child = no_child;
};

// Assigns the operations of Pof2Mapping to the nodes of a path, which begins at the root.
struct MergePlanner {
  Origin plan_merge(int left, Origin left_origin, int right, Origin right_origin) const {
    const bool is_within_child = left_origin.child != Origin::no_child &&
                                 left_origin.child == right_origin.child &&
                                 left_origin.depth == right_origin.depth;
    if (is_within_child) return left_origin;
    const int depth = std::min(left_origin.depth, right_origin.depth);
    path[depth].merges.push_back({left, right});
    return {depth, Origin::no_child};
  }

  // For `count` pof2 ranks.
  Origin plan_subtree(int first, int count) const {
    const int last_rank = mapping.get_first_rank(first + count) - 1;
    if (count == 1) {
      const int rank = mapping.get_first_rank(first);
      return rank == last_rank ? origins[rank]
                               : plan_merge(rank, origins[rank], last_rank, origins[last_rank]);
    }
    const int middle = first + count / 2;
    const Origin left = plan_subtree(first, count / 2), right = plan_subtree(middle, count / 2);
    return plan_merge(mapping.get_first_rank(middle) - 1, left, last_rank, right);
  }

  Pof2Mapping mapping;
  std::span<const Origin> origins;  // by rank
  std::span<TreeNode> path;
};

}  // namespace

std::vector<TreeNode> compute_tree_path(int rank, std::span<const CpuLocation> locations) {
  const auto rank_count = static_cast<int>(locations.size());
  std::vector<int> order(rank_count);
  std::iota(order.begin(), order.end(), 0);
  std::ranges::sort(order, {}, [&](int other) { return std::pair(locations[other], other); });
  const auto position = static_cast<int>(std::ranges::find(order, rank) - order.begin());

  std::vector<TreeNode> path;
  std::vector<Origin> origins(rank_count);
  for (int first = 0, end = rank_count; end - first > 1;) {
    const std::vector<int> children = split_into_children(order, locations, first, end);
    const int depth = static_cast<int>(path.size()), child_count = static_cast<int>(children.size()) - 1;
    for (int child = 0; child < child_count; ++child) {
      for (int index = children[child]; index < children[child + 1]; ++index)
        origins[order[index]] = {depth, child};
    }
    path.push_back({.index = children[1], .child_count = child_count, .merges = {}});
    const auto own_end = std::ranges::upper_bound(children, position);
    first = own_end[-1];
    end = *own_end;
  }
  const Pof2Mapping mapping(rank_count);
  MergePlanner{mapping, origins, path}.plan_subtree(0, mapping.size());
  std::ranges::reverse(path);
  return path;
}

}  // namespace weft
