// A collective algorithm is a coroutine that returns a Schedule: it starts transfers, and awaits each round.
#pragma once

#include <coroutine>
#include <exception>
#include <utility>

#include "base/pool.hpp"

namespace weft {

// Runs from its call until it first has to wait. Await it to use one algorithm as a step of another.
// Its parameters must be values, or references to objects that outlive the collective.
class [[nodiscard]] Schedule {
 public:
  struct promise_type : Pooled {
    struct ResumeCaller : std::suspend_always {
      std::coroutine_handle<> await_suspend(std::coroutine_handle<promise_type> finished) const noexcept {
        return finished.promise().caller;
      }
    };

    Schedule get_return_object() { return Schedule(Handle::from_promise(*this)); }
    std::suspend_never initial_suspend() const { return {}; }
    ResumeCaller final_suspend() const noexcept { return {}; }
    void return_void() const {}
    void unhandled_exception() { error = std::current_exception(); }

    std::coroutine_handle<> caller = std::noop_coroutine();
    std::exception_ptr error;
  };

  // A schedule that is already done.
  Schedule() = default;
  Schedule(Schedule&& other) noexcept : handle_(std::exchange(other.handle_, nullptr)) {}
  Schedule& operator=(Schedule other) noexcept {
    std::swap(handle_, other.handle_);
    return *this;
  }
  ~Schedule() {
    if (handle_) handle_.destroy();
  }

  bool is_done() const { return !handle_ || handle_.done(); }
  void rethrow_error() const {
    if (handle_ && handle_.promise().error) std::rethrow_exception(handle_.promise().error);
  }

  bool await_ready() const { return is_done(); }
  void await_suspend(std::coroutine_handle<> caller) const { handle_.promise().caller = caller; }
  void await_resume() const { rethrow_error(); }

 private:
  using Handle = std::coroutine_handle<promise_type>;
  explicit Schedule(Handle handle) : handle_(handle) {}

  Handle handle_;
};

}  // namespace weft
