#include "datatype/walk.hpp"

#include <algorithm>

#include "datatype/member_index.hpp"

namespace weft {
namespace {

// Like visit_elements(), for a result of find_repeated_type() and a range that is not empty.
void visit_repeated_type(const Datatype& type, Count begin, Count end,
                         FunctionRef<void(PredefinedType, Count)> visit) {
  if (type.is_leaf()) return visit(type.get_description().named, (end - begin) / type.size());
  const MemberIndex& index = type.get_member_index();
  Count offset = begin % type.size();
  auto entry = index.find_entry(&ElementBoundary::bytes, offset);
  offset -= entry->begin.bytes;
  for (Count remaining = end - begin; remaining > 0; offset = 0) {
    const Datatype& member = *entry->repeated_type;
    const Count size = std::min(entry->size() - offset, remaining);
    if (size == entry->size() && member.is_leaf()) {
      visit(member.get_description().named, entry->count);
    } else {
      visit_repeated_type(member, offset, offset + size, visit);
    }
    remaining -= size;
    if (++entry == index.end()) entry = index.begin();
  }
}

}  // namespace

void ElementBoundary::advance(const ElementBoundary& distance, Count count) {
  bytes = checked_add(bytes, checked_multiply(count, distance.bytes));
  elements += count * distance.elements;
  external32_bytes += count * distance.external32_bytes;
}

std::optional<PredefinedType> get_uniform_type(const Datatype& type) {
  if (type.get_layout().has_mixed_types) return std::nullopt;
  const PredefinedTypeInfo& type_info = get_type_info(type.get_layout().basic_type);
  if (type_info.family != TypeFamily::pair) return type.get_layout().basic_type;
  return type_info.value == type_info.index ? std::optional(type_info.value) : std::nullopt;
}

ElementBoundary find_last_boundary(const Datatype& type, Count ElementBoundary::*measure, Count limit) {
  ElementBoundary boundary;
  if (type.size() == 0) return boundary;
  for (const Datatype* part = &find_repeated_type(type);;) {
    const ElementBoundary part_end = get_end_boundary(*part);
    boundary.advance(part_end, (limit - boundary.*measure) / part_end.*measure);
    if (part->is_leaf() || boundary.*measure == limit) return boundary;
    const auto entry = part->get_member_index().find_entry(measure, limit - boundary.*measure);
    boundary.advance(entry->begin);
    part = entry->repeated_type;
  }
}

void visit_elements(const Datatype& type, Count begin, Count end,
                    FunctionRef<void(PredefinedType, Count)> visit) {
  if (begin < end) visit_repeated_type(find_repeated_type(type), begin, end, visit);
}

}  // namespace weft
