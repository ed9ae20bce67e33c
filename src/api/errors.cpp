#include "api/errors.hpp"

#include <cstdlib>
#include <new>
#include <stdexcept>

#include "abi/cxx_bindings/hooks.hpp"
#include "api/call_lock.hpp"
#include "message/progress_context.hpp"

namespace weft::api {
namespace {

void (*cxx_exception_handler)(int code);

template <class T>
int call_handler(const ErrorHandler& handler, Id id, int code) {
  CallbackHandle handle(id != 0 ? abi::to_handle<Handle<T>>(id) : HandleTraits<T>::null());
  const ProgressContext::Unlocked unlocked(get_progress());
  reinterpret_cast<void (*)(Handle<T>*, int*, ...)>(handler.function)(handle.get_address(handler.language),
                                                                      &code, handler.cxx_callback);
  return code;
}

const ErrorScope* find_scope(ScopeHandle scope) {
  const Object* found = nullptr;
  switch (scope.kind) {
    case Kind::win: found = Registry<Kind::win>::find(scope.id); break;
    case Kind::file: found = Registry<Kind::file>::find(scope.id); break;
    case Kind::session: found = Registry<Kind::session>::find(scope.id); break;
    default: found = Registry<Kind::comm>::find(scope.id);
  }
  return static_cast<const ErrorScope*>(found);
}

bool has_handler(const ErrorScope* scope) { return scope != nullptr && scope->error_handler; }

// The standard names MPI_COMM_SELF, and before 4.0 it named MPI_COMM_WORLD. A program that sets a handler on
// only one of them gets that handler.
const ErrorScope* get_default_scope() {
  const ErrorScope* self = find_scope({Kind::comm, abi::to_id(MPI_COMM_SELF)});
  const ErrorScope* world = find_scope({Kind::comm, abi::to_id(MPI_COMM_WORLD)});
  if (abi::behaviour.prefers_world_handler && has_handler(world)) return world;
  return has_handler(self) ? self : world;
}

// What `mpiexec -initial-errhandler` chose. It applies before MPI is initialized, and so before settings are
// read.
MPI_Errhandler get_initial_handler() {
  const char* value = std::getenv("WEFT_INITIAL_ERRHANDLER");
  const std::string_view name = value != nullptr ? value : "";
  if (name == "mpi_errors_return") return MPI_ERRORS_RETURN;
  return name == "mpi_errors_abort" ? MPI_ERRORS_ABORT : MPI_ERRORS_ARE_FATAL;
}

}  // namespace

template <>
void bind_predefined<Kind::errhandler>(Id id) {
  using enum ErrorHandler::Action;
  const std::pair<MPI_Errhandler, ErrorHandler::Action> table[] = {
      {MPI_ERRORS_ARE_FATAL, abort_job},
      {MPI_ERRORS_ABORT, abort_job},
      {MPI_ERRORS_RETURN, return_code},
#ifndef WEFT_ABI_STANDARD
      {MPIR_ERRORS_THROW_EXCEPTIONS, throw_exception},
#endif
  };
  for (const auto& [handle, action] : table) {
    if (abi::to_id(handle) == id) bind(handle, *make<ErrorHandler>(action));
  }
}

int ErrorHandler::invoke(Id scope_id, int code) const {
  if (action == Action::return_code) return code;
  if (action == Action::throw_exception) {
    const ProgressContext::Unlocked unlocked(get_progress());
    if (cxx_exception_handler != nullptr) cxx_exception_handler(code);
    return code;
  }
  if (action == Action::abort_job) {
    const std::string prefix =
        get_progress().is_running() ? format_text("rank {}: ", get_progress().get_job().get_rank()) : "";
    abort_job(get_exit_status(code), format_text("Weft: {}{}", prefix, get_error_message(code)));
  }
  const Ref<const ErrorHandler> keep_alive = this;
  switch (kind) {
    case Kind::win: return call_handler<Window>(*this, scope_id, code);
    case Kind::file: return call_handler<File>(*this, scope_id, code);
    case Kind::session: return call_handler<Session>(*this, scope_id, code);
    default: return call_handler<Communicator>(*this, scope_id, code);
  }
}

ErrorHandler& get_error_handler(Kind kind, const ErrorScope* scope) {
  if (has_handler(scope)) return *scope->error_handler;
  if (kind == Kind::file && null_file_handler.value) return *null_file_handler.value;
  if (kind == Kind::comm) return *find_object<ErrorHandler>(get_initial_handler());
  return *find_object<ErrorHandler>(kind == Kind::file ? MPI_ERRORS_RETURN : MPI_ERRORS_ARE_FATAL);
}

const ErrorScope* find_handling_scope(Kind kind, const ErrorScope* scope) {
  if (scope == nullptr) return kind != Kind::file ? get_default_scope() : nullptr;
  if (!abi::behaviour.unset_handler_follows_default || has_handler(scope)) return scope;
  const ErrorScope* default_scope = get_default_scope();
  return has_handler(default_scope) ? default_scope : scope;
}

int raise(Kind kind, const ErrorScope* scope, int code) {
  scope = find_handling_scope(kind, scope);
  if (scope != nullptr) kind = static_cast<Kind>(scope->scope_kind);
  const int changed_code = get_error_handler(kind, scope).invoke(scope != nullptr ? scope->handle : 0, code);
  return abi::behaviour.handler_can_change_code ? changed_code : code;
}

int raise_current(const char* call, ScopeHandle handle) {
  require_primary_lock();
  get_progress().secondaries.acquire_all();  // the error may belong to any communicator
  get_progress().call_name = call;
  Ref<const ErrorScope> scope = find_scope(handle);
  int code = MPI_SUCCESS;
  std::optional<int> cause;
  try {
    throw;
  } catch (const ErrorCode& error) {
    code = error.code;
    cause = error.cause;
    if (error.scope) scope = error.scope.get();
  } catch (const RaisedError& error) {
    return error.code;
  } catch (const std::exception&) {
    code = create_error_code(get_current_error());
  }
  const int result = raise(handle.kind, scope.get(), cause.value_or(code));
  return result == cause ? code : result;
}

}  // namespace weft::api

#ifndef WEFT_ABI_STANDARD
void weft::cxx::MPIR_Cxx_set_errhandler_callback(MPI_Errhandler errhandler, Callback callback) {
  const api::PrimaryLock lock("the creation of a C++ error handler");
  if (auto* handler = api::find_object<api::ErrorHandler>(errhandler)) handler->cxx_callback = callback;
}

void weft::cxx::MPIR_Cxx_set_exception_handler(void (*handler)(int)) { api::cxx_exception_handler = handler; }
#endif
