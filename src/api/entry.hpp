// The common prologue and error path of every entry point.
#pragma once

#include "api/arguments.hpp"
#include "api/call_lock.hpp"
#include "api/errors.hpp"

namespace weft::api {

enum class Requires { initialization, nothing };

// Whether the world model or a session is in use.
inline std::atomic<bool> initialized = false;

[[noreturn, gnu::cold]] void fail_uninitialized();

// Where a call returns a handle. It is reset only after a failure, since it may also be one of the inputs.
template <class T>
struct OutputHandle {
  void reset() const {
    if (abi::behaviour.failure_nulls_outputs && pointer != nullptr) *pointer = HandleTraits<T>::null();
  }

  Handle<T>* pointer;
};

// Runs the body of a call that holds its lock.
template <Requires requirement, class Body, class... Output>
[[gnu::always_inline]] inline int run_call(const char* call, ScopeHandle scope, Body body,
                                           OutputHandle<Output>... outputs) {
  try {
    if (requirement == Requires::initialization && !initialized) [[unlikely]]
      fail_uninitialized();
    body();
    return MPI_SUCCESS;
  } catch (...) {
    (outputs.reset(), ...);
    return raise_current(call, scope);
  }
}

template <Requires requirement, class Lock = PrimaryLock, class Body>
[[gnu::always_inline]] inline int enter(const char* call, ScopeHandle scope, Body body) {
  const Lock lock(call);
  return run_call<requirement>(call, scope, body);
}

// Runs a user's callback, which returns an error code, without the lock.
template <class Callback>
void call_user(const Callback& callback) {
  int code = MPI_SUCCESS;
  {
    const ProgressContext::Unlocked unlocked(get_progress());
    code = callback();
  }
  if (code != MPI_SUCCESS) throw ErrorCode{code};
}

}  // namespace weft::api
