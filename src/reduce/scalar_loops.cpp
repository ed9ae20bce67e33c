// The numbers that no vector unit has, and pairs. The rules are those of the vector loops.
#include <cfloat>
#include <cstring>

#include "reduce/loops.hpp"
#include "reduce/numbers.hpp"

namespace weft {
namespace {

using enum Operator;
using Loop = ReduceKernel::Loop;

template <class T>
T load(const Byte* from) {
  T value;
  std::memcpy(&value, from, sizeof value);
  return value;
}

// An x87 number's padding is cleared, so that equal results have equal bytes.
template <class T>
void store(Byte* to, T value) {
  constexpr size_t used = std::is_same_v<T, long double> && LDBL_MANT_DIG == 64 ? 10 : sizeof value;
  std::memcpy(to, &value, used);
  std::memset(to + used, 0, sizeof value - used);
}

template <class T>
bool is_nan(T value) {
  if constexpr (is_integer<T>) {
    return false;
  } else {
    return __builtin_isunordered(+value, +value);  // the + converts a BFloat16 to float
  }
}

// Whether `value` is strictly greater (or less) than `other`. A NaN takes precedence over every number.
template <bool is_maximum, class T>
bool is_better(T value, T other) {
  if (is_nan(value) || is_nan(other)) return !is_nan(other);
  return is_maximum ? value > other : value < other;
}

template <Operator operator_kind, class T>
T apply(T left, T right) {
  if constexpr (operator_kind == max || operator_kind == min) {
    if constexpr (!is_integer<T>) {
      if (left == 0 && right == 0)
        return (__builtin_signbit(static_cast<double>(left)) != 0) == (operator_kind == max) ? right : left;
    }
    return is_better<operator_kind == max>(right, left) ? right : left;
  } else if constexpr (!is_integer<T>) {
    if (is_nan(left)) right = 0;
    return operator_kind == sum ? left + right : left * right;
  } else {
    const Unsigned128 a = left, b = right;
    switch (operator_kind) {
      case sum: return a + b;
      case prod: return a * b;
      case land: return a != 0 && b != 0;
      case lor: return a != 0 || b != 0;
      case lxor: return (a != 0) != (b != 0);
      case band: return a & b;
      case bor: return a | b;
      default: return a ^ b;
    }
  }
}

template <Operator operator_kind, class T>
void reduce_elements(const ReduceKernel&, Byte* result, const Byte* left, const Byte* right, Count size) {
  for (Count at = 0; at < size; at += sizeof(T))
    store(result + at, apply<operator_kind>(load<T>(left + at), load<T>(right + at)));
}

template <class T>
void complex_product(const ReduceKernel&, Byte* result, const Byte* left, const Byte* right, Count size) {
  for (Count at = 0; at < size; at += 2 * sizeof(T)) {
    const T a = load<T>(left + at), ai = load<T>(left + at + sizeof(T));
    const T b = load<T>(right + at), bi = load<T>(right + at + sizeof(T));
    store<T>(result + at, apply<prod>(a, b) - apply<prod>(ai, bi));
    store<T>(result + at + sizeof(T), apply<sum>(apply<prod>(a, bi), apply<prod>(ai, b)));
  }
}

template <class T, Operator... operators>
Loop select_loop(Operator operator_kind) {
  Loop found = nullptr;
  ((found = operator_kind == operators ? reduce_elements<operators, T> : found), ...);
  return found;
}

template <class T>
Loop find_floating_loop(Operator operator_kind, bool complex) {
  return complex && operator_kind == prod ? complex_product<T>
                                          : select_loop<T, sum, prod, max, min>(operator_kind);
}

bool is_lower(NumberFormat number, const Byte* index, const Byte* other) {
  return dispatch_number_format(number,
                                [&]<class T>(T) { return is_better<false>(load<T>(index), load<T>(other)); });
}

// Of equal values, the one with the lower index wins. Nearly all indices are ints.
template <bool is_maximum, class T, bool int_index>
void reduce_locations(const ReduceKernel& kernel, Byte* result, const Byte* left, const Byte* right,
                      Count size) {
  const Count pair_size = int_index ? sizeof(T) + sizeof(int) : kernel.element_size;
  for (Count at = 0; at < size; at += pair_size) {
    const T a = load<T>(left + at), b = load<T>(right + at);
    bool selects_right = is_better<is_maximum>(b, a);
    if (!selects_right && !is_better<is_maximum>(a, b)) {
      const Byte *i = left + at + sizeof(T), *j = right + at + sizeof(T);
      selects_right = int_index ? load<int>(j) < load<int>(i) : is_lower(kernel.index, j, i);
    }
    std::memmove(result + at, (selects_right ? right : left) + at, pair_size);
  }
}

}  // namespace

Loop find_scalar_loop(Operator operator_kind, NumberFormat number, bool complex) {
  return dispatch_number_format(number, [&]<class T>(T) -> Loop {
    if constexpr (std::is_same_v<T, Int128>) {
      return select_loop<T, sum, prod, max, min, land, lor, lxor, band, bor, bxor>(operator_kind);
    } else if constexpr (is_integer<T> || std::is_same_v<T, float> || std::is_same_v<T, double>) {
      return nullptr;
    } else {
      return find_floating_loop<T>(operator_kind, complex);
    }
  });
}

Loop find_location_loop(Operator operator_kind, NumberFormat value, NumberFormat index) {
  return dispatch_number_format(value, [&]<class T>(T) -> Loop {
    if (index == NumberFormat::i32)
      return operator_kind == maxloc ? reduce_locations<true, T, true> : reduce_locations<false, T, true>;
    return operator_kind == maxloc ? reduce_locations<true, T, false> : reduce_locations<false, T, false>;
  });
}

}  // namespace weft
