#include "datatype/layout.hpp"

#include <algorithm>

#include "datatype/bounds.hpp"
#include "datatype/datatype.hpp"
#include "datatype/kernels/lists.hpp"

namespace weft {
namespace {

struct Interval {
  Count low = max_count, high = -max_count - 1;

  bool empty() const { return low > high; }
  void include(Interval other) {
    low = std::min(low, other.low);
    high = std::max(high, other.high);
  }
  void include_shifted(Interval shifts, Count from, Count to) {
    include({checked_add(shifts.low, from), checked_add(shifts.high, to)});
  }
};

// The range of the displacements of the copies in one block.
Interval get_block_starts(Count displacement, Count length, Count extent) {
  const Count last = checked_add(displacement, checked_multiply(length - 1, extent));
  return extent < 0 ? Interval{last, displacement} : Interval{displacement, last};
}

// Accumulates the standard's layout of a type map that is given as groups of copies of child types.
// It holds no Layout, which would be cleared in memory by a slow string instruction.
class TypeMap {
 public:
  void add(const Layout& child, Count copies, Interval starts) {
    if (child.has_lb_marker)
      lb_markers_.include_shifted(starts, child.lb, child.has_ub_marker ? child.lb : child.inner_marker);
    if (child.has_ub_marker)
      ub_markers_.include_shifted(starts, child.has_lb_marker ? child.ub : child.inner_marker, child.ub);
    if (child.size == 0) return;
    data_.include_shifted(starts, child.true_lb, child.true_ub);
    // A type keeps its own padding inside another, even where it is misaligned.
    if (!child.has_ub_marker) padded_end_ = std::max(padded_end_, checked_add(starts.high, child.ub));
    has_mixed_types_ |= child.has_mixed_types || (size_ != 0 && basic_type_ != child.basic_type);
    basic_type_ = child.basic_type;
    size_ = checked_add(size_, checked_multiply(copies, child.size));
    elements_ += copies * child.elements;
    external32_size_ += copies * child.external32_size;
    alignment_ = std::max(alignment_, child.alignment);
  }

  Layout get_layout() const {
    const Interval data = data_.empty() ? Interval{0, 0} : data_;
    checked_subtract(data.high, data.low);
    const bool has_lb_marker = !lb_markers_.empty(), has_ub_marker = !ub_markers_.empty();
    Interval entries = data_;
    entries.include(lb_markers_);
    entries.include(ub_markers_);
    if (entries.empty()) entries = {0, 0};
    const Count lb = has_lb_marker ? lb_markers_.low : entries.low;
    const Count ub = has_ub_marker ? ub_markers_.high : std::max(entries.high, padded_end_);
    Count inner_marker = has_lb_marker ? lb_markers_.high : ub_markers_.low;
    if (size_ > 0 && has_lb_marker == has_ub_marker) inner_marker = 0;  // unused, and 0 on the fast paths
    return {.size = size_,
            .lb = lb,
            .ub = pad_upper_bound(lb, ub, has_ub_marker ? 1 : alignment_),
            .true_lb = data.low,
            .true_ub = data.high,
            .elements = elements_,
            .external32_size = external32_size_,
            .alignment = alignment_,
            .has_lb_marker = has_lb_marker,
            .has_ub_marker = has_ub_marker,
            .inner_marker = inner_marker,
            .basic_type = basic_type_,
            .has_mixed_types = has_mixed_types_};
  }

