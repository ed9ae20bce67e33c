#pragma once

#include "datatype/datatype.hpp"

namespace weft {

// If not, lower_type returns null.
inline bool may_need_lowering(const Description& description) {
  using enum Combiner;
  return is_one_of<named, subarray, darray, f90_integer, f90_real, f90_complex, value_index>(
      description.combiner);
}

// Expresses an array, pair or Fortran type in the combiners that Blocks covers. Null for any other type.
// The lowered form of an array has its data, but not its bounds.
TypeRef lower_type(const Description& description);

}  // namespace weft
