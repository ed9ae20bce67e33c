// An operation that completes later.
#pragma once

#include <memory>

#include "message/progress_context.hpp"
#include "message/status.hpp"

namespace weft {

// A blocking call keeps its request on the stack, and then nothing may hold a Ref to it.
class Request : public Object {
 public:
  explicit Request(ProgressContext& progress)
      : Object(ConfinedTo{progress.get_index()}), progress_(&progress) {}

  ProgressContext& get_progress() const { return *progress_; }
  bool is_done() const { return is_done_; }
  const Status& get_status() const { return status_; }
  const Error* get_error() const { return error_.get(); }

  // Begins the operation. A persistent request may be started again once it is done.
  void start() {
    set_done(false);
    active = true;
    status_ = {};
    error_.reset();
    try {
      begin();
    } catch (...) {
      set_done(true);
      active = false;
      throw;
    }
  }

  // The request still completes, and its status then says whether it was cancelled.
  virtual void cancel() {}

  // What the request waits for. In a report, this follows the name of a call.
  virtual WaitReason describe() const = 0;

  void wait_until_done() const {
    if (!is_done_) block();
  }
  void rethrow_error() const {
    if (error_) [[unlikely]]
      throw Error(*error_);
  }
  void wait() const {
    wait_until_done();
    rethrow_error();
  }

  // For a request that outlives the call that started it.
  [[gnu::always_inline]] void expect_background_progress() const {
    if (!is_done_ && !generalized) progress_->expect_background_progress();
  }

  // Keeps the request alive until it is done, for an owner that is about to release it.
  void detach() {
    if (is_done_ || is_detached_) return;
    is_detached_ = true;
    retain();
  }

  enum class Partitioning : std::uint8_t { none, send, receive };

  Partitioning partitioning = Partitioning::none;
  bool persistent = false;
  bool generalized = false;  // the user's callbacks give its status
  bool active = false;       // started, and its result not yet collected
  Ref<ErrorScope> scope;     // where its error is raised
  Task* watcher = nullptr;   // scheduled when it is done

 protected:
  virtual void begin() = 0;

  // start() without begin(), for a request that has just been constructed.
  void mark_started() {
    ++progress_->pending_operation_count;
    is_done_ = false;
    active = true;
  }

  // These two may destroy the request.
  void complete() {
    set_done(true);
    ++progress_->request_event_count;
    if (watcher != nullptr) progress_->schedule(*watcher);
    if (is_detached_) [[unlikely]] {
      is_detached_ = false;
      release();
    }
  }
  void complete_with(Error error) {
    set_error(std::move(error));
    complete();
  }
  void set_error(Error error) { error_ = std::make_unique<Error>(std::move(error)); }
  void clear_error() { error_.reset(); }
  bool is_detached() const { return is_detached_; }

  // For a completed request that has more to do, such as a cancellation.
  void reopen() {
    set_done(false);
    ++progress_->request_event_count;
  }

  Status status_;

 private:
  void block() const;
  void set_done(bool is_done) {
    progress_->pending_operation_count += Count{is_done_} - Count{is_done};
    is_done_ = is_done;
  }

  bool is_done_ = true;
  bool is_detached_ = false;
  ProgressContext* progress_;
  std::unique_ptr<Error> error_;
};

// An operation that has nothing to wait for, such as one with MPI_PROC_NULL.
class InstantRequest final : public Request {
 public:
  explicit InstantRequest(ProgressContext& progress, Status result = {})
      : Request(progress), result_(result) {}
  WaitReason describe() const override { return "nothing"; }

 private:
  void begin() override {
    status_ = result_;
    complete();
  }

  Status result_;
};

}  // namespace weft
