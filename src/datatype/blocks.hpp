// The common form of all derived types, from which layouts, plans and signatures are computed.
#pragma once

#include "base/count.hpp"

namespace weft {

class Datatype;

// `count` blocks in type-map order. Each property is an array with an entry for each block or, where that
// pointer is null, the same for all. Once a type is built, no displacement can overflow.
struct Blocks {
  Count count = 0;
  const Count* lengths = nullptr;
  Count common_length = 1;
  const Count* positions = nullptr;  // null: block i is at position i
  Count unit = 1;                    // bytes from one position to the next
  const Datatype* const* types = nullptr;
  const Datatype* common_type = nullptr;

  bool is_regular() const { return positions == nullptr; }
  Count get_length(Count block) const { return lengths != nullptr ? lengths[block] : common_length; }
  Count get_position(Count block) const { return positions != nullptr ? positions[block] : block; }
  Count get_displacement(Count block) const { return get_position(block) * unit; }
  const Datatype& get_type(Count block) const { return types != nullptr ? *types[block] : *common_type; }
};

}  // namespace weft
