// A plan in the form that the pack kernel reads.
#pragma once

#include <vector>

#include "datatype/plan.hpp"
#include "device/pack_kernel.hpp"

namespace weft::device {

// Its size is proportional to the plan's, since shared nodes stay shared.
struct FlatPlan {
  explicit FlatPlan(const PlanNode& root);

  std::vector<FlatNode> nodes;  // the root is first
  std::vector<std::int64_t> lists;
  Count alignment_bits = 0;  // all offsets, strides and sizes, or'ed together
};

}  // namespace weft::device
