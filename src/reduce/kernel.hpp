// The predefined operations, as loops over packed elements.
#pragma once

#include "datatype/predefined_type.hpp"
#include "reduce/operator.hpp"

namespace weft {

inline constexpr int predefined_operator_count = static_cast<int>(Operator::user);

const char* get_operator_name(Operator operator_kind);

struct ReduceKernel {
  using Loop = void (*)(const ReduceKernel& kernel, Byte* result, const Byte* left, const Byte* right,
                        Count size);

  // result[i] = left[i] OP right[i] over `size` bytes of whole elements. They are packed, so a pair has no
  // padding, and need no alignment. `result` is one of the operands, or overlaps neither.
  void operator()(Byte* result, const Byte* left, const Byte* right, Count size) const {
    loop(*this, result, left, right, size);
  }
  explicit operator bool() const { return loop != nullptr; }

  Loop loop = nullptr;
  std::int32_t element_size = 0;
  NumberFormat index = NumberFormat::none;  // of a pair
};

// Both are empty if the operation is not defined on the type.
ReduceKernel find_reduce_kernel(Operator operator_kind, PredefinedType basic_type);
ReduceKernel find_reduce_kernel(Operator operator_kind, PredefinedType value, PredefinedType index);

}  // namespace weft
