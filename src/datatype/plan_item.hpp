// Seeking in a plan: a uniform view of the items, runs or parts of a node.
#pragma once

#include "datatype/plan_node.hpp"

namespace weft {

struct PlanItem {
  Count offset;          // in memory, from the node's origin
  Count start, size;     // in the node's packed stream
  const PlanNode* node;  // null for one run
};

[[gnu::always_inline]] inline PlanItem get_item(const PlanNode& node, Count index) {
  if (node.has_equal_items()) {
    const Count offset = node.kind == PlanNode::Kind::loop ? index * node.stride : node.offsets[index];
    return {offset, index * node.item.size, node.item.size, node.item.node.get()};
  }
  if (node.kind == PlanNode::Kind::runs)
    return {node.offsets[index], node.starts[index], node.get_run_size(index), nullptr};
  const Part& part = node.parts[index];
  return {part.plan.offset, part.start, part.plan.size, part.plan.node.get()};
}

// The packed offset of item `index`, which may be node.count.
inline Count get_item_start(const PlanNode& node, Count index) {
  if (node.has_equal_items()) return index * node.item.size;
  if (node.kind == PlanNode::Kind::runs) return node.starts[index];
  return index == node.count ? node.size : node.parts[index].start;
}

// The last index in [0, count) that satisfies `predicate`, which must hold for a prefix that includes 0.
// The search is branchless, since its branches would be unpredictable.
template <class Predicate>
Count find_last_index(Count count, Predicate predicate) {
  Count index = 0;
  for (Count half = count / 2; half > 0; count -= half, half = count / 2) {
    index = predicate(index + half) ? index + half : index;
  }
  return index;
}

// The index of the item that contains packed offset `position`, or node.count if that is node.size.
inline Count find_item(const PlanNode& node, Count position) {
  if (position == 0) return 0;
  if (position == node.size) return node.count;
  if (node.has_equal_items()) return position / node.item.size;
  if (node.kind == PlanNode::Kind::runs)
    return find_last_index(node.count, [&](Count i) { return node.starts[i] <= position; });
  return find_last_index(node.count, [&](Count i) { return node.parts[i].start <= position; });
}

}  // namespace weft
