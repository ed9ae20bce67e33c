// MPI-2's C++ classes, with the layouts and names that another MPI's header gives them; see methods.txt. Each
// holds a virtual table pointer and a C handle.
#pragma once

#include "mpi.h"

#pragma GCC visibility push(default)
namespace MPI {

#include "cxx_names.inc"

template <class Object, class Value = void*>
using CopyFunction = int(const Object&, int keyval, void* extra_state, Value in, void* out, bool& flag);
template <class Object>
using DeleteFunction = int(Object&, int keyval, void* value, void* extra_state);
template <class Object>
using ErrorFunction = void(Object&, int* errorcode, ...);
using UserFunction = void(const void* in, void* inout, int length, const Datatype&);
using QueryFunction = int(void* extra_state, Status&);
using FreeFunction = int(void* extra_state);
using CancelFunction = int(void* extra_state, bool complete);

#include "cxx_classes.inc"

#ifdef WEFT_ABI_MPICH
void MPIR_Call_world_errhand(int errorcode);
#endif

}  // namespace MPI
#pragma GCC visibility pop

namespace weft::cxx {

// MPICH's methods pass the code of a failed C call to the error handler again, which is when an exception is
// thrown. Open MPI's ignore the code, and the exception is thrown from within the C call.
inline void check([[maybe_unused]] int code) {
#ifdef WEFT_ABI_MPICH
  if (code != MPI_SUCCESS) MPI::MPIR_Call_world_errhand(code);
#endif
}

template <class Object>
void check([[maybe_unused]] const Object& object, [[maybe_unused]] int code) {
#ifdef WEFT_ABI_MPICH
  if constexpr (requires { object.Call_errhandler(code); }) {
    if (code != MPI_SUCCESS) object.Call_errhandler(code);
  } else {
    check(code);
  }
#endif
}

}  // namespace weft::cxx
