#include "datatype/datatype.hpp"

#include <algorithm>

#include "datatype/array.hpp"
#include "datatype/lowering.hpp"
#include "datatype/member_index.hpp"
#include "datatype/planner.hpp"
#include "datatype/validate.hpp"

namespace weft {
namespace {

// The alignment of a type without data matters to the rules other than the standard's.
void set_explicit_bounds(Layout& layout, const Layout& child, Count lb, Count extent) {
  layout.set_explicit_bounds(lb, extent);
  layout.alignment = child.alignment;
}

// Makes `description` point to the copies.
Datatype::Arrays copy_arrays(Description& description) {
  Count total = 0;
  for_each_array(description, [&](const Count*, Count length) { total += length; });
  Datatype::Arrays arrays{Array<Count>(total), {}};
  Count* next = arrays.numbers.data();
  for_each_array(description, [&](const Count*& array, Count length) {
    std::copy_n(array, length, next);
    array = std::exchange(next, next + length);
  });
  if (description.combiner == Combiner::structure) {
    Description::Structure& structure = description.structure;
    arrays.members = Array<const Datatype*>(structure.count);
    std::copy_n(structure.types, structure.count, arrays.members.data());
    structure.types = arrays.members.data();
  }
  return arrays;
}

[[gnu::always_inline]] inline int get_new_depth(const Description& description) {
  int depth = 0;
  for_each_child(description, [&](const Datatype& child) { depth = std::max(depth, child.get_depth()); });
  if (depth >= Datatype::max_depth)
    fail(ErrorClass::type, "the type would be nested more than {} deep", Datatype::max_depth);
  return depth + 1;
}

bool is_regular(const Description& d) {
  return is_one_of<Combiner::contiguous, Combiner::vector, Combiner::hvector>(d.combiner);
}

// For a description that is_regular().
[[gnu::always_inline]] inline Blocks get_regular_blocks(const Description& d) {
  if (d.combiner == Combiner::contiguous)
    return {.count = 1, .common_length = d.contiguous.count, .common_type = d.oldtype};
  const Count stride_unit = d.combiner == Combiner::vector ? d.oldtype->get_extent() : 1;
  return {.count = d.vector.count,
          .common_length = d.vector.length,
          .unit = d.vector.count > 1 ? checked_multiply(d.vector.stride, stride_unit) : 0,
          .common_type = d.oldtype};
}

}  // namespace

// The layout is constructed in place: copying fields that were only just stored would stall on store
// forwarding.
[[gnu::always_inline]] inline void Datatype::set_layout(const Description& d) {
  if (is_regular(d)) {
    const Blocks blocks = get_regular_blocks(d);
    if (is_plain_repetition(blocks, d.oldtype->layout_)) {
      description_.bounds_rule = BoundsRule::standard;
      new (&layout_) Layout(compute_plain_repetition_layout(blocks, d.oldtype->layout_));
      return;
    }
  } else if (d.combiner == Combiner::dup) {
    new (&layout_) Layout(d.oldtype->layout_);  // whatever its rule
    return;
  } else if (d.combiner == Combiner::resized) {
    const Layout& child = d.oldtype->layout_;
    const bool is_standard = d.bounds_rule == BoundsRule::standard && child.size > 0;
    new (&layout_) Layout(is_standard ? child : compute_layout(get_blocks(), description_.bounds_rule));
    return set_explicit_bounds(layout_, child, d.resized.lb, d.resized.extent);
  } else if (is_array(d) && is_plain_array(d)) {
    new (&layout_) Layout(compute_array_layout(d));
    return;
  } else if (may_need_lowering(d)) {
    return set_lowered_layout();
  }
  new (&layout_) Layout(compute_layout(get_blocks(), description_.bounds_rule));
}

void Datatype::set_lowered_layout() {
  Description& d = description_;
  lowered_ = lower_type(d);
  new (&layout_) Layout(lowered_ ? compute_layout(get_blocks(), d.bounds_rule) : compute_layout(d.named));
  if (lowered_) depth_ = std::max(depth_, lowered_->depth_);
  if (is_array(d)) {
    set_explicit_bounds(layout_, d.oldtype->layout_, 0, for_each_dimension(d, [](const ArrayDimension&) {}));
  } else if (d.combiner == Combiner::named) {
    layout_.basic_type = d.named;
    layout_.has_mixed_types = false;
  } else if (d.combiner == Combiner::value_index) {
    layout_.has_mixed_types = true;  // or a value and an index of one type would be taken for two elements
  }
}

Datatype::Datatype(const Description& description, int depth, Arrays&& arrays)
    : depth_(depth), description_(description), arrays_(std::move(arrays)) {
  set_layout(description);
  for_each_child(description, [](const Datatype& child) { child.retain(); });
}

Datatype::~Datatype() {
  for_each_child(description_, [](const Datatype& child) { child.release(); });
}

TypeRef Datatype::create(const Description& description) {
  if (description.combiner == Combiner::named) return &get_predefined(description.named);
  validate(description);
  Description copy = description;
  Arrays arrays = copy_arrays(copy);
  return new Datatype(copy, get_new_depth(copy), std::move(arrays));
}

TypeRef Datatype::create(const Description& description, Arrays&& arrays) {
  if (description.combiner == Combiner::named) return &get_predefined(description.named);
  validate(description);
  return new Datatype(description, get_new_depth(description), std::move(arrays));
}

TypeRef Datatype::create_element(Count size) {
  const Datatype& byte = get_predefined(PredefinedType::byte);
  return new Datatype({.combiner = Combiner::contiguous, .oldtype = &byte, .contiguous = {size}}, 0, {});
}

const Datatype& Datatype::create_predefined(PredefinedType basic_type) {
  const auto* type = new Datatype({.combiner = Combiner::named, .named = basic_type}, 0, {});
  type->retain();
  type->get_plan();
  return *(predefined_[static_cast<int>(basic_type)] = type);
}

const Datatype& Datatype::get_lowered_array() const {
  lowered_array_flag_.run([this] { lowered_array_ = lower_type(description_); });
  return *lowered_array_;
}

Blocks Datatype::get_blocks() const {
  if (lowered_) return {.count = 1, .common_type = lowered_.get()};
  const Description& d = description_;
  const auto get_displacement_unit = [&](Combiner in_elements) {
    return d.combiner == in_elements ? d.oldtype->get_extent() : 1;
  };
  switch (d.combiner) {
    case Combiner::dup:
    case Combiner::resized: return {.count = 1, .common_type = d.oldtype};
    case Combiner::contiguous:
    case Combiner::vector:
    case Combiner::hvector: return get_regular_blocks(d);
    case Combiner::indexed:
    case Combiner::hindexed:
      return {.count = d.indexed.count,
              .lengths = d.indexed.lengths,
              .positions = d.indexed.displacements,
              .unit = get_displacement_unit(Combiner::indexed),
              .common_type = d.oldtype};
    case Combiner::indexed_block:
    case Combiner::hindexed_block:
      return {.count = d.indexed_block.count,
              .common_length = d.indexed_block.length,
              .positions = d.indexed_block.displacements,
              .unit = get_displacement_unit(Combiner::indexed_block),
              .common_type = d.oldtype};
    case Combiner::structure:
      return {.count = d.structure.count,
              .lengths = d.structure.lengths,
              .positions = d.structure.displacements,
              .types = d.structure.types};
    case Combiner::subarray:
    case Combiner::darray: return {.count = 1, .common_type = &get_lowered_array()};
    default: return {};
  }
}

const MemberIndex& Datatype::get_member_index() const {
  member_index_flag_.run([&] { member_index_ = std::make_unique<MemberIndex>(description_.structure); });
  return *member_index_;
}

void Datatype::plan_children() const {
  if (lowered_) {
    lowered_->get_plan();
  } else {
    for_each_child(description_, [](const Datatype& child) { child.get_plan(); });
  }
}

[[gnu::always_inline]] inline PlanRef Datatype::compute_plan() const {
  const Description& d = description_;
  if (is_regular(d)) {
    const Blocks blocks = get_regular_blocks(d);
    PlanRef plan = d.oldtype->get_plan();
    repeat_plan(plan, blocks.common_length, d.oldtype->get_extent());
    repeat_plan(plan, blocks.count, blocks.unit);
    return plan;
  }
  if (is_one_of<Combiner::dup, Combiner::resized>(d.combiner)) return d.oldtype->get_plan();
  if (is_array(d) && !lowered_) return plan_array(d);
  if (is_leaf()) return {0, size(), nullptr};
  return plan_blocks(get_blocks(), layout_);
}

void Datatype::make_plan() const {
  // The planner's stack frames are large, so it may recurse only through shallow types.
  constexpr int max_planner_depth = 8;
  if (depth_ > max_planner_depth && size() > 0) plan_children();
  if (size() > 0) plan_ = compute_plan();
  dense_ = plan_.is_run() && (size() == get_extent() || size() == 0);
  planned_ = true;
}

void Datatype::make_repeated_plan() const {
  if (size() == 0) return;
  repeated_plan_ = get_plan();
  repeat_plan(repeated_plan_, max_count / size(), get_extent());
}

const Datatype& Datatype::get_device_variant(PlanRef (*convert_plan)(const PlanRef&)) const {
  if (!device_variant_) {
    // A copy and not a dup, since a reference to this type would form a cycle.
    Description description = description_;
    Arrays arrays = copy_arrays(description);
    const Ref<Datatype> variant = new Datatype(description, depth_, std::move(arrays));
    variant->layout_ = layout_;
    variant->memory_kind_ = MemoryKind::device;
    variant->plan_ = convert_plan(get_plan());
    PlanRef repeated_plan = convert_plan(get_repeated_plan());
    variant->repeated_plan_flag_.run([&] { variant->repeated_plan_ = std::move(repeated_plan); });
    variant->planned_ = true;
    device_variant_ = variant;
  }
  return *device_variant_;
}

}  // namespace weft
