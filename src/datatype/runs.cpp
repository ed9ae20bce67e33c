#include "datatype/runs.hpp"

#include <algorithm>
#include <unordered_map>

#include "datatype/cursor.hpp"
#include "datatype/plan_item.hpp"

namespace weft {
namespace {

// Returns false if `visit` did.
template <class Visit>
bool visit_node(const PlanNode& node, Count origin, Count begin, Count end, const Visit& visit) {
  for (Count i = find_item(node, begin); begin < end;) {
    const PlanItem item = get_item(node, i);
    const Count from = begin - item.start, to = std::min(end - item.start, item.size);
    const Count item_origin = origin + item.offset;
    const bool strided = node.kind == PlanNode::Kind::loop && item.node == nullptr && to - from == item.size;
    const Count items = strided ? (end - begin) / item.size : 1;
    if (!(item.node != nullptr ? visit_node(*item.node, item_origin, from, to, visit)
                               : visit(StridedRun{item_origin + from, to - from, node.stride, items})))
      return false;
    begin += items * (to - from);
    i += items;
  }
  return true;
}

template <class Visit>
bool visit_plan(const Buffer& buffer, Count origin, Count begin, Count end, const Visit& visit) {
  if (begin >= end) return true;
  const Datatype& type = buffer.get_type();
  const PlanRef& plan = buffer.count() == 1 ? type.get_plan() : type.get_repeated_plan();
  return plan.is_run() ? visit(StridedRun{origin + plan.offset + begin, end - begin})
                       : visit_node(*plan.node, origin + plan.offset, begin, end, visit);
}

// Counts discontinuities: the packed offsets whose byte does not follow the previous one in memory.
class DiscontinuityIndex final : public RunIndex {
 public:
  explicit DiscontinuityIndex(const Datatype& type) : root_(type.get_plan().node), size_(type.size()) {
    run_count_ = size_ == 0 ? 0 : 1 + (root_ ? index_node(*root_).discontinuities : 0);
  }

  Count get_run_count() const override { return run_count_; }

  Count find_run(Count byte) const override {
    if (byte >= size_) return run_count_;
    Count discontinuities = 0;
    for (const PlanNode* node = root_.get(); node != nullptr;) {
      const NodeIndex& entry = nodes_.at(node);
      const Count i = find_item(*node, byte);
      const PlanItem item = get_item(*node, i);
      discontinuities += node->kind == PlanNode::Kind::loop ? i * entry.discontinuities_per_item
                                                            : entry.discontinuities_before[i];
      byte -= item.start;
      node = item.node;
    }
    return discontinuities;
  }

  Count get_run_start(Count run) const override {
    if (run == 0 || size_ == 0) return 0;
    return 1 + find_last_index(size_, [&](Count byte) { return find_run(byte) < run; });
  }

 private:
  struct Summary {
    Count discontinuities = 0;
    Count end = 0;  // in memory, just past the last byte of the stream
  };
  struct NodeIndex : Summary {
    Count discontinuities_per_item = 0;         // of a loop, with the one to the next item
    std::vector<Count> discontinuities_before;  // up to the first byte of each item of a list
  };

  Summary summarize_item(const PlanItem& item) {
    const Summary inner = item.node != nullptr ? index_node(*item.node) : Summary{0, item.size};
    return {inner.discontinuities, item.offset + inner.end};
  }

  Summary index_node(const PlanNode& node) {
    const auto [iterator, added] = nodes_.try_emplace(&node);
    NodeIndex& entry = iterator->second;
    if (!added) return entry;
    if (node.kind == PlanNode::Kind::loop) {
      const Summary first = summarize_item(get_item(node, 0));
      entry.discontinuities_per_item = first.discontinuities + (first.end != node.stride ? 1 : 0);
      entry.discontinuities = (node.count - 1) * entry.discontinuities_per_item + first.discontinuities;
      entry.end = (node.count - 1) * node.stride + first.end;
      return entry;
    }
    entry.discontinuities_before.reserve(node.count);
    for (Count i = 0; i < node.count; ++i) {
      const PlanItem item = get_item(node, i);
      const Summary child_summary = summarize_item(item);
      entry.discontinuities_before.push_back(entry.discontinuities +
                                             (i > 0 && item.offset != entry.end ? 1 : 0));
      entry.discontinuities = entry.discontinuities_before.back() + child_summary.discontinuities;
      entry.end = child_summary.end;
    }
    return entry;
  }

  Ref<const PlanNode> root_;
  Count size_;
  Count run_count_;
  std::unordered_map<const PlanNode*, NodeIndex> nodes_;
};

// `traverse` takes a visitor of strided runs, and returns false if that did.
template <class Traverse>
void visit_merged_runs(const Traverse& traverse, FunctionRef<bool(Run)> visit) {
  Run pending{0, 0};  // until it is known that the next does not continue it
  const auto merge = [&](const StridedRun& strided_run) {
    for (Count i = 0; i < strided_run.count; ++i) {
      const Count offset = strided_run.offset + i * strided_run.stride;
      if (offset != pending.offset + pending.size) {
        if (pending.size > 0 && !visit(pending)) return false;
        pending = {offset, 0};
      }
      pending.size += strided_run.length;
    }
    return true;
  };
  if (traverse(merge) && pending.size > 0) visit(pending);
}

}  // namespace

void visit_runs(const Buffer& buffer, Count begin, Count end, FunctionRef<bool(Run)> visit) {
  visit_merged_runs([&](const auto& merge) { return visit_plan(buffer, 0, begin, end, merge); }, visit);
}

void visit_runs(const Cursor& data, Count begin, Count end, FunctionRef<bool(Run)> visit) {
  visit_merged_runs(
      [&](const auto& merge) {
        return data.is_contiguous() ? merge({begin, end - begin})
                                    : visit_node(*data.get_node(), 0, begin, end, merge);
      },
      visit);
}

void visit_strided_runs(const Buffer& buffer, Count origin, Count begin, Count end,
                        FunctionRef<bool(const StridedRun&)> visit) {
  visit_plan(buffer, origin, begin, end, visit);
}

Ref<const RunIndex> RunIndex::create(const Datatype& type) { return new DiscontinuityIndex(type); }

}  // namespace weft
