#include "abi/cxx_bindings/callbacks.hpp"

#include <cstdarg>
#include <memory>

namespace weft::cxx {
namespace {

template <class Object>
void call_error_function(Handle<Object>* handle, int* errorcode, ...) {
  std::va_list arguments;
  va_start(arguments, errorcode);
  auto* function = reinterpret_cast<MPI::ErrorFunction<Object>*>(va_arg(arguments, Callback));
  va_end(arguments);
  visit_object<Object>(*handle, [&](Object& object) { function(object, errorcode); });
}

// `create` is MPI_Comm_create_errhandler or its like, and reports a null `function`.
template <class Object, class Create>
MPI::Errhandler create_errhandler(Create create, MPI::ErrorFunction<Object>* function) {
  MPI_Errhandler errhandler = MPI_ERRHANDLER_NULL;
  check(create(function != nullptr ? call_error_function<Object> : nullptr, &errhandler));
  MPIR_Cxx_set_errhandler_callback(errhandler, reinterpret_cast<Callback>(function));
  return MPI::Errhandler(errhandler);
}

}  // namespace

int RequestCallbacks::query_request(void* record, MPI_Status* status) {
  const auto& self = *static_cast<const RequestCallbacks*>(record);
  MPI::Status object(*status);
  const int code = self.query(self.extra_state, object);
  *status = object.handle;
  return code;
}

int RequestCallbacks::free_request(void* record) {
  const std::unique_ptr<RequestCallbacks> self(static_cast<RequestCallbacks*>(record));
  return self->free(self->extra_state);
}

int RequestCallbacks::cancel_request(void* record, int complete) {
  const auto& self = *static_cast<const RequestCallbacks*>(record);
  return self.cancel(self.extra_state, complete != 0);
}

void call_user_function(void* in, void* inout, int* length, MPI_Datatype* datatype, Callback callback) {
  reinterpret_cast<MPI::UserFunction*>(callback)(in, inout, *length, MPI::Datatype(*datatype));
}

}  // namespace weft::cxx

namespace MPI {

using namespace weft::cxx;

Errhandler Comm::Create_errhandler(ErrorFunction<Comm>* function) {
  return create_errhandler<Comm>(MPI_Comm_create_errhandler, function);
}

Errhandler File::Create_errhandler(ErrorFunction<File>* function) {
  return create_errhandler<File>(MPI_File_create_errhandler, function);
}

Errhandler Win::Create_errhandler(ErrorFunction<Win>* function) {
  return create_errhandler<Win>(MPI_Win_create_errhandler, function);
}

void Op::Init(UserFunction* function, bool commute) {
  auto* proxy = reinterpret_cast<MPI_User_function*>(reinterpret_cast<Callback>(call_user_function));
  const int code = MPI_Op_create(function != nullptr ? proxy : nullptr, commute, &handle);
  if (code == MPI_SUCCESS) MPIR_Cxx_set_op_callback(handle, reinterpret_cast<Callback>(function));
  check(code);
}

}  // namespace MPI
