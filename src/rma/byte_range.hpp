// The bounds of the target buffer of an operation.
#pragma once

#include <algorithm>

#include "datatype/datatype.hpp"

namespace weft::rma {

// From the lowest byte to the end of the highest of `count` elements at `offset`. It cannot overflow.
struct ByteRange {
  __extension__ using Offset = __int128;

  ByteRange(Offset offset, Count count, const Datatype& type) {
    const Offset last_element = Offset{count - 1} * type.get_extent();
    begin = offset + type.get_layout().true_lb + std::min<Offset>(last_element, 0);
    end = offset + type.get_layout().true_ub + std::max<Offset>(last_element, 0);
  }

  bool is_within(Count size) const { return begin >= 0 && end <= size; }

  Offset begin, end;
};

}  // namespace weft::rma
