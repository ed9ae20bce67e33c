#include "datatype/bounds_policy.hpp"

#include <span>

#include "datatype/datatype.hpp"

namespace weft {
namespace {

bool wraps_one_copy(const Description& d) {
  switch (d.combiner) {
    case Combiner::dup: return true;
    case Combiner::contiguous: return d.contiguous.count == 1;
    case Combiner::vector:
    case Combiner::hvector: return d.vector.count == 1 && d.vector.length == 1;
    default: return false;
  }
}

const Datatype* unwrap(const Datatype* type) {
  while (wraps_one_copy(type->get_description())) type = type->get_description().oldtype;
  return type;
}

bool is_uniform(const Description::Structure& members) {
  const Datatype* previous = nullptr;
  for (const Datatype* member : std::span(members.types, members.count)) {
    if (member == previous || member->is_marker()) continue;
    if (previous != nullptr && unwrap(member) != unwrap(previous)) return false;
    previous = member;
  }
  return true;
}

bool has_data(const Description& d) {
  if (d.combiner != Combiner::structure) return d.oldtype->size() > 0;
  for (Count i = 0; i < d.structure.count; ++i) {
    if (d.structure.lengths[i] > 0 && d.structure.types[i]->size() > 0) return true;
  }
  return false;
}

}  // namespace

BoundsRule BoundsPolicy::select_rule(const Description& d) const {
  const auto select = [&](Rules rules) { return has_data(d) ? rules.with_data : rules.without_data; };
  switch (d.combiner) {
    case Combiner::contiguous: return select(contiguous);
    case Combiner::vector:
    case Combiner::hvector: return select(vector);
    case Combiner::indexed:
    case Combiner::hindexed: return select(indexed);
    case Combiner::indexed_block:
    case Combiner::hindexed_block: return select(indexed_block);
    case Combiner::structure: return select(is_uniform(d.structure) ? uniform_structure : structure);
    default: return BoundsRule::standard;
  }
}

}  // namespace weft
