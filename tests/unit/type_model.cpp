#include "type_model.hpp"

#include <algorithm>
#include <optional>

namespace weft::model {
namespace {

Count get_count(const Counts& values) { return static_cast<Count>(values.size()); }

void update_min(std::optional<Count>& min_value, Count value) {
  min_value = std::min(min_value.value_or(value), value);
}
void update_max(std::optional<Count>& max_value, Count value) {
  max_value = std::max(max_value.value_or(value), value);
}

TypeMap pair_map(PredefinedType value, PredefinedType index) {
  return {{{value, 0}, {index, round_up(get_type_info(value).size, get_type_info(index).alignment)}}, {}, {}};
}

TypeMap basic_map(PredefinedType basic_type) {
  if (basic_type == PredefinedType::lb) return {{}, {0}, {}};
  if (basic_type == PredefinedType::ub) return {{}, {}, {0}};
  if (get_type_info(basic_type).family == TypeFamily::pair)
    return pair_map(get_type_info(basic_type).value, get_type_info(basic_type).index);
  return {{{basic_type, 0}}, {}, {}};
}

PredefinedType fortran_kind(const Description& d) {
  using enum PredefinedType;
  const auto [precision, range] = d.fortran;
  if (d.combiner == Combiner::f90_integer) {
    return range <= 2    ? integer1
           : range <= 4  ? integer2
           : range <= 9  ? integer4
           : range <= 18 ? integer8
                         : integer16;
  }
  const bool is_real = d.combiner == Combiner::f90_real;
  if (precision <= 6 && range <= 37) return is_real ? real4 : complex8;
  if (precision <= 15 && range <= 307) return is_real ? real8 : complex16;
  if (precision <= 18) return is_real ? long_double : c_long_double_complex;
  return is_real ? real16 : complex32;
}

// The elements of an array for which holds(dimension, index) is true in every dimension.
template <class Array, class Holds>
TypeMap array_map(const Array& array, const TypeMap& old, Holds holds) {
  Count elements = 1;
  for (Count i = 0; i < array.dimension_count; ++i) elements *= array.sizes[i];
  const Count extent = old.get_extent();
  TypeMap map;
  for (Count element = 0; element < elements; ++element) {
    bool held = true;
    for (Count n = 0, rest = element; n < array.dimension_count; ++n) {
      const Count i = array.order == Order::c ? array.dimension_count - 1 - n : n;
      held = held && holds(i, rest % array.sizes[i]);
      rest /= array.sizes[i];
    }
    if (held) map.append(old, element * extent);
  }
  map.lb_markers = {0};
  map.ub_markers = {elements * extent};
  return map;
}

bool owns(const Description::Darray& array, Count dimension, Count index) {
  Count coordinate = array.rank;
  for (Count i = array.dimension_count - 1; i > dimension; --i) coordinate /= array.process_grid[i];
  const Count process_count = array.process_grid[dimension];
  const auto distribution = static_cast<Distribution>(array.distributions[dimension]);
  Count block = array.block_sizes[dimension];
  if (distribution == Distribution::none) block = array.sizes[dimension];
  if (block == default_block_size) {
    block = distribution == Distribution::cyclic ? 1 : divide_up(array.sizes[dimension], process_count);
  }
  return index / block % process_count == coordinate % process_count;
}

TypeRef make_indexed(Combiner combiner, const Counts& lengths, const Counts& displacements,
                     const TypeRef& old) {
  return Datatype::create({.combiner = combiner,
                           .oldtype = old.get(),
                           .indexed = {get_count(lengths), lengths.data(), displacements.data()}});
}

TypeRef make_indexed(Combiner combiner, Count length, const Counts& displacements, const TypeRef& old) {
  return Datatype::create({.combiner = combiner,
                           .oldtype = old.get(),
                           .indexed_block = {get_count(displacements), length, displacements.data()}});
}

}  // namespace

Count TypeMap::size() const {
  Count bytes = 0;
  for (const Entry& entry : entries) bytes += entry.size();
  return bytes;
}

Count TypeMap::true_lb() const {
  std::optional<Count> min_value;
  for (const Entry& entry : entries) update_min(min_value, entry.displacement);
  return min_value.value_or(0);
}

Count TypeMap::true_ub() const {
  std::optional<Count> max_value;
  for (const Entry& entry : entries) update_max(max_value, entry.displacement + entry.size());
  return max_value.value_or(0);
}

Count TypeMap::lb() const {
  if (!lb_markers.empty()) return *lb_markers.begin();
  std::optional<Count> min_value;
  if (!ub_markers.empty()) min_value = *ub_markers.begin();
  if (!entries.empty()) update_min(min_value, true_lb());
  return min_value.value_or(0);
}

Count TypeMap::ub() const {
  if (!ub_markers.empty()) return *ub_markers.rbegin();
  std::optional<Count> max_value;
  if (!lb_markers.empty()) max_value = *lb_markers.rbegin();
  if (!entries.empty()) update_max(max_value, true_ub());
  if (padded_end) update_max(max_value, *padded_end);
  Count alignment = 1;
  for (const Entry& entry : entries)
    alignment = std::max(alignment, get_type_info(entry.basic_type).alignment);
  const Count lower = lb();
  return lower + round_up(max_value.value_or(0) - lower, alignment);
}

void TypeMap::append(const TypeMap& old, Count displacement, Count copies) {
  const Count extent = copies > 1 ? old.get_extent() : 0;
  const Count ub = copies > 0 ? old.ub() : 0;
  for (Count copy = 0; copy < copies; ++copy, displacement += extent) {
    if (!old.entries.empty() && old.ub_markers.empty()) update_max(padded_end, displacement + ub);
    for (const Entry& entry : old.entries)
      entries.push_back({entry.basic_type, entry.displacement + displacement});
    for (const Count mark : old.lb_markers) lb_markers.insert(mark + displacement);
    for (const Count mark : old.ub_markers) ub_markers.insert(mark + displacement);
  }
}

TypeMap TypeMap::repeated(Count count) const {
  TypeMap map;
  map.append(*this, 0, count);
  return map;
}

std::vector<Count> TypeMap::byte_offsets() const {
  std::vector<Count> offsets;
  for (const Entry& entry : entries) {
    for (Count byte = 0, size = entry.size(); byte < size; ++byte)
      offsets.push_back(entry.displacement + byte);
  }
  return offsets;
}

TypeMap type_map(const Datatype& type) {
  using enum Combiner;
  const Description& d = type.get_description();
  const TypeMap old = d.oldtype != nullptr ? type_map(*d.oldtype) : TypeMap{};
  const bool in_elements = d.combiner == vector || d.combiner == indexed || d.combiner == indexed_block;
  const Count unit = in_elements ? old.get_extent() : 1;
  TypeMap map;
  switch (d.combiner) {
    case named: return basic_map(d.named);
    case dup: return old;
    case contiguous: return old.repeated(d.contiguous.count);
    case vector:
    case hvector:
      for (Count i = 0; i < d.vector.count; ++i) map.append(old, i * d.vector.stride * unit, d.vector.length);
      break;
    case indexed:
    case hindexed:
      for (Count i = 0; i < d.indexed.count; ++i) {
        map.append(old, d.indexed.displacements[i] * unit, d.indexed.lengths[i]);
      }
      break;
    case indexed_block:
    case hindexed_block:
      for (Count i = 0; i < d.indexed_block.count; ++i) {
        map.append(old, d.indexed_block.displacements[i] * unit, d.indexed_block.length);
      }
      break;
    case structure:
      for (Count i = 0; i < d.structure.count; ++i) {
        map.append(type_map(*d.structure.types[i]), d.structure.displacements[i], d.structure.lengths[i]);
      }
      break;
    case subarray:
      return array_map(d.subarray, old, [&](Count i, Count index) {
        return index >= d.subarray.starts[i] && index < d.subarray.starts[i] + d.subarray.subsizes[i];
      });
    case darray:
      return array_map(d.darray, old, [&](Count i, Count index) { return owns(d.darray, i, index); });
    case resized: return {old.entries, {d.resized.lb}, {d.resized.lb + d.resized.extent}};
    case f90_integer:
    case f90_real:
    case f90_complex: return basic_map(fortran_kind(d));
    case value_index:
      return pair_map(d.value_index.value->get_description().named,
                      d.value_index.index->get_description().named);
  }
  return map;
}

TypeRef named(PredefinedType basic_type) { return &Datatype::get_predefined(basic_type); }

TypeRef dup(const TypeRef& old) {
  return Datatype::create({.combiner = Combiner::dup, .oldtype = old.get(), .contiguous = {}});
}

TypeRef contiguous(Count count, const TypeRef& old) {
  return Datatype::create({.combiner = Combiner::contiguous, .oldtype = old.get(), .contiguous = {count}});
}

TypeRef vector(Count count, Count length, Count stride, const TypeRef& old) {
  return Datatype::create(
      {.combiner = Combiner::vector, .oldtype = old.get(), .vector = {count, length, stride}});
}

TypeRef hvector(Count count, Count length, Count stride, const TypeRef& old) {
  return Datatype::create(
      {.combiner = Combiner::hvector, .oldtype = old.get(), .vector = {count, length, stride}});
}

TypeRef indexed(const Counts& lengths, const Counts& displacements, const TypeRef& old) {
  return make_indexed(Combiner::indexed, lengths, displacements, old);
}

TypeRef hindexed(const Counts& lengths, const Counts& displacements, const TypeRef& old) {
  return make_indexed(Combiner::hindexed, lengths, displacements, old);
}

TypeRef indexed_block(Count length, const Counts& displacements, const TypeRef& old) {
  return make_indexed(Combiner::indexed_block, length, displacements, old);
}

TypeRef hindexed_block(Count length, const Counts& displacements, const TypeRef& old) {
  return make_indexed(Combiner::hindexed_block, length, displacements, old);
}

TypeRef structure(const Counts& lengths, const Counts& displacements, const std::vector<TypeRef>& types) {
  std::vector<const Datatype*> members;
  for (const TypeRef& type : types) members.push_back(type.get());
  return Datatype::create(
      {.combiner = Combiner::structure,
       .structure = {get_count(lengths), lengths.data(), displacements.data(), members.data()}});
}

TypeRef subarray(const Counts& sizes, const Counts& subsizes, const Counts& starts, Order order,
                 const TypeRef& old) {
  return Datatype::create(
      {.combiner = Combiner::subarray,
       .oldtype = old.get(),
       .subarray = {get_count(sizes), sizes.data(), subsizes.data(), starts.data(), order}});
}

TypeRef darray(Count rank, const Counts& sizes, const std::vector<Distribution>& distributions,
               const Counts& blocks, const Counts& process_grid, Order order, const TypeRef& old) {
  Counts codes;
  for (const Distribution distribution : distributions) codes.push_back(static_cast<Count>(distribution));
  Count process_count = 1;
  for (const Count along : process_grid) process_count *= along;
  return Datatype::create({.combiner = Combiner::darray,
                           .oldtype = old.get(),
                           .darray = {process_count, rank, get_count(sizes), sizes.data(), codes.data(),
                                      blocks.data(), process_grid.data(), order}});
}

TypeRef resized(Count lb, Count extent, const TypeRef& old) {
  return Datatype::create({.combiner = Combiner::resized, .oldtype = old.get(), .resized = {lb, extent}});
}

}  // namespace weft::model
