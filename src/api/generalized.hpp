// A request that the user's own code completes.
#pragma once

#include <span>

#include "api/entry.hpp"
#include "message/request.hpp"

namespace weft::api {

class GeneralizedRequest final : public Request {
 public:
  struct Callbacks {
    MPI_Grequest_query_function* query;
    MPI_Grequest_free_function* free;
    MPI_Grequest_cancel_function* cancel;
    MPIX_Grequest_poll_function* poll = nullptr;
    MPIX_Grequest_wait_function* wait = nullptr;
  };

  GeneralizedRequest(Callbacks callbacks, void* state)
      : Request(api::get_progress()), callbacks_(callbacks), state_(state) {
    generalized = true;
    if (has_progress_callback()) ++polled_count_;
  }
  ~GeneralizedRequest() override {
    if (has_progress_callback()) --polled_count_;
  }

  using Request::complete;

  // False in a program that does not use MPICH's extended requests, so that its waits skip them.
  static bool any_needs_polling() { return polled_count_ > 0; }
  bool needs_polling() const { return has_progress_callback() && !is_done(); }
  bool has_poll_callback() const { return callbacks_.poll != nullptr; }

  // Each calls that callback, if there is one, and throws its error.
  void run_poll_callback() const;
  void run_wait_callback() const;

  // These two return the callback's error code.
  int query(MPI_Status* status) const {
    MPI_Status ignored{};
    const ProgressContext::Unlocked unlocked(get_progress());
    return callbacks_.query != nullptr ? callbacks_.query(state_, status != nullptr ? status : &ignored)
                                       : MPI_SUCCESS;
  }
  int free_state() const {
    const ProgressContext::Unlocked unlocked(get_progress());
    return callbacks_.free != nullptr ? callbacks_.free(state_) : MPI_SUCCESS;
  }

  void cancel() override {
    if (callbacks_.cancel == nullptr) return;
    call_user([this, complete = is_done() ? 1 : 0] { return callbacks_.cancel(state_, complete); });
  }
  WaitReason describe() const override { return "a generalized request"; }

  // Its handle then stays valid for MPI_Grequest_complete alone.
  bool freed_by_user = false;

 private:
  void begin() override {}
  bool has_progress_callback() const { return callbacks_.poll != nullptr || callbacks_.wait != nullptr; }

  static inline std::atomic<int> polled_count_ = 0;

  Callbacks callbacks_;
  void* state_;
};

// Polls the generalized requests among `handles` once. Returns whether any of them needs polling again.
[[gnu::cold]] bool poll_generalized(std::span<const MPI_Request> handles);

// The same for one iteration of a wait, which may also block in a wait callback. `awaited` is null if any of
// the requests ends the wait.
[[gnu::cold]] bool advance_generalized(std::span<const MPI_Request> handles, const Request* awaited);

}  // namespace weft::api
