// Traversal of the type signature: the predefined types that a packed stream consists of.
//
// The stream is any number of copies of a type. Its elements are never split, and a pair is two of them.
// Seeking is logarithmic in the member counts of the structs that enclose the offset.
#pragma once

#include <optional>

#include "base/function_ref.hpp"
#include "datatype/datatype.hpp"

namespace weft {

// A position between two elements, as three measures of the prefix before it.
struct ElementBoundary {
  Count bytes = 0;
  Count elements = 0;
  Count external32_bytes = 0;

  // Adds `count` times `distance`. Throws if `bytes` overflows.
  void advance(const ElementBoundary& distance, Count count = 1);
};

inline ElementBoundary get_end_boundary(const Datatype& type) {
  const Layout& layout = type.get_layout();
  return {layout.size, layout.elements, layout.external32_size};
}

// The last boundary whose `measure` is at most `limit`. For example, the whole elements among 100 bytes are
// find_last_boundary(type, &ElementBoundary::bytes, 100).elements.
ElementBoundary find_last_boundary(const Datatype& type, Count ElementBoundary::*measure, Count limit);

// The predefined type of all the elements, if they have the same one.
std::optional<PredefinedType> get_uniform_type(const Datatype& type);

// Calls visit(basic_type, count) for sequences of equal elements, in order, from the boundary at packed byte
// `begin` to the one at `end`.
void visit_elements(const Datatype& type, Count begin, Count end,
                    FunctionRef<void(PredefinedType, Count)> visit);

}  // namespace weft
