#include "api/entry.hpp"
#include "api/freed_handle.hpp"
#include "comm/communicator.hpp"

namespace weft::api {
namespace {

// Like get_object, for a class T that is only declared here.
template <class T>
ErrorScope& get_scope(Handle<T> handle, const char* name) {
  const Object* found = RegistryOf<T>::find(abi::to_id(handle));
  if (found == nullptr)
    fail_handle(HandleTraits<T>::kind, name, abi::to_id(handle), handle == HandleTraits<T>::null());
  return const_cast<ErrorScope&>(static_cast<const ErrorScope&>(*found));
}

Kind get_kind(const ErrorScope& scope) { return static_cast<Kind>(scope.scope_kind); }

template <class Function>
void create_handler(Kind kind, Function* function, HandleSlot<ErrorHandler> errhandler) {
  require_non_null(function, "the handler's function");
  errhandler.set(make<ErrorHandler>(kind, reinterpret_cast<ErrorHandler::AnyFunction>(function)));
}

void set_handler(ErrorScope& scope, ErrorHandler& errhandler) {
  scope.error_handler = &errhandler.check_kind(get_kind(scope));
}
void get_handler(ErrorScope& scope, HandleSlot<ErrorHandler> errhandler) {
  errhandler.set(&get_error_handler(get_kind(scope), &scope));
}
void call_handler(ErrorScope& scope, int errorcode) {
  get_error_handler(get_kind(scope), &scope).invoke(scope.handle, errorcode);
}

void Errhandler_free(HandleSlot<ErrorHandler> errhandler) {
  LingeringHandles<ErrorHandler>::free(errhandler, "MPI_Errhandler_free");
}

void Comm_create_errhandler(MPI_Comm_errhandler_function* function, HandleSlot<ErrorHandler> errhandler) {
  create_handler(Kind::comm, function, errhandler);
}

void Win_create_errhandler(MPI_Win_errhandler_function* function, HandleSlot<ErrorHandler> errhandler) {
  create_handler(Kind::win, function, errhandler);
}
void Win_set_errhandler(MPI_Win win, ErrorHandler& errhandler) {
  set_handler(get_scope<Window>(win, "win"), errhandler);
}
void Win_get_errhandler(MPI_Win win, HandleSlot<ErrorHandler> errhandler) {
  get_handler(get_scope<Window>(win, "win"), errhandler);
}
void Win_call_errhandler(MPI_Win win, int errorcode) {
  call_handler(get_scope<Window>(win, "win"), errorcode);
}

void File_create_errhandler(MPI_File_errhandler_function* function, HandleSlot<ErrorHandler> errhandler) {
  create_handler(Kind::file, function, errhandler);
}
void File_set_errhandler(MPI_File file, ErrorHandler& errhandler) {
  if (file != MPI_FILE_NULL) return set_handler(get_scope<File>(file, "file"), errhandler);
  null_file_handler.value = &errhandler.check_kind(Kind::file);
}
void File_get_errhandler(MPI_File file, HandleSlot<ErrorHandler> errhandler) {
  errhandler.set(
      &get_error_handler(Kind::file, file != MPI_FILE_NULL ? &get_scope<File>(file, "file") : nullptr));
}
void File_call_errhandler(MPI_File fh, int errorcode) {
  raise(Kind::file, fh != MPI_FILE_NULL ? &get_scope<File>(fh, "fh") : nullptr, errorcode);
}

void Session_create_errhandler(MPI_Session_errhandler_function* function,
                               HandleSlot<ErrorHandler> errhandler) {
  create_handler(Kind::session, function, errhandler);
}
void Session_set_errhandler(MPI_Session session, ErrorHandler& errhandler) {
  set_handler(get_scope<Session>(session, "session"), errhandler);
}
void Session_get_errhandler(MPI_Session session, HandleSlot<ErrorHandler> errhandler) {
  get_handler(get_scope<Session>(session, "session"), errhandler);
}
void Session_call_errhandler(MPI_Session session, int errorcode) {
  call_handler(get_scope<Session>(session, "session"), errorcode);
}

}  // namespace
}  // namespace weft::api

#include "entries/error_handlers.inc"
