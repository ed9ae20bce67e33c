// The C++ type of each kind of number.
#pragma once

#include <type_traits>

#include "datatype/predefined_type.hpp"
#include "reduce/bfloat16.hpp"

namespace weft {

__extension__ using Int128 = __int128;
__extension__ using Unsigned128 = unsigned __int128;
#ifdef __SIZEOF_FLOAT128__
using Quad = __float128;
#else
using Quad = long double;
#endif

template <class T>
constexpr bool is_integer = std::is_integral_v<T> || std::is_same_v<T, Int128>;

// Calls visit with a zero of the number's type, if there is one.
template <class Visit>
auto dispatch_number_format(NumberFormat number, Visit visit) -> decltype(visit(0)) {
  switch (number) {
    case NumberFormat::i8: return visit(std::int8_t{});
    case NumberFormat::i16: return visit(std::int16_t{});
    case NumberFormat::i32: return visit(std::int32_t{});
    case NumberFormat::i64: return visit(std::int64_t{});
    case NumberFormat::i128: return visit(Int128{});
    case NumberFormat::u8: return visit(std::uint8_t{});
    case NumberFormat::u16: return visit(std::uint16_t{});
    case NumberFormat::u32: return visit(std::uint32_t{});
    case NumberFormat::u64: return visit(std::uint64_t{});
#ifdef __aarch64__  // GCC 12 has _Float16 there only in C
    case NumberFormat::f16: return visit(__fp16{});
#elif defined(__FLT16_MAX__)
    case NumberFormat::f16: return visit(_Float16{});
#endif
    case NumberFormat::f32: return visit(0.0F);
    case NumberFormat::f64: return visit(0.0);
    case NumberFormat::long_double: return visit(0.0L);
    case NumberFormat::f128: return visit(Quad{});
    case NumberFormat::bf16: return visit(BFloat16{});
    default: return decltype(visit(0))();
  }
}

}  // namespace weft
