// The standard's type maps as plain lists, helpers for the constructors, and random types.
#pragma once

#include <optional>
#include <random>
#include <set>
#include <vector>

#include "datatype/datatype.hpp"

namespace weft::model {

struct Entry {
  PredefinedType basic_type;  // never a marker or a pair
  Count displacement;

  Count size() const { return get_type_info(basic_type).size; }
  bool operator==(const Entry&) const = default;
};

struct TypeMap {
  std::vector<Entry> entries;
  std::set<Count> lb_markers, ub_markers;
  std::optional<Count> padded_end = {};  // the last upper bound of a part

  Count size() const;
  Count lb() const;
  Count ub() const;
  Count get_extent() const { return ub() - lb(); }
  Count true_lb() const;
  Count true_ub() const;

  // Adds `copies` of `old`, one extent apart.
  void append(const TypeMap& old, Count displacement, Count copies = 1);
  TypeMap repeated(Count count) const;

  // Where each byte of the packed stream lies in memory.
  std::vector<Count> byte_offsets() const;
};

// Follows the standard's definitions, and reads nothing of the type but its description.
TypeMap type_map(const Datatype& type);

using Counts = std::vector<Count>;

TypeRef named(PredefinedType basic_type);
TypeRef dup(const TypeRef& old);
TypeRef contiguous(Count count, const TypeRef& old);
TypeRef vector(Count count, Count length, Count stride, const TypeRef& old);
TypeRef hvector(Count count, Count length, Count stride, const TypeRef& old);
TypeRef indexed(const Counts& lengths, const Counts& displacements, const TypeRef& old);
TypeRef hindexed(const Counts& lengths, const Counts& displacements, const TypeRef& old);
TypeRef indexed_block(Count length, const Counts& displacements, const TypeRef& old);
TypeRef hindexed_block(Count length, const Counts& displacements, const TypeRef& old);
TypeRef structure(const Counts& lengths, const Counts& displacements, const std::vector<TypeRef>& types);
TypeRef subarray(const Counts& sizes, const Counts& subsizes, const Counts& starts, Order order,
                 const TypeRef& old);
TypeRef darray(Count rank, const Counts& sizes, const std::vector<Distribution>& distributions,
               const Counts& blocks, const Counts& process_grid, Order order, const TypeRef& old);
TypeRef resized(Count lb, Count extent, const TypeRef& old);

using Random = std::mt19937_64;

// Both ends are included.
inline Count random_between(Random& random, Count min_value, Count max_value) {
  return min_value + static_cast<Count>(random() % static_cast<std::uint64_t>(max_value - min_value + 1));
}

struct Limits {
  int depth = 4;
  Count entries = 2000;
  Count span = 1 << 20;  // no bound, true bound or extent is further from zero
};

// Any combiner, with markers, empty blocks, and negative strides and extents. It may be empty, and its
// entries may overlap, in which case it is fit only for sending.
TypeRef random_type(Random& random, const Limits& limits = {});

}  // namespace weft::model
