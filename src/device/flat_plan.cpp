#include "device/flat_plan.hpp"

#include <unordered_map>

#include "datatype/plan_item.hpp"

namespace weft::device {

// Breadth first, so that a deep plan needs no deep stack.
FlatPlan::FlatPlan(const PlanNode& root) {
  std::vector<const PlanNode*> queue{&root};
  std::unordered_map<const PlanNode*, Count> index_by_node;
  const auto get_child_index = [&](const PlanNode* child) {
    if (child == nullptr) return FlatNode::no_child;
    const auto [entry, is_new] = index_by_node.try_emplace(child, std::ssize(queue));
    if (is_new) queue.push_back(child);
    return entry->second;
  };

  while (nodes.size() < queue.size()) {
    const PlanNode& node = *queue[nodes.size()];
    FlatNode flat{FlatNode::Kind::parts, node.count,       node.item.size, 0,
                  FlatNode::no_child,    std::ssize(lists)};
    if (node.kind == PlanNode::Kind::loop) {
      flat.kind = FlatNode::Kind::loop;
      flat.stride = node.stride;
    } else if (node.kind == PlanNode::Kind::gather) {
      flat.kind = FlatNode::Kind::gather;
      lists.insert(lists.end(), node.offsets.begin(), node.offsets.begin() + node.count);
      for (Count i = 0; i < node.count; ++i) alignment_bits |= node.offsets[i];
    } else {
      lists.resize(lists.size() + 3 * node.count);
      std::int64_t* list = lists.data() + flat.list_index;
      for (Count i = 0; i < node.count; ++i) {
        const PlanItem item = get_item(node, i);
        list[i] = item.start;
        list[node.count + i] = item.offset;
        list[2 * node.count + i] = get_child_index(item.node);
        alignment_bits |= item.offset | item.size;
      }
    }
    if (node.has_equal_items()) {
      flat.child = get_child_index(node.item.node.get());
      alignment_bits |= flat.stride | flat.item_size;
    }
    nodes.push_back(flat);
  }
}

}  // namespace weft::device
