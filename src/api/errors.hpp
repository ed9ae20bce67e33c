// Converts exceptions to error codes, and calls error handlers.
#pragma once

#include "api/callback_handle.hpp"
#include "api/error_codes.hpp"
#include "api/handles.hpp"

namespace weft::api {

// The handle whose handler gets a call's errors. If it is not valid, the default for its kind does.
struct ScopeHandle {
  Kind kind = Kind::comm;
  Id id = 0;
};

template <class Handle>
Id load_id(const Handle* pointer) {
  return pointer != nullptr ? abi::to_id(*pointer) : 0;
}

// Thrown for an error that has its code already: one that a user's callback returned, or one from
// create_error_code that belongs to another object than the call's own, such as a request's communicator.
struct ErrorCode {
  int code;
  Ref<ErrorScope> scope = nullptr;
  int cause = code;  // what the handler gets: for MPI_ERR_IN_STATUS, the code of the request that failed
};

class ErrorHandler final : public Object {
 public:
  enum class Action { abort_job, return_code, call_user, throw_exception };
  using AnyFunction = void (*)();

  explicit ErrorHandler(Action what) : action(what) {}
  ErrorHandler(Kind scope_kind, AnyFunction callback)
      : action(Action::call_user), kind(scope_kind), function(callback) {}

  // Returns this handler. Throws if it was created for another kind of object.
  ErrorHandler& check_kind(Kind scope_kind) {
    if (action == Action::call_user && kind != scope_kind) {
      fail(ErrorClass::errhandler, "errhandler is for a {}, not for a {}", get_kind_name(kind),
           get_kind_name(scope_kind));
    }
    return *this;
  }

  // `scope_id` is the handle to pass to the user's function, or 0 for the null handle. Returns the code that
  // the function leaves in its argument.
  int invoke(Id scope_id, int code) const;

  const Action action;
  const Kind kind = Kind::comm;
  const AnyFunction function = nullptr;
  Language language = Language::c;
  AnyFunction cxx_callback = nullptr;  // see abi/cxx_bindings/hooks.hpp
};

// The current handler. A null scope of kind file stands for MPI_FILE_NULL, and any other for no object.
ErrorHandler& get_error_handler(Kind kind, const ErrorScope* scope);
inline NoDestructor<Ref<ErrorHandler>> null_file_handler;

// Call this in a catch block. Runs the handler, and returns the code that the call must return.
// An exception that is not Weft's, such as one from a user's handler, propagates.
[[gnu::cold]] int raise_current(const char* call, ScopeHandle scope);

// The object whose handler gets the errors of `scope`, which is null for no object.
const ErrorScope* find_handling_scope(Kind kind, const ErrorScope* scope);

// Runs that handler for a code, and returns the code that the call must return.
int raise(Kind kind, const ErrorScope* scope, int code);

// Thrown to return a code whose error handler has already been called.
struct RaisedError {
  int code;
};

}  // namespace weft::api
