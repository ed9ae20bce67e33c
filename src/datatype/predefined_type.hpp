// The predefined datatypes.
#pragma once

#include <cstdint>

#include "base/count.hpp"

namespace weft {

// Named without MPI_. The values are stored in serialized types: only append.
enum class PredefinedType : std::uint8_t {
  lb,
  ub,
  byte,
  packed,
  char_,
  wchar,
  signed_char,
  unsigned_char,
  short_,
  unsigned_short,
  int_,
  unsigned_,
  long_,
  unsigned_long,
  long_long,
  unsigned_long_long,
  float_,
  double_,
  long_double,
  int8,
  int16,
  int32,
  int64,
  uint8,
  uint16,
  uint32,
  uint64,
  c_bool,
  c_float_complex,
  c_double_complex,
  c_long_double_complex,
  aint,
  offset,
  count,
  cxx_bool,
  cxx_float_complex,
  cxx_double_complex,
  cxx_long_double_complex,
  character,
  logical,
  integer,
  real,
  double_precision,
  complex,
  double_complex,
  integer1,
  integer2,
  integer4,
  integer8,
  integer16,
  real2,
  real4,
  real8,
  real16,
  complex4,
  complex8,
  complex16,
  complex32,
  logical1,
  logical2,
  logical4,
  logical8,
  logical16,
  float_int,
  double_int,
  long_int,
  two_int,
  short_int,
  long_double_int,
  two_real,
  two_double_precision,
  two_integer,
  c_float16,
  two_complex,
  two_double_complex,
  bfloat16,
  c_short_float_complex,
  cxx_short_float_complex,
};
inline constexpr int predefined_type_count = static_cast<int>(PredefinedType::cxx_short_float_complex) + 1;

// The standard's groups of types, which decide the reductions that are allowed.
enum class TypeFamily : std::uint8_t {
  marker,
  byte,
  packed,
  text,
  c_integer,
  fortran_integer,
  multi_language,
  floating,
  complex,
  logical,
  pair,
};

// The binary format of a value, or of each part of a complex value.
enum class NumberFormat : std::uint8_t {
  none,
  i8,
  i16,
  i32,
  i64,
  i128,
  u8,
  u16,
  u32,
  u64,
  f16,
  f32,
  f64,
  long_double,
  f128,
  bf16,
};

struct PredefinedTypeInfo {
  const char* name;
  TypeFamily family;
  NumberFormat number_format = NumberFormat::none;
  Count size = 0;  // for a pair, see its members
  Count alignment = 1;
  Count external32_size = 0;
  PredefinedType value = PredefinedType::byte, index = PredefinedType::byte;  // the members of a pair
};

const PredefinedTypeInfo& get_type_info(PredefinedType basic_type);

}  // namespace weft
