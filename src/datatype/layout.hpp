// The size and bounds of a type map.
#pragma once

#include "datatype/blocks.hpp"
#include "datatype/description.hpp"

namespace weft {

struct Layout {
  Count size = 0;
  Count lb = 0, ub = 0;
  Count true_lb = 0, true_ub = 0;  // both 0 in a type without data
  Count elements = 0;              // a pair counts as two
  Count external32_size = 0;
  Count alignment = 1;
  bool has_lb_marker = false,
       has_ub_marker = false;  // explicit bounds propagate to derived types
  Count inner_marker = 0;      // if only one bound has markers, the marker nearest the other bound

  // The predefined type that all the data consists of, unless has_mixed_types is set or size is 0.
  PredefinedType basic_type = PredefinedType::byte;
  bool has_mixed_types = false;

  Count get_extent() const { return ub - lb; }
  Count get_true_extent() const { return true_ub - true_lb; }

  // Whether it has data and no markers, and its bounds differ from those of the data only by padding.
  bool is_plain() const {
    return size > 0 && !has_lb_marker && !has_ub_marker && lb == true_lb && ub >= true_ub;
  }

  void set_explicit_bounds(Count lower, Count extent) {
    lb = lower;
    ub = checked_add(lower, extent);
    has_lb_marker = has_ub_marker = true;
  }
  bool operator==(const Layout&) const = default;
};

Layout compute_layout(PredefinedType basic_type);

// The most common constructions repeat a plain type at aligned distances. All rules then agree. The blocks
// must be regular, and `child` is the layout of their type.
inline bool is_plain_repetition(const Blocks& blocks, const Layout& child) {
  return blocks.count > 0 && blocks.common_length > 0 && blocks.unit >= 0 && child.is_plain() &&
         ((child.get_extent() | (blocks.count > 1 ? blocks.unit : 0)) & (child.alignment - 1)) == 0;
}

// Copies of a plain type, whose displacements range from `min_start` to `max_start` and need no padding.
inline Layout compute_plain_layout(const Layout& child, Count copies, Count min_start, Count max_start) {
  const Count lb = checked_add(min_start, child.lb), ub = checked_add(max_start, child.ub);
  checked_subtract(ub, lb);
  return {.size = checked_multiply(copies, child.size),
          .lb = lb,
          .ub = ub,
          .true_lb = lb,
          .true_ub = max_start + child.true_ub,
          .elements = copies * child.elements,
          .external32_size = copies * child.external32_size,
          .alignment = child.alignment,
          .basic_type = child.basic_type,
          .has_mixed_types = child.has_mixed_types};
}

inline Layout compute_plain_repetition_layout(const Blocks& blocks, const Layout& child) {
  return compute_plain_layout(child, checked_multiply(blocks.count, blocks.common_length), 0,
                              checked_add(checked_multiply(blocks.count - 1, blocks.unit),
                                          checked_multiply(blocks.common_length - 1, child.get_extent())));
}

// Resets `rule` to BoundsRule::standard if that yields the same layout, so that such a type has one
// serialized form in all ABIs. Throws if a size or a bound overflows.
Layout compute_layout(const Blocks& blocks, BoundsRule& rule);

}  // namespace weft
