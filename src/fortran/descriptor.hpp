// The array descriptor that gfortran passes for an argument of assumed rank.
//
// The C descriptors of bind(C) would be portable, and would need no temporary for a component of an array.
// But gfortran computes their strides from `span`, which it leaves uninitialized in an allocatable array that
// was assigned the result of an intrinsic such as matmul. With this descriptor, the library sees `span`
// itself.
#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <span>

namespace weft::fortran {

struct Descriptor {
  static constexpr int max_rank = 15;

  enum class Type : signed char { integer = 1, logical, real, complex, derived, unlimited_polymorphic = 10 };

  struct Dimension {
    std::ptrdiff_t step, lower_bound, upper_bound;

    std::ptrdiff_t get_extent() const { return upper_bound - lower_bound + 1; }
    std::ptrdiff_t get_stride() const { return step != 0 ? step : 1; }  // in multiples of the span
  };

  std::span<const Dimension> get_dimensions() const { return {dimensions, static_cast<std::size_t>(rank)}; }

  // 0 for an array of assumed size, too.
  std::ptrdiff_t get_element_count() const {
    std::ptrdiff_t count = 1;
    for (const Dimension& dimension : get_dimensions())
      count *= std::max<std::ptrdiff_t>(dimension.get_extent(), 0);
    return count;
  }

  // Whether `declared_size` may differ from the element size or from the distance between elements.
  bool has_distinct_span() const { return span > declared_size || type == Type::unlimited_polymorphic; }

  // The fast path: the most common contiguous buffers, recognized without a loop.
  bool is_scalar_or_vector() const {
    return rank == 0 || (rank == 1 && dimensions[0].step == 1 && !has_distinct_span());
  }

  // True for compiler-generated temporaries, and for few variables. The last upper bound of an array of
  // assumed size is -1.
  bool has_zero_lower_bounds() const {
    return rank > 0 && dimensions[0].lower_bound == 0 && dimensions[rank - 1].lower_bound == 0 &&
           dimensions[rank - 1].upper_bound >= 0;
  }

  // Whether it may be a copy that the compiler frees when the call returns.
  bool is_temporary() const { return has_zero_lower_bounds() && get_element_count() > 0; }

  void* base;
  std::ptrdiff_t offset, declared_size;
  int version;
  signed char rank;
  Type type;
  short attribute;
  std::ptrdiff_t span;
  Dimension dimensions[max_rank];  // only `rank` of them exist
};

}  // namespace weft::fortran
