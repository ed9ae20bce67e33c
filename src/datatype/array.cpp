#include "datatype/array.hpp"

#include "datatype/planner.hpp"

namespace weft {

[[gnu::flatten]] Layout compute_array_layout(const Description& description) {
  const Layout& element = description.oldtype->get_layout();
  Count copies = 1, min_start = 0, max_start = 0;
  const Count extent = for_each_dimension(description, [&](const ArrayDimension& dimension) {
    copies *= dimension.get_index_count();
    if (copies == 0) return;
    min_start += dimension.start * dimension.stride;
    max_start += dimension.get_last_index() * dimension.stride;
  });
  if (copies == 0)
    return {.ub = extent, .alignment = element.alignment, .has_lb_marker = true, .has_ub_marker = true};
  checked_add(max_start, element.ub);
  const Count true_ub = checked_add(max_start, element.true_ub), true_lb = min_start + element.true_lb;
  checked_subtract(true_ub, true_lb);
  return {.size = checked_multiply(copies, element.size),
          .ub = extent,
          .true_lb = true_lb,
          .true_ub = true_ub,
          .elements = copies * element.elements,
          .external32_size = copies * element.external32_size,
          .alignment = element.alignment,
          .has_lb_marker = true,
          .has_ub_marker = true,
          .basic_type = element.basic_type,
          .has_mixed_types = element.has_mixed_types};
}

[[gnu::flatten]] PlanRef plan_array(const Description& description) {
  const Datatype& element = *description.oldtype;
  PlanRef plan = element.get_plan();
  Count true_extent = element.get_layout().get_true_extent();
  for_each_dimension(description, [&](const ArrayDimension& dimension) {
    true_extent += (dimension.get_last_index() - dimension.start) * dimension.stride;
    plan.offset += dimension.start * dimension.stride;
    PlanRef last_block = dimension.remainder > 0 ? plan : PlanRef();
    repeat_plan(plan, dimension.block_length, dimension.stride);
    repeat_plan(plan, dimension.block_count, dimension.period * dimension.stride);
    if (dimension.remainder == 0) return;
    last_block.offset += dimension.get_remainder_offset();
    repeat_plan(last_block, dimension.remainder, dimension.stride);
    plan = plan_pair(std::move(plan), std::move(last_block), true_extent);
  });
  return plan;
}

}  // namespace weft
