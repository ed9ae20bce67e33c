// Operations in flight: requests, futures, and their continuations.
#pragma once

#include <weft/mpi/status.hpp>

#include <cstdio>
#include <optional>

namespace weft::mpi {

namespace detail {

enum class WaitMode { nonblocking, blocking };
enum class Direction { other, receive };

// For an exception that a destructor cannot throw.
inline void report_lost_exception() noexcept {
  try {
    throw;
  } catch (const std::exception& error) {
    std::fprintf(stderr, "weft::mpi: a request failed in its destructor: %s\n", error.what());
  } catch (...) {
    std::fputs("weft::mpi: a request failed in its destructor\n", stderr);
  }
}

// The state of a request that is more than a C handle. Every handle to the operation shares it.
class Operation {
 public:
  Operation() = default;
  Operation(const Operation&) = delete;
  Operation& operator=(const Operation&) = delete;
  virtual ~Operation() = default;

  // An operation that has no C handle makes progress here, and returns whether it is done.
  virtual bool advance(WaitMode) { return true; }

  // Whether it is done. Runs no continuation.
  bool poll(WaitMode mode) {
    if (done) return true;
    int flag = 1, code = MPI_SUCCESS;
    if (native == MPI_REQUEST_NULL) {
      try {
        flag = advance(mode);
      } catch (...) {
        failure = std::current_exception();
      }
    } else if (mode == WaitMode::blocking) {
      code = try_call(MPI_Wait, &native, status.native());
    } else {
      code = try_call(MPI_Test, &native, &flag, status.native());
    }
    if (flag != 0 || code != MPI_SUCCESS) finish(code);
    return done;
  }

  void finish(int code) {
    done = true;
    if (code != MPI_SUCCESS) failure = std::make_exception_ptr(make_error(code));
    if (direction == Direction::receive && !failure) cancelled = status.cancelled();
  }

  // Throws the failure, or runs the continuations that have not run. One may add more, or wait for this
  // again.
  void deliver() {
    delivered = true;
    if (failure) std::rethrow_exception(failure);
    if (!cancelled && next_ < continuations_.size()) run_continuations();
  }

  template <class Function>
  void then(Function function) {
    struct Holder final : Continuation {  // unlike std::function, it takes what cannot be copied
      explicit Holder(Function&& argument) : callback(std::move(argument)) {}
      void run() override { callback(); }
      Function callback;
    };
    continuations_.push_back(std::make_unique<Holder>(std::move(function)));
    if (delivered && !failure) deliver();
  }

  MPI_Request native = MPI_REQUEST_NULL;
  Direction direction = Direction::other;
  Status status;
  std::exception_ptr failure;
  bool done = false, delivered = false, cancelled = false;
  bool is_listed = false;  // in the array of a C call, which may not hold a handle twice

 protected:
  void cancel_or_wait() noexcept {
    if (delivered || (!done && finalized())) return;
    try {
      if (!done && direction == Direction::receive) {
        if (native == MPI_REQUEST_NULL && !poll(WaitMode::nonblocking)) return;
        if (!done) call(MPI_Cancel, &native);
      }
      poll(WaitMode::blocking);
      deliver();
    } catch (...) {
      report_lost_exception();
    }
  }

 private:
  struct Continuation {
    virtual ~Continuation() = default;
    virtual void run() = 0;
  };

  void run_continuations() {
    std::exception_ptr first;
    while (next_ < continuations_.size()) {
      try {
        std::exchange(continuations_[next_++], nullptr)->run();
      } catch (...) {
        if (!first) first = std::current_exception();
      }
    }
    if (first) std::rethrow_exception(first);
  }

  std::vector<std::unique_ptr<Continuation>> continuations_;
  std::size_t next_ = 0;
};

// Creates an operation that completes before its buffers are destroyed.
template <class State, class... Arguments>
std::shared_ptr<State> make_operation(Arguments&&... arguments) {
  struct SelfCompleting final : State {
    explicit SelfCompleting(Arguments&&... argument) : State(std::forward<Arguments>(argument)...) {}
    ~SelfCompleting() override { this->cancel_or_wait(); }
  };
  return std::make_shared<SelfCompleting>(std::forward<Arguments>(arguments)...);
}

template <class T>
struct Result : Operation {
  explicit Result(T initial = T{}) : value(std::move(initial)) {}
  T value;
};

// A result with whatever else the operation needs until it completes.
template <class T, class Retained>
struct ResultWith : Result<T> {
  ResultWith(T initial, Retained argument) : Result<T>(std::move(initial)), retained(std::move(argument)) {}
  Retained retained;
};

class Batch;

}  // namespace detail

// Active until a wait or a test has reported its completion. Destroying an active receive cancels it, and
// destroying any other active request waits for it, so that MPI never accesses a freed buffer.
class [[nodiscard]] Request {
 public:
  Request() = default;
  explicit Request(MPI_Request adopted, detail::Direction direction = detail::Direction::other)
      : native_(adopted), direction_(direction) {}
  explicit Request(std::shared_ptr<detail::Operation> operation) : operation_(std::move(operation)) {}

