#include "datatype/member_index.hpp"

#include <algorithm>

namespace weft {

MemberIndex::MemberIndex(const Description::Structure& members) {
  ElementBoundary boundary;
  for (Count i = 0; i < members.count; ++i) {
    const Count size = members.lengths[i] * members.types[i]->size();
    if (size == 0) continue;
    const Datatype& repeated_type = find_repeated_type(*members.types[i]);
    if (entries_.empty() || entries_.back().repeated_type != &repeated_type)
      entries_.push_back({boundary, &repeated_type, 0});
    entries_.back().count += size / repeated_type.size();
    boundary.advance(get_end_boundary(*members.types[i]), members.lengths[i]);
  }
}

MemberIndex::Iterator MemberIndex::find_entry(Count ElementBoundary::*measure, Count limit) const {
  return std::partition_point(begin() + 1, end(),
                              [&](const Entry& entry) { return entry.begin.*measure <= limit; }) -
         1;
}

// Displacements do not affect the signature, so every combiner but a struct only repeats its child.
const Datatype& find_repeated_type(const Datatype& type) {
  if (const std::optional<PredefinedType> basic_type = get_uniform_type(type))
    return Datatype::get_predefined(*basic_type);
  const Datatype* part = &type;
  while (part->get_description().combiner != Combiner::structure) part = part->get_blocks().common_type;
  const MemberIndex& index = part->get_member_index();
  return index.size() == 1 ? *index.begin()->repeated_type : *part;
}

}  // namespace weft
