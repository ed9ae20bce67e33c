#include "fortran/kind_check.hpp"

#include <cstdio>

namespace weft::fortran {
namespace {

using Type = Descriptor::Type;

// A complex value counts as two real values.
struct DefaultKind {
  MPI_Datatype datatype;
  const char* name;
  Type type;
  int size;
};

const DefaultKind default_kinds[] = {
    {MPI_INTEGER, "MPI_INTEGER", Type::integer, 4},
    {MPI_2INTEGER, "MPI_2INTEGER", Type::integer, 4},
    {MPI_LOGICAL, "MPI_LOGICAL", Type::logical, 4},
    {MPI_REAL, "MPI_REAL", Type::real, 4},
    {MPI_2REAL, "MPI_2REAL", Type::real, 4},
    {MPI_COMPLEX, "MPI_COMPLEX", Type::real, 4},
    {MPI_DOUBLE_PRECISION, "MPI_DOUBLE_PRECISION", Type::real, 8},
    {MPI_2DOUBLE_PRECISION, "MPI_2DOUBLE_PRECISION", Type::real, 8},
    {MPI_DOUBLE_COMPLEX, "MPI_DOUBLE_COMPLEX", Type::real, 8},
};

}  // namespace

int check_kind(const char* call, HandleKind kind, int scope, const char* name, const Descriptor& buffer,
               MPI_Count count, MPI_Datatype type) {
  if (count <= 0 || buffer.type > Type::complex) return MPI_SUCCESS;
  const bool is_complex = buffer.type == Type::complex;
  const std::ptrdiff_t size = buffer.declared_size / (is_complex ? 2 : 1);
  const auto* expected =
      std::ranges::find(default_kinds, MPIR_Fortran_get_element_type(type), &DefaultKind::datatype);
  if (expected == std::end(default_kinds) || expected->type != (is_complex ? Type::real : buffer.type) ||
      expected->size == size)
    return MPI_SUCCESS;
  char message[MPI_MAX_ERROR_STRING];
  std::snprintf(message, sizeof message,
                "%s has %td-byte values, but %s has %d-byte values even with options such as "
                "-fdefault-real-8: use a datatype with an explicit size, such as MPI_REAL8 or MPI_INTEGER8",
                name, size, expected->name, expected->size);
  return MPIR_Fortran_reject_datatype(call, kind, scope, message);
}

}  // namespace weft::fortran
