// The bounds rules other than the standard's, which layout.cpp applies. See BoundsRule.
#pragma once

#include <algorithm>
#include <functional>
#include <utility>

#include "datatype/layout.hpp"

namespace weft {

// Rounds the extent up to `alignment`, which is a power of two.
inline Count pad_upper_bound(Count lb, Count ub, Count alignment) {
  const Count extent = checked_subtract(ub, lb);
  const Count padding = (alignment - (extent & (alignment - 1))) & (alignment - 1);  // -extent may overflow
  return checked_add(lb, checked_add(extent, padding));
}

class BoundsAccumulator {
 public:
  explicit BoundsAccumulator(BoundsRule rule) : rule_(rule) {}

  // Adds copies of `child` whose displacements range from `min_start` to `max_start`.
  void add(const Layout& child, Count min_start, Count max_start) {
    const bool incremental = rule_ == BoundsRule::incremental;
    const auto get_source = [&](bool has_marker) { return incremental && has_marker ? marker : block; };
    lb_.include<std::less<>>(checked_add(min_start, child.lb), get_source(child.has_lb_marker));
    ub_.include<std::greater<>>(checked_add(max_start, child.ub), get_source(child.has_ub_marker));
    alignment_ = std::max(alignment_, child.alignment);
    if (incremental && ub_.source != marker) ub_.value = pad_upper_bound(lb_.value, ub_.value, alignment_);
  }

  // Adds a struct member of type MPI_LB or MPI_UB. The last one of each kind sets its bound.
  void add_marker(const Layout& child, Count displacement) {
    if (child.has_lb_marker) own_lb_marker_ = {displacement, marker};
    if (child.has_ub_marker) own_ub_marker_ = {displacement, marker};
  }

  // Replaces the standard's bounds in `layout`. Returns whether that changed it.
  bool apply(Layout& layout) const {
    const bool zero = rule_ == BoundsRule::zero && layout.size == 0;
    const Count padded_ub =
        pad_upper_bound(lb_.value, ub_.value, rule_ == BoundsRule::padded_hull ? alignment_ : 1);
    const Count lb = own_lb_marker_.value_or(zero ? 0 : lb_.value);
    const Count ub = own_ub_marker_.value_or(zero ? 0 : padded_ub);
    checked_subtract(ub, lb);
    if (zero) {
      const Layout empty{.lb = lb, .ub = ub};
      return std::exchange(layout, empty) != empty;
    }
    const bool changed = layout.lb != lb || layout.ub != ub || layout.alignment != alignment_;
    layout.lb = lb;
    layout.ub = ub;
    layout.alignment = alignment_;
    return changed;
  }

 private:
  enum Source : std::uint8_t { none, block, marker };  // in ascending precedence

  struct Bound {
    template <class IsOutside>
    void include(Count new_value, Source new_source) {
      if (new_source > source || (new_source == source && IsOutside()(new_value, value)))
        *this = {new_value, new_source};
    }

    Count value_or(Count fallback) const { return source != none ? value : fallback; }

    Count value = 0;
    Source source = none;
  };

  BoundsRule rule_;
  Bound lb_, ub_;
  Bound own_lb_marker_, own_ub_marker_;
  Count alignment_ = 1;
};

}  // namespace weft
