#include "datatype/predefined_type.hpp"

#include <iterator>

namespace weft {
namespace {

static_assert(sizeof(long) == 8 && sizeof(wchar_t) == 4, "Weft needs an LP64 system");

using enum TypeFamily;
using enum NumberFormat;

constexpr Count long_double_size = sizeof(long double);

constexpr PredefinedTypeInfo make_scalar(const char* name, TypeFamily family, NumberFormat number, Count size,
                                         Count external = 0) {
  return {name, family, number, size, size, external != 0 ? external : size};
}
constexpr PredefinedTypeInfo make_complex(const char* name, NumberFormat number, Count part_size) {
  return {name, complex, number, 2 * part_size, part_size, 2 * part_size};
}
constexpr PredefinedTypeInfo make_pair(const char* name, PredefinedType value, PredefinedType index) {
  return {.name = name, .family = pair, .value = value, .index = index};
}

// In the order of PredefinedType.
constexpr PredefinedTypeInfo table[] = {
    {"MPI_LB", marker},
    {"MPI_UB", marker},
    make_scalar("MPI_BYTE", byte, u8, 1),
    make_scalar("MPI_PACKED", packed, u8, 1),
    make_scalar("MPI_CHAR", text, i8, 1),
    make_scalar("MPI_WCHAR", text, u32, 4, 2),
    make_scalar("MPI_SIGNED_CHAR", c_integer, i8, 1),
    make_scalar("MPI_UNSIGNED_CHAR", c_integer, u8, 1),
    make_scalar("MPI_SHORT", c_integer, i16, 2),
    make_scalar("MPI_UNSIGNED_SHORT", c_integer, u16, 2),
    make_scalar("MPI_INT", c_integer, i32, 4),
    make_scalar("MPI_UNSIGNED", c_integer, u32, 4),
    make_scalar("MPI_LONG", c_integer, i64, 8, 4),
    make_scalar("MPI_UNSIGNED_LONG", c_integer, u64, 8, 4),
    make_scalar("MPI_LONG_LONG_INT", c_integer, i64, 8),
    make_scalar("MPI_UNSIGNED_LONG_LONG", c_integer, u64, 8),
    make_scalar("MPI_FLOAT", floating, f32, 4),
    make_scalar("MPI_DOUBLE", floating, f64, 8),
    make_scalar("MPI_LONG_DOUBLE", floating, long_double, long_double_size),
    make_scalar("MPI_INT8_T", c_integer, i8, 1),
    make_scalar("MPI_INT16_T", c_integer, i16, 2),
    make_scalar("MPI_INT32_T", c_integer, i32, 4),
    make_scalar("MPI_INT64_T", c_integer, i64, 8),
    make_scalar("MPI_UINT8_T", c_integer, u8, 1),
    make_scalar("MPI_UINT16_T", c_integer, u16, 2),
    make_scalar("MPI_UINT32_T", c_integer, u32, 4),
    make_scalar("MPI_UINT64_T", c_integer, u64, 8),
    make_scalar("MPI_C_BOOL", logical, u8, 1),
    make_complex("MPI_C_COMPLEX", f32, 4),
    make_complex("MPI_C_DOUBLE_COMPLEX", f64, 8),
    make_complex("MPI_C_LONG_DOUBLE_COMPLEX", long_double, long_double_size),
    make_scalar("MPI_AINT", multi_language, i64, 8),
    make_scalar("MPI_OFFSET", multi_language, i64, 8),
    make_scalar("MPI_COUNT", multi_language, i64, 8),
    make_scalar("MPI_CXX_BOOL", logical, u8, 1),
    make_complex("MPI_CXX_FLOAT_COMPLEX", f32, 4),
    make_complex("MPI_CXX_DOUBLE_COMPLEX", f64, 8),
    make_complex("MPI_CXX_LONG_DOUBLE_COMPLEX", long_double, long_double_size),
    make_scalar("MPI_CHARACTER", text, i8, 1),
    make_scalar("MPI_LOGICAL", logical, i32, 4),
    make_scalar("MPI_INTEGER", fortran_integer, i32, 4),
    make_scalar("MPI_REAL", floating, f32, 4),
    make_scalar("MPI_DOUBLE_PRECISION", floating, f64, 8),
    make_complex("MPI_COMPLEX", f32, 4),
    make_complex("MPI_DOUBLE_COMPLEX", f64, 8),
    make_scalar("MPI_INTEGER1", fortran_integer, i8, 1),
    make_scalar("MPI_INTEGER2", fortran_integer, i16, 2),
    make_scalar("MPI_INTEGER4", fortran_integer, i32, 4),
    make_scalar("MPI_INTEGER8", fortran_integer, i64, 8),
    make_scalar("MPI_INTEGER16", fortran_integer, i128, 16),
    make_scalar("MPI_REAL2", floating, f16, 2),
    make_scalar("MPI_REAL4", floating, f32, 4),
    make_scalar("MPI_REAL8", floating, f64, 8),
    make_scalar("MPI_REAL16", floating, f128, 16),
    make_complex("MPI_COMPLEX4", f16, 2),
    make_complex("MPI_COMPLEX8", f32, 4),
    make_complex("MPI_COMPLEX16", f64, 8),
    make_complex("MPI_COMPLEX32", f128, 16),
    make_scalar("MPI_LOGICAL1", logical, i8, 1),
    make_scalar("MPI_LOGICAL2", logical, i16, 2),
    make_scalar("MPI_LOGICAL4", logical, i32, 4),
    make_scalar("MPI_LOGICAL8", logical, i64, 8),
    make_scalar("MPI_LOGICAL16", logical, i128, 16),
    make_pair("MPI_FLOAT_INT", PredefinedType::float_, PredefinedType::int_),
    make_pair("MPI_DOUBLE_INT", PredefinedType::double_, PredefinedType::int_),
    make_pair("MPI_LONG_INT", PredefinedType::long_, PredefinedType::int_),
    make_pair("MPI_2INT", PredefinedType::int_, PredefinedType::int_),
    make_pair("MPI_SHORT_INT", PredefinedType::short_, PredefinedType::int_),
    make_pair("MPI_LONG_DOUBLE_INT", PredefinedType::long_double, PredefinedType::int_),
    make_pair("MPI_2REAL", PredefinedType::real, PredefinedType::real),
    make_pair("MPI_2DOUBLE_PRECISION", PredefinedType::double_precision, PredefinedType::double_precision),
    make_pair("MPI_2INTEGER", PredefinedType::integer, PredefinedType::integer),
    make_scalar("MPIX_C_FLOAT16", floating, f16, 2),
    make_pair("MPI_2COMPLEX", PredefinedType::complex, PredefinedType::complex),
    make_pair("MPI_2DOUBLE_COMPLEX", PredefinedType::double_complex, PredefinedType::double_complex),
    make_scalar("MPIX_BFLOAT16", floating, bf16, 2),
    make_complex("MPIX_C_SHORT_FLOAT_COMPLEX", f16, 2),
    make_complex("MPIX_CXX_SHORT_FLOAT_COMPLEX", f16, 2),
};
static_assert(std::size(table) == predefined_type_count);

}  // namespace

const PredefinedTypeInfo& get_type_info(PredefinedType basic_type) {
  return table[static_cast<int>(basic_type)];
}

}  // namespace weft
