// The trampolines for generalized requests and data representations.
#include <algorithm>
#include <memory>

#include "fortran/adapters.hpp"

namespace weft::fortran {

// The names of the null conversion function. A program may give each name an address of its own.
#pragma GCC visibility push(default)
extern "C" {
[[gnu::weak]] AnyProcedure null_conversion __asm__("mpi_conversion_fn_null_");
[[gnu::weak]] AnyProcedure null_large_conversion __asm__("mpi_conversion_fn_null_c_");
[[gnu::weak]] AnyProcedure null_f08_conversion __asm__("__mpi_f08_callbacks_MOD_mpi_conversion_fn_null");
[[gnu::weak]] AnyProcedure null_large_f08_conversion __asm__(
    "__mpi_f08_callbacks_MOD_mpi_conversion_fn_null_c");
}
#pragma GCC visibility pop

namespace {

// Calls a subroutine whose last argument is ierror.
template <class... Arguments>
int call_fortran(AnyProcedure* procedure, Arguments*... arguments) {
  int code = MPI_SUCCESS;
  reinterpret_cast<void (*)(Arguments * ..., int*)>(procedure)(arguments..., &code);
  return code;
}

// Lives until its request is freed.
struct GeneralizedRequestState {
  AnyProcedure *query, *free, *cancel;
  ExtraState extra_state;
};

int query_generalized(void* state, MPI_Status* status) {
  auto& request = *static_cast<GeneralizedRequestState*>(state);
  return call_fortran(request.query, request.extra_state.get(), status);
}
int free_generalized(void* state) {
  const std::unique_ptr<GeneralizedRequestState> request(static_cast<GeneralizedRequestState*>(state));
  return call_fortran(request->free, request->extra_state.get());
}
int cancel_generalized(void* state, int complete) {
  auto& request = *static_cast<GeneralizedRequestState*>(state);
  return call_fortran(request.cancel, request.extra_state.get(), &complete);
}

// Never freed, because a data representation cannot be unregistered.
struct Datarep {
  AnyProcedure *read, *write, *extent;
  ExtraState extra_state;
};

template <AnyProcedure* Datarep::*direction, class Length>
int convert(void* userbuf, MPI_Datatype datatype, Length count, void* filebuf, MPI_Offset position,
            void* state) {
  auto& datarep = *static_cast<Datarep*>(state);
  int number = to_number(datatype);
  return call_fortran(datarep.*direction, userbuf, &number, &count, filebuf, &position,
                      datarep.extra_state.get());
}
int get_file_extent(MPI_Datatype datatype, MPI_Aint* extent, void* state) {
  auto& datarep = *static_cast<Datarep*>(state);
  int number = to_number(datatype);
  return call_fortran(datarep.extent, &number, extent, datarep.extra_state.get());
}

template <class Conversion>
Conversion* select_conversion(AnyProcedure* procedure, Conversion* conversion) {
  AnyProcedure* const nulls[] = {null_conversion, null_large_conversion, null_f08_conversion,
                                 null_large_f08_conversion};
  return std::ranges::count(nulls, procedure) > 0 ? nullptr : conversion;
}

// Transfers ownership of the state to the library if the call succeeds.
template <class State, class Call>
int call_with_state(State value, Call call) {
  auto* state = new State(value);
  const int code = call(state);
  if (code != MPI_SUCCESS) delete state;
  return code;
}

}  // namespace

int start_generalized(decltype(MPI_Grequest_start)* call, AnyProcedure* query, AnyProcedure* free,
                      AnyProcedure* cancel, ExtraState extra_state, MPI_Request* request) {
  return call_with_state(GeneralizedRequestState{query, free, cancel, extra_state}, [&](void* state) {
    return call(query_generalized, free_generalized, cancel_generalized, state, request);
  });
}

template <class Conversion>
int register_datarep(RegisterCall<Conversion>* call, const char* name, AnyProcedure* read,
                     AnyProcedure* write, AnyProcedure* extent, ExtraState extra_state) {
  return call_with_state(Datarep{read, write, extent, extra_state}, [&](void* state) {
    return call(name, select_conversion<Conversion>(read, convert<&Datarep::read>),
                select_conversion<Conversion>(write, convert<&Datarep::write>), get_file_extent, state);
  });
}
template int register_datarep(RegisterCall<MPI_Datarep_conversion_function>*, const char*, AnyProcedure*,
                              AnyProcedure*, AnyProcedure*, ExtraState);
template int register_datarep(RegisterCall<MPI_Datarep_conversion_function_c>*, const char*, AnyProcedure*,
                              AnyProcedure*, AnyProcedure*, ExtraState);

}  // namespace weft::fortran
