#pragma once

#include "datatype/plan_node.hpp"

namespace weft {

// Assigns a complete node the fastest kernels for its shape on this processor.
void choose_kernels(PlanNode& node);

}  // namespace weft
