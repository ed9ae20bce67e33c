#include "datatype/plan_node.hpp"

#include <algorithm>

namespace weft {

bool has_same_shape(const PlanRef& a, const PlanRef& b) {
  if (a.size != b.size || a.is_run() != b.is_run()) return false;
  if (a.node == b.node) return true;
  const PlanNode& x = *a.node;
  const PlanNode& y = *b.node;
  if (x.kind != y.kind || x.count != y.count || x.kind == PlanNode::Kind::sequence) return false;
  if (x.kind == PlanNode::Kind::loop) return x.stride == y.stride && has_same_shape(x.item, y.item);
  const auto same = [&](const Array<Offset32>& first, const Array<Offset32>& second) {
    return std::equal(first.begin(), first.begin() + x.count, second.begin());
  };
  if (x.count > short_list_max_runs || !same(x.offsets, y.offsets)) return false;
  return x.kind == PlanNode::Kind::gather ? has_same_shape(x.item, y.item) : same(x.starts, y.starts);
}

}  // namespace weft
