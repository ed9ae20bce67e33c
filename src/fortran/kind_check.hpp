// The run-time check for programs that are compiled with promoted kinds, as by -fdefault-real-8.
#pragma once

#include "fortran/buffer_hooks.hpp"
#include "fortran/descriptor.hpp"

namespace weft::fortran {

// Raises an error if `type` consists of a datatype for a default kind, such as MPI_REAL, and the elements of
// `buffer` have the same Fortran type but another size. Returns the error code.
int check_kind(const char* call, HandleKind kind, int scope, const char* name, const Descriptor& buffer,
               MPI_Count count, MPI_Datatype type);

}  // namespace weft::fortran