 private:
  Interval data_, lb_markers_, ub_markers_;
  Count padded_end_ = -max_count;
  Count size_ = 0, elements_ = 0, external32_size_ = 0, alignment_ = 1;
  PredefinedType basic_type_ = PredefinedType::byte;
  bool has_mixed_types_ = false;
};

// For blocks of one length and type, of which only the outermost two can set a bound.
Interval get_equal_block_starts(const Blocks& blocks) {
  const MinMax positions =
      blocks.is_regular() ? MinMax{0, blocks.count - 1} : find_min_max(blocks.positions, blocks.count);
  Interval starts;
  for (const Count position : {positions.min_value, positions.max_value}) {
    const Count displacement = checked_multiply(position, blocks.unit);
    starts.include(get_block_starts(displacement, blocks.common_length, blocks.common_type->get_extent()));
  }
  return starts;
}

// All the copies in blocks of one type.
struct Copies {
  Count count = 0;  // 0 for a type without data, where it could overflow
  Interval starts;  // empty if all blocks are
};

Copies find_copies_in_equal_blocks(const Blocks& blocks) {
  if (blocks.common_length == 0) return {};
  return {blocks.common_type->size() == 0 ? 0 : checked_multiply(blocks.count, blocks.common_length),
          get_equal_block_starts(blocks)};
}

Copies find_copies_in_unequal_blocks(const Blocks& blocks) {
  const Layout& child = blocks.common_type->get_layout();
  const Count extent = child.get_extent();
  if (child.size > 0 && extent > 0) {
    const Count scale = blocks.unit == 1 ? extent : 1;  // the unit is either 1 or the extent
    if (const std::optional<BlockRange> range =
            find_block_range(blocks.positions, blocks.lengths, blocks.count, scale)) {
      return {range->total_length,
              {checked_multiply(range->min_position, blocks.unit),
               checked_multiply(range->max_end - scale, blocks.unit)}};
    }
  }
  Copies copies;
  for (Count i = 0; i < blocks.count; ++i) {
    const Count length = blocks.lengths[i];
    if (length == 0) continue;
    copies.starts.include(
        get_block_starts(checked_multiply(blocks.positions[i], blocks.unit), length, extent));
    copies.count = checked_add(copies.count, child.size > 0 ? length : 0);
  }
  return copies;
}

void add_members(TypeMap& map, BoundsAccumulator& bounds, const Blocks& blocks, BoundsRule rule) {
  for (Count i = 0; i < blocks.count; ++i) {
    const Count length = blocks.lengths[i];
    const Layout& child = blocks.types[i]->get_layout();
    const bool is_own_marker = blocks.types[i]->is_marker() && rule != BoundsRule::incremental;
    if (is_own_marker) bounds.add_marker(child, blocks.positions[i]);
    if (length == 0) continue;
    const Interval starts = get_block_starts(blocks.positions[i], length, child.get_extent());
    map.add(child, length, starts);
    if (rule != BoundsRule::standard && !is_own_marker) bounds.add(child, starts.low, starts.high);
  }
}

// `starts` covers all blocks. It suffices unless the rule pads between blocks that may be misaligned.
void add_bounds_of_one_type(BoundsAccumulator& bounds, const Blocks& blocks, Interval starts,
                            BoundsRule rule) {
  const Layout& child = blocks.common_type->get_layout();
  if (rule == BoundsRule::hull_with_empty_blocks && blocks.common_length == 0) {
    starts = get_equal_block_starts(blocks);
    return bounds.add(child, starts.low, starts.high);
  }
  if (starts.empty()) return;
  if (rule != BoundsRule::incremental || blocks.is_regular() || child.has_ub_marker ||
      blocks.unit % child.alignment == 0)
    return bounds.add(child, starts.low, starts.high);
  for (Count i = 0; i < blocks.count; ++i) {
    if (blocks.get_length(i) == 0) continue;
    starts = get_block_starts(blocks.get_displacement(i), blocks.get_length(i), child.get_extent());
    bounds.add(child, starts.low, starts.high);
  }
}

// The most common structs have members that are all plain, or that all hold data and have explicit bounds.
// Returns false for any other, and if `rule` might give other bounds than the standard's.
bool try_compute_for_similar_members(const Blocks& blocks, BoundsRule rule, Layout& layout) {
  const Layout& first = blocks.types[0]->get_layout();
  const bool has_markers = first.has_lb_marker;
  Interval data, bounds;
  Count size = 0, elements = 0, external32_size = 0, alignment = 1;
  bool has_mixed_types = false;
  for (Count i = 0; i < blocks.count; ++i) {
    const Layout& child = blocks.types[i]->get_layout();
    const Count length = blocks.lengths[i], position = blocks.positions[i];
    const bool is_similar =
        has_markers ? child.has_lb_marker && child.has_ub_marker && child.size > 0 && child.ub >= child.lb
                    : child.is_plain();
    if (length == 0 || !is_similar) return false;
    const Interval starts{position, checked_add(position, checked_multiply(length - 1, child.get_extent()))};
    bounds.include_shifted(starts, child.lb, child.ub);
    data.include_shifted(starts, child.true_lb, child.true_ub);
    size = checked_add(size, checked_multiply(length, child.size));
    elements += length * child.elements;
    external32_size += length * child.external32_size;
    alignment = std::max(alignment, child.alignment);
    has_mixed_types |= child.has_mixed_types || child.basic_type != first.basic_type;
  }
  checked_subtract(data.high, data.low);
  const auto get_ub = [&](bool is_padded) {
    return pad_upper_bound(bounds.low, bounds.high, is_padded ? alignment : 1);
  };
  layout = {.size = size,
            .lb = bounds.low,
            .ub = get_ub(!has_markers),
            .true_lb = data.low,
            .true_ub = data.high,
            .elements = elements,
            .external32_size = external32_size,
            .alignment = alignment,
            .has_lb_marker = has_markers,
            .has_ub_marker = has_markers,
            .basic_type = blocks.types[blocks.count - 1]->get_layout().basic_type,
            .has_mixed_types = has_mixed_types};
  if (rule == BoundsRule::standard) return true;
  if (rule == BoundsRule::incremental) return has_markers || bounds.low == blocks.positions[0] + first.lb;
  return layout.ub == get_ub(rule == BoundsRule::padded_hull);
}

void apply_rule(const BoundsAccumulator& bounds, Layout& layout, BoundsRule& rule) {
  if (rule != BoundsRule::standard && !bounds.apply(layout)) rule = BoundsRule::standard;
}

// Each kind of blocks has a function of its own, in which the accumulators stay in registers.
[[gnu::noinline]] Layout compute_without_blocks(BoundsRule& rule) {
  Layout layout;
  apply_rule(BoundsAccumulator(rule), layout, rule);
  return layout;
}

[[gnu::flatten, gnu::noinline]] Layout compute_for_members(const Blocks& blocks, BoundsRule& rule) {
  TypeMap map;
  BoundsAccumulator bounds(rule);
  add_members(map, bounds, blocks, rule);
  Layout layout = map.get_layout();
  apply_rule(bounds, layout, rule);
  return layout;
}

[[gnu::flatten, gnu::noinline]] Layout compute_for_copies(const Blocks& blocks, Copies copies,
                                                          BoundsRule& rule) {
  TypeMap map;
  if (!copies.starts.empty()) map.add(blocks.common_type->get_layout(), copies.count, copies.starts);
  Layout layout = map.get_layout();
  BoundsAccumulator bounds(rule);
  if (rule != BoundsRule::standard) add_bounds_of_one_type(bounds, blocks, copies.starts, rule);
  apply_rule(bounds, layout, rule);
  return layout;
}

// All rules agree on copies of a plain type that need no padding. The incremental rule may pad any block.
Layout compute_for_one_type(const Blocks& blocks, BoundsRule& rule) {
  const Layout& child = blocks.common_type->get_layout();
  const Copies copies =
      blocks.lengths != nullptr ? find_copies_in_unequal_blocks(blocks) : find_copies_in_equal_blocks(blocks);
  const auto [min_start, max_start] = copies.starts;
  const Count distances =
      child.get_extent() | (min_start ^ max_start) | (rule == BoundsRule::incremental ? blocks.unit : 0);
  if (copies.count == 0 || !child.is_plain() || (distances & (child.alignment - 1)) != 0)
    return compute_for_copies(blocks, copies, rule);
  rule = BoundsRule::standard;
  return compute_plain_layout(child, copies.count, min_start, max_start);
}

Layout compute_for_struct(const Blocks& blocks, BoundsRule& rule) {
  Layout layout;
  if (try_compute_for_similar_members(blocks, rule, layout)) {
    rule = BoundsRule::standard;
  } else {
    new (&layout) Layout(compute_for_members(blocks, rule));
  }
  return layout;
}

}  // namespace

Layout compute_layout(PredefinedType basic_type) {
  const PredefinedTypeInfo& type_info = get_type_info(basic_type);
  return {.size = type_info.size,
          .ub = type_info.size,
          .true_ub = type_info.size,
          .elements = type_info.size > 0 ? 1 : 0,
          .external32_size = type_info.external32_size,
          .alignment = type_info.alignment,
          .has_lb_marker = basic_type == PredefinedType::lb,
          .has_ub_marker = basic_type == PredefinedType::ub,
          .basic_type = basic_type};
}

Layout compute_layout(const Blocks& blocks, BoundsRule& rule) {
  if (blocks.count == 0) return compute_without_blocks(rule);
  return blocks.types != nullptr ? compute_for_struct(blocks, rule) : compute_for_one_type(blocks, rule);
}

}  // namespace weft
