// The irregular calls of irregular.txt. Each makes its one call of the C function that it is given.
#pragma once

#include <vector>

#include "fortran/arguments.hpp"
#include "fortran/hooks.hpp"

namespace weft::fortran {

template <class Call, class... Arguments>
int call_without_argv(Call* call, Arguments... arguments) {
  return call({}, nullptr, arguments...);
}

template <class Call, class... Arguments>
int widen_displacements(Call* call, int count, int* lengths, int* displacements, Arguments&&... arguments) {
  std::vector<MPI_Aint> wide(displacements, displacements + (count > 0 ? count : 0));
  return call(count, lengths, wide.data(), arguments...);
}

template <class Function>
int create_operation(int (*call)(Function*, int, MPI_Op*), AnyProcedure* function, int commute, MPI_Op* op) {
  const int code = call(reinterpret_cast<Function*>(function), commute, op);
  return code != MPI_SUCCESS ? code : MPIR_Fortran_adopt_operation(*op);
}

template <class Function>
int create_error_handler(int (*call)(Function*, MPI_Errhandler*), AnyProcedure* function,
                         MPI_Errhandler* handler) {
  const int code = call(reinterpret_cast<Function*>(function), handler);
  return code != MPI_SUCCESS ? code : MPIR_Fortran_adopt_error_handler(*handler);
}

template <class Call>
int create_keyval(Call* call, HandleKind kind, AnyProcedure* copy, AnyProcedure* destroy, int* keyval,
                  ExtraState extra_state) {
  const KeyvalCallbacks callbacks{copy, destroy, extra_state};
  const int code = call(nullptr, nullptr, keyval, nullptr);
  return code != MPI_SUCCESS ? code : MPIR_Fortran_adopt_keyval(kind, keyval, &callbacks);
}

template <class Call, class Handle, class Integer>
int set_attribute(Call* call, HandleKind kind, Handle owner, int keyval, Integer value) {
  const int code = call(owner, keyval, reinterpret_cast<void*>(MPI_Aint{value}));
  return code != MPI_SUCCESS
             ? code
             : MPIR_Fortran_adopt_attribute(kind, to_number(owner), keyval, width_of<Integer>);
}

// In MPICH, a predefined keyval is even in Fortran, and one less in C.
inline int convert_keyval(int keyval) {
#ifdef WEFT_ABI_MPICH
  const bool predefined = keyval >> 8 == MPI_TAG_UB >> 8 || keyval >> 8 == MPI_WIN_BASE >> 8;
  if (predefined && keyval % 2 == 0) return keyval - 1;
#endif
  return keyval;
}

template <class Call, class Handle, class Integer>
int get_attribute(Call* call, HandleKind kind, Handle owner, int keyval, Integer* value, int* flag) {
  void* c_value = nullptr;
  int code = call(owner, convert_keyval(keyval), &c_value, flag);
  if (code != MPI_SUCCESS || *flag == 0) return code;
  MPI_Aint wide = 0;
  code = MPIR_Fortran_read_attribute(kind, to_number(owner), convert_keyval(keyval), &wide);
  *value = static_cast<Integer>(wide);
  return code;
}

int start_generalized(decltype(MPI_Grequest_start)* call, AnyProcedure* query, AnyProcedure* free,
                      AnyProcedure* cancel, ExtraState extra_state, MPI_Request* request);

template <class Conversion>
using RegisterCall = int(const char*, Conversion*, Conversion*, MPI_Datarep_extent_function*, void*);
template <class Conversion>
int register_datarep(RegisterCall<Conversion>* call, const char* name, AnyProcedure* read,
                     AnyProcedure* write, AnyProcedure* extent, ExtraState extra_state);

using SpawnCall = int(const char*, char**, int, MPI_Info, int, MPI_Comm, MPI_Comm*, int*);
int spawn(SpawnCall* call, const char* command, Strings argv, int maxprocs, MPI_Info info, int root,
          MPI_Comm comm, MPI_Comm* intercomm, int* errcodes);

using SpawnMultipleCall = int(int, char**, char***, const int*, const MPI_Info*, int, MPI_Comm, MPI_Comm*,
                              int*);
int spawn_multiple(SpawnMultipleCall* call, int count, Strings commands, Strings argvs, const int* maxprocs,
                   const int* infos, int root, MPI_Comm comm, MPI_Comm* intercomm, int* errcodes);

}  // namespace weft::fortran
