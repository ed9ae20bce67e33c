// The device kernel of the predefined operations. Its results have the same bits as those of src/reduce.
#pragma once

#include <cstring>
#include <limits>
#include <type_traits>

#include "device/kernel.hpp"
#include "reduce/operator.hpp"

namespace weft::device {

inline constexpr int elements_per_thread = 4;

struct ElementFormat {
  enum class Number : std::uint8_t { signed_integer, unsigned_integer, floating };
  enum class Shape : std::uint8_t {
    scalar,
    complex,
    pair,  // a number and an int, with no padding and no alignment
  };

  Number number;
  Shape shape;
  std::uint8_t number_size;
};

// result[i] = left[i] OP right[i]. `result` is one of the operands, or overlaps neither.
struct ReduceArguments {
  char* result;
  const char *left, *right;
  std::int64_t element_count;
  ElementFormat format;
  Operator operator_kind;
};

template <class T>
WEFT_DEVICE_FUNCTION T load_unaligned(const void* source) {
  T value;
  memcpy(&value, source, sizeof value);
  return value;
}

template <class T>
using FloatBits = std::conditional_t<sizeof(T) == 4, std::int32_t, std::int64_t>;

template <class T>
WEFT_DEVICE_FUNCTION bool is_nan(T value) {
  return value != value;  // NOLINT(misc-redundant-expression)
}

// A GPU returns one canonical NaN. The host returns its first NaN operand, made quiet, or else a default NaN
// whose sign depends on the architecture.
template <class T>
WEFT_DEVICE_FUNCTION T propagate_nan(T result, T left, T right) {
  if (!is_nan(result)) return result;
  using Bits = FloatBits<T>;
  constexpr Bits quiet_bit = Bits{1} << (std::numeric_limits<T>::digits - 2);
#ifdef __x86_64__
  constexpr Bits default_nan = -quiet_bit;
#else
  constexpr Bits default_nan = -quiet_bit ^ Bits { 1 } << (8 * sizeof(T) - 1);
#endif
  const T operand = is_nan(left) ? left : right;
  const Bits bits = is_nan(operand) ? load_unaligned<Bits>(&operand) | quiet_bit : default_nan;
  return load_unaligned<T>(&bits);
}

// Whether `value` is strictly greater (or less) than `other`. A NaN takes precedence over every number.
template <class T>
WEFT_DEVICE_FUNCTION bool is_better(bool is_maximum, T value, T other) {
  if (is_nan(value) || is_nan(other)) return !is_nan(other);
  return is_maximum ? value > other : value < other;
}

template <class T>
WEFT_DEVICE_FUNCTION T combine_numbers(Operator operator_kind, T left, T right) {
  if (operator_kind == Operator::max || operator_kind == Operator::min) {
    const bool is_maximum = operator_kind == Operator::max;
    if constexpr (std::is_floating_point_v<T>) {
      if (left == 0 && right == 0)
        return (load_unaligned<FloatBits<T>>(&left) < 0) == is_maximum ? right : left;
    }
    return is_better(is_maximum, right, left) ? right : left;
  }
  if constexpr (std::is_floating_point_v<T>) {
    return propagate_nan(operator_kind == Operator::sum ? left + right : left * right, left, right);
  } else {
    using Unsigned = std::conditional_t<sizeof(T) == 8, std::uint64_t, std::uint32_t>;
    const Unsigned a = static_cast<std::make_unsigned_t<T>>(left),
                   b = static_cast<std::make_unsigned_t<T>>(right);
    switch (operator_kind) {
      case Operator::sum: return static_cast<T>(a + b);
      case Operator::prod: return static_cast<T>(a * b);
      case Operator::land: return a != 0 && b != 0;
      case Operator::lor: return a != 0 || b != 0;
      case Operator::lxor: return (a != 0) != (b != 0);
      case Operator::band: return static_cast<T>(a & b);
      case Operator::bor: return static_cast<T>(a | b);
      default: return static_cast<T>(a ^ b);
    }
  }
}

// Each product is rounded, so this must be compiled without contraction.
template <class T>
WEFT_DEVICE_FUNCTION void multiply_complex(T* result, const T* left, const T* right) {
  const auto multiply = [](T a, T b) { return combine_numbers(Operator::prod, a, b); };
  const T reals = multiply(left[0], right[0]), imaginaries = multiply(left[1], right[1]);
  const T imaginary =
      combine_numbers(Operator::sum, multiply(left[0], right[1]), multiply(left[1], right[0]));
  result[0] = propagate_nan(reals - imaginaries, reals, imaginaries);
  result[1] = imaginary;
}

// Of equal values, the one with the lower index wins.
template <class T>
WEFT_DEVICE_FUNCTION void combine_pairs(bool is_maximum, char* result, const char* left, const char* right) {
  const T a = load_unaligned<T>(left), b = load_unaligned<T>(right);
  const int i = load_unaligned<int>(left + sizeof(T)), j = load_unaligned<int>(right + sizeof(T));
  const bool selects_right = is_better(is_maximum, b, a) || (!is_better(is_maximum, a, b) && j < i);
  const T value = selects_right ? b : a;
  const int index = selects_right ? j : i;
  memcpy(result, &value, sizeof value);
  memcpy(result + sizeof value, &index, sizeof index);
}

template <class T>
WEFT_DEVICE_FUNCTION void reduce_elements(const ReduceArguments& arguments, std::int64_t first) {
  const auto get_index = [&](int i) { return first + std::int64_t{i} * threads_per_block; };
  const auto has_element = [&](int i) {
    return i < elements_per_thread && get_index(i) < arguments.element_count;
  };
  T* result = reinterpret_cast<T*>(arguments.result);
  const T *left = reinterpret_cast<const T*>(arguments.left),
          *right = reinterpret_cast<const T*>(arguments.right);
  if (arguments.format.shape == ElementFormat::Shape::scalar) {
    // All loads precede the stores, which may alias them, so that they are in flight together.
    T a[elements_per_thread] = {}, b[elements_per_thread] = {};
    for (int i = 0; i < elements_per_thread; ++i) {
      if (has_element(i)) a[i] = left[get_index(i)], b[i] = right[get_index(i)];
    }
    for (int i = 0; i < elements_per_thread; ++i) {
      if (has_element(i)) result[get_index(i)] = combine_numbers(arguments.operator_kind, a[i], b[i]);
    }
    return;
  }
  for (int i = 0; has_element(i); ++i) {
    if (arguments.format.shape == ElementFormat::Shape::pair) {
      const std::int64_t offset = get_index(i) * std::int64_t{sizeof(T) + sizeof(int)};
      combine_pairs<T>(arguments.operator_kind == Operator::maxloc, arguments.result + offset,
                       arguments.left + offset, arguments.right + offset);
    } else if constexpr (std::is_floating_point_v<T>) {
      multiply_complex(result + 2 * get_index(i), left + 2 * get_index(i), right + 2 * get_index(i));
    }
  }
}

template <class Signed>
WEFT_DEVICE_FUNCTION void reduce_integers(const ReduceArguments& arguments, std::int64_t first) {
  arguments.format.number == ElementFormat::Number::signed_integer
      ? reduce_elements<Signed>(arguments, first)
      : reduce_elements<std::make_unsigned_t<Signed>>(arguments, first);
}

WEFT_DEVICE_FUNCTION void run_thread(const ReduceArguments& arguments, std::int64_t block, int thread) {
  const std::int64_t first = block * threads_per_block * elements_per_thread + thread;
  const int size = arguments.format.number_size;
  if (arguments.format.number == ElementFormat::Number::floating)
    return size == 4 ? reduce_elements<float>(arguments, first) : reduce_elements<double>(arguments, first);
  switch (size) {
    case 1: return reduce_integers<std::int8_t>(arguments, first);
    case 2: return reduce_integers<std::int16_t>(arguments, first);
    case 4: return reduce_integers<std::int32_t>(arguments, first);
    default: return reduce_integers<std::int64_t>(arguments, first);
  }
}

}  // namespace weft::device
