// What the MPI-2 C++ libraries need of libmpi beyond the C interface.
#pragma once

#include "mpi_definitions.h"

namespace weft::cxx {

// A user's function, of a type that only its proxy knows. A proxy is the C function that libmpi calls.
using Callback = void (*)();
using OpProxy = void(void* in, void* inout, int* length, MPI_Datatype* datatype, Callback callback);

#pragma GCC visibility push(default)
extern "C" {

// Makes libmpi call the function that `op` was created with as an OpProxy.
void MPIR_Cxx_set_op_callback(MPI_Op op, Callback callback);

// Makes libmpi pass `callback` as the first variadic argument of the function that `errhandler` was created
// with.
void MPIR_Cxx_set_errhandler_callback(MPI_Errhandler errhandler, Callback callback);

// Sets the function that MPI::ERRORS_THROW_EXCEPTIONS calls. It may throw.
void MPIR_Cxx_set_exception_handler(void (*handler)(int errorcode));
}
#pragma GCC visibility pop

}  // namespace weft::cxx
