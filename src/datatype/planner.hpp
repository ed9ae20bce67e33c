// Builds a type's plan, in time linear in the type's own arguments.
#pragma once

#include "datatype/layout.hpp"
#include "datatype/plan_node.hpp"

namespace weft {

// Like repeat_plan, where that needs a node.
void wrap_in_loop(PlanRef& plan, Count count, Count stride);

// Replaces a plan that holds data by `count` copies of it, one every `stride` bytes. `count` must be
// positive.
[[gnu::always_inline]] inline void repeat_plan(PlanRef& plan, Count count, Count stride) {
  if (plan.is_run() && stride == plan.size) {
    plan.size *= count;
  } else if (count > 1) {
    wrap_in_loop(plan, count, stride);
  }
}

// Two plans that hold data, one after the other. Their data spans `true_extent` bytes.
PlanRef plan_pair(PlanRef first, PlanRef second, Count true_extent);

// `layout` is that of the blocks, which must hold some data and, if they are several, have a list of
// positions.
PlanRef plan_blocks(const Blocks& blocks, const Layout& layout);

}  // namespace weft
