// The pack and unpack plan of a type: a small shared graph of loops and lists, whose leaves are runs of
// bytes.
#pragma once

#include "base/count.hpp"
#include "base/object.hpp"

namespace weft {

enum class Direction { pack, unpack };

struct PlanNode;

// `size` bytes of the packed stream, whose first byte is at `offset` in memory. Nodes are relative to their
// first byte, so a layout has the same plan at any displacement.
struct PlanRef {
  Count offset = 0;
  Count size = 0;
  Ref<const PlanNode> node;  // null for one contiguous run

  bool is_run() const { return !node; }
};

}  // namespace weft
