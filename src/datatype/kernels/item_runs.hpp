// The runs of one item of a loop or gather, listed once for all the families that move an item as a whole.
#pragma once

#include "datatype/plan_node.hpp"

namespace weft {

class ItemRuns {
 public:
  struct Run {
    Count offset, size;
  };
  static constexpr Count capacity = 96;

  // `item` must have at most `capacity` runs.
  [[gnu::always_inline]] explicit ItemRuns(const PlanRef& item) {
    const PlanNode* node = item.node.get();
    Run* next = runs_;
    if (node == nullptr) {
      *next++ = {0, item.size};
    } else if (node->kind == PlanNode::Kind::runs) {
      for (Count i = 0; i < node->count; ++i) *next++ = {node->offsets[i], node->get_run_size(i)};
    } else if (node->kind == PlanNode::Kind::loop && node->item.is_run()) {
      for (Count i = 0; i < node->count; ++i) *next++ = {i * node->stride, node->item.size};
    } else {
      for_each_run(item, 0, [&](Count offset, Count size) { *next++ = {offset, size}; });
    }
    end_ = next;
  }
  ItemRuns(const ItemRuns&) = delete;

  const Run* begin() const { return runs_; }
  const Run* end() const { return end_; }
  Count size() const { return end_ - runs_; }

 private:
  const Run* end_;
  Run runs_[capacity];
};

}  // namespace weft