  Request(Request&& other) noexcept { swap(other); }
  Request& operator=(Request&& other) noexcept {
    Request(std::move(other)).swap(*this);
    return *this;
  }
  [[gnu::always_inline]] ~Request() {
    if (native_ != MPI_REQUEST_NULL) release();
  }

  bool active() const { return native_ != MPI_REQUEST_NULL || operation_ != nullptr; }

  Status wait() {
    if (operation_) return *complete(detail::WaitMode::blocking);
    Status status;
    detail::call(MPI_Wait, &native_, status.native());
    return status;
  }

  std::optional<Status> test() {
    if (operation_) return complete(detail::WaitMode::nonblocking);
    Status status;
    int flag = 0;
    detail::call(MPI_Test, &native_, &flag, status.native());
    return flag != 0 ? std::optional(status) : std::nullopt;
  }

  // Whether wait() would return at once. The request stays active, and its continuations and errors wait.
  bool ready() {
    if (operation_) return operation_->poll(detail::WaitMode::nonblocking);
    int flag = 0;
    const int code = detail::try_call(MPI_Request_get_status, native_, &flag, MPI_STATUS_IGNORE);
    return flag != 0 || code != MPI_SUCCESS;
  }

  // Requests cancellation of a receive. It must still be waited for, and its status tells whether it was
  // cancelled.
  void cancel() {
    MPI_Request& native = operation_ ? operation_->native : native_;
    if (native != MPI_REQUEST_NULL) detail::call(MPI_Cancel, &native);
  }

  // Runs `function()` or `function(status)` once, in whichever wait or test sees the operation succeed.
  template <class Function>
  Request& then(Function function) & {
    if (!active()) {
      invoke_continuation(function, Status());
    } else {
      detail::Operation& operation = get_operation();
      operation.then([&operation, callback = std::move(function)]() mutable {
        invoke_continuation(callback, operation.status);
      });
    }
    return *this;
  }
  template <class Function>
  Request then(Function function) && {
    return std::move(then(std::move(function)));
  }

 protected:
  void deactivate() { operation_.reset(); }

 private:
  friend class detail::Batch;

  template <class Function>
  static void invoke_continuation(Function& function, const Status& status) {
    if constexpr (std::invocable<Function&, const Status&>) {
      function(status);
    } else {
      function();
    }
  }

  void swap(Request& other) noexcept {
    std::swap(native_, other.native_);
    std::swap(direction_, other.direction_);
    operation_.swap(other.operation_);
  }

  detail::Operation& get_operation() {
    if (!operation_) {
      operation_ = detail::make_operation<detail::Operation>();
      operation_->native = std::exchange(native_, MPI_REQUEST_NULL);
      operation_->direction = direction_;
    }
    return *operation_;
  }

  [[gnu::noinline]] void release() noexcept { get_operation(); }  // the operation's destructor completes it

  std::optional<Status> complete(detail::WaitMode mode) {
    if (!operation_->poll(mode)) return std::nullopt;
    const auto operation = std::move(operation_);  // a continuation may reuse or destroy this request
    operation->deliver();
    return operation->status;
  }

  MPI_Request native_ = MPI_REQUEST_NULL;  // null when there is an operation
  detail::Direction direction_ = detail::Direction::other;
  std::shared_ptr<detail::Operation> operation_;
};

// A request that owns its buffers and completes with a value.
template <class T>
class [[nodiscard]] Future : public Request {
 public:
  Future() = default;
  explicit Future(std::shared_ptr<detail::Result<T>> result) : Request(result), result_(std::move(result)) {}

  // Another request for the same operation, to wait for among requests of other kinds.
  Request request() const { return Request(result_); }

  T& get() & {
    detail::Result<T>& result = this->result();
    result.poll(detail::WaitMode::blocking);
    deactivate();
    result.deliver();
    if (result.cancelled) detail::fail(MPI_ERR_REQUEST, "the receive was cancelled, so it has no value");
    return result.value;
  }
  T get() && { return std::move(get()); }

  // Runs `function(value)` once, in whichever wait or test sees the operation succeed; at once if one has.
  template <std::invocable<T&> Function>
  Future& then(Function function) & {
    result().then([&value = result().value, callback = std::move(function)]() mutable { callback(value); });
    return *this;
  }
  template <std::invocable<T&> Function>
  Future then(Function function) && {
    return std::move(then(std::move(function)));
  }

 private:
  detail::Result<T>& result() const {
    if (!result_) detail::fail(MPI_ERR_REQUEST, "the future has no operation");
    return *result_;
  }

  std::shared_ptr<detail::Result<T>> result_;
};

}  // namespace weft::mpi
