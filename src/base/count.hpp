// Sizes, counts and displacements are signed 64-bit integers, checked for overflow where they are computed.
#pragma once

#include <cstddef>
#include <cstdint>
#include <limits>

#include "base/error.hpp"

namespace weft {

using Count = std::int64_t;
using Byte = std::byte;

inline constexpr Count max_count = std::numeric_limits<Count>::max();
inline constexpr Count cache_line_size = 64;

inline Count checked_add(Count a, Count b) {
  Count sum;
  if (__builtin_add_overflow(a, b, &sum)) fail(ErrorClass::count, "{} + {} overflows 64 bits", a, b);
  return sum;
}

inline Count checked_subtract(Count a, Count b) {
  Count difference;
  if (__builtin_sub_overflow(a, b, &difference)) fail(ErrorClass::count, "{} - {} overflows 64 bits", a, b);
  return difference;
}

inline Count checked_multiply(Count a, Count b) {
  Count product;
  if (__builtin_mul_overflow(a, b, &product)) fail(ErrorClass::count, "{} * {} overflows 64 bits", a, b);
  return product;
}

// For sizes that are not negative.
constexpr Count divide_up(Count size, Count unit) { return size / unit + (size % unit != 0 ? 1 : 0); }
constexpr Count round_up(Count size, Count unit) { return (size + unit - 1) / unit * unit; }

// Pointer arithmetic that is also defined for MPI_BOTTOM, the null base of absolute displacements.
inline Byte* add_offset(const void* address, Count bytes) {
  return reinterpret_cast<Byte*>(reinterpret_cast<std::uintptr_t>(address) + bytes);
}

}  // namespace weft
