// Everything that communication needs: a lock, a pool, the queues, an endpoint, and the progress loop over
// them. Each communicator is bound to one, and passes it down to its requests.
//
// A context's *driver* is the context whose lock guards it, and whose loop and thread poll it: itself, or the
// primary while it is coupled to that. See secondary_contexts.hpp.
#pragma once

#include <array>
#include <optional>

#include "base/id_table.hpp"
#include "message/backoff.hpp"
#include "message/biased_lock.hpp"
#include "message/context.hpp"
#include "message/deadlock_detector.hpp"
#include "message/peer_table.hpp"
#include "message/progress_thread.hpp"
#include "message/secondary_contexts.hpp"
#include "message/task.hpp"
#include "message/unexpected_budget.hpp"
#include "message/waiter_queue.hpp"

namespace weft {

// For a higher layer whose operations depend on a peer without a request, such as the epochs of a window.
class PeerObserver : public ListNode<PeerObserver> {
 public:
  // Called from the progress loop when the peer has failed or finalized, before its requests complete.
  virtual void on_peer_inactive(Peer& peer) = 0;
  // Visits the peers whose reply it is waiting for.
  virtual void visit_awaited_peers(FunctionRef<void(Peer&)> /*visit*/) const {}

 protected:
  ~PeerObserver() {
    if (is_linked()) unlink();
  }
};

class FailurePropagator;

// The lock and the pool always exist. The rest exists between start() and stop(), which may be repeated.
class ProgressContext final : public TransportListener {
 public:
  // Releases the driver's lock for its lifetime.
  class Unlocked {
   public:
    explicit Unlocked(ProgressContext& progress);
    ~Unlocked();
    Unlocked(const Unlocked&) = delete;

   private:
    ProgressContext& progress_;
    const char* call_name_;
    ContextMask acquired_mask_;
  };

  constexpr ProgressContext() = default;
  ProgressContext(ProgressContext& primary, int index)
      : index_(index), driver_(&primary), primary_(&primary) {}

  ProgressContext& get_primary() const { return *primary_; }
  ProgressContext& get_driver() const { return *driver_.load(std::memory_order_relaxed); }
  bool is_driver() const { return &get_driver() == this; }
  bool is_independent() const { return is_driver() && index_ != 0; }
  // The caller holds the locks of both the old driver and the new.
  void set_driver(ProgressContext& driver);
  void lock_driver();
  // Couples this context if it is independent. Other threads may run in between.
  void switch_to_primary_lock();
  // For each call, once it holds this context's own lock.
  void begin_call(const char* name) {
    call_name = name;
    secondaries.acquired_mask = 0;
  }

  // The context for a new communicator, which is equal on all ranks that pass equal arguments.
  ProgressContext& select_for_child(Count child_number);

  // Calls visit(context) for this one and for each that it drives.
  template <class Visit>
  void for_each_driven(Visit visit) {
    visit(*this);
    secondaries.for_each_coupled(visit);
  }

  // Both are collective over the job. Call stop() when no rank has anything left to receive, and all agree on
  // `has_lost_rank`.
  void start(const Job& job);
  void stop(bool has_lost_rank);
  bool is_running() const { return job_ != nullptr; }

  void set_frame_handler(FrameKind kind, FrameHandler handler) {
    handlers_[static_cast<int>(kind)] = handler;
  }
  void add_observer(PeerObserver& observer) { observers_.push_back(observer); }

  // Handles the frames that have arrived, and sends the backlogs. Returns false if nothing happened.
  bool poll();

  // The progress loop's body: poll(), and then the scheduled tasks.
  bool make_progress() {
    const bool had_activity = make_own_progress(true);
    return secondaries.has_coupled() ? drive_coupled(true) || had_activity : had_activity;
  }
  bool make_background_progress() {
    const bool had_activity = make_own_progress(allows_background_callbacks);
    return drive_coupled(allows_background_callbacks) || had_activity;
  }

  // Call this when an operation is still pending as its call returns.
  [[gnu::always_inline]] void expect_background_progress() const {
    ProgressContext& driver = get_driver();
    driver.get_activity().set_state(ProgramActivity::State::unattended);
    driver.thread_->activate();
  }

  // These cover the contexts that this one drives too.
  bool has_pending_operations() const {
    bool is_pending = has_own_pending_operations();
    secondaries.for_each_coupled(
        [&](const ProgressContext& other) { is_pending |= other.has_own_pending_operations(); });
    return is_pending;
  }
  Count get_frames_in_flight();
  Nanoseconds prepare_to_sleep(std::vector<pollfd>& descriptors);

  // These cover all the contexts of this one's driver, and never decrease while a call holds one of them.
  std::uint64_t get_request_event_count() const {
    std::uint64_t count = 0;
    get_driver().for_each_driven([&](const ProgressContext& other) { count += other.request_event_count; });
    return count;
  }
  std::uint64_t get_short_batch_count() const {
    std::uint64_t count = 0;
    get_driver().for_each_driven(
        [&](const ProgressContext& other) { count += other.transports_->get_short_batch_count(); });
    return count;
  }

  // Whether a thread of Weft's own is working without the lock, and may complete an operation.
  bool has_background_work() const { return background_job_count > 0 || thread_->is_serving(); }

  [[gnu::always_inline]] void on_wait_begin() {
    get_activity().set_state(ProgramActivity::State::waiting);
    get_activity().count_poll();
    test_backoff_.reset();
  }
  [[gnu::always_inline]] void on_last_wait_end() {
    const bool is_pending = has_pending_operations();
    get_activity().set_state(is_pending ? ProgramActivity::State::unattended : ProgramActivity::State::idle);
    if (is_pending ? thread_->has_started() : thread_->has_event_source()) thread_->activate();
  }
  // Nothing has happened for `idle_time`, perhaps because peers are outside MPI; see stall.cpp.
  void on_stall(Nanoseconds idle_time);

  void schedule(Task& task);
  void add_backlogged(PeerConnection& connection) {
    if (!connection.is_linked()) backlogged_.push_back(connection);
  }
  // Whether make_progress() has nothing to do but poll the transports.
  bool has_no_queued_work() const { return tasks_.empty() && backlogged_.empty(); }

  // Releases the lock and sleeps, unless `poll_once` finds work after the doorbell has been armed.
  void sleep(FunctionRef<bool()> poll_once, std::span<const pollfd> watched);
  void wake_poller() const { get_driver().endpoint_->doorbell.notify(); }
  // Call this whenever a wait finds work or ends.
  void record_activity() {
    deadlock_detector_->clear_blocked();
    if (!is_sleeping_) doorbell_waiter_->disarm();
  }
  // Lets another thread or process run.
  void yield_lock();

  // Whether the ranks of this host outnumber its processors. Assumed until all have started.
  bool is_oversubscribed() {
    if (!is_oversubscription_known_) [[unlikely]]
      detect_oversubscription();
    return is_oversubscribed_;
  }

  // Peers that have failed or finalized; see peer_failure.cpp.
  void on_peer_inactive(Peer& peer);
  // Whether any peer has become inactive, or any context has been revoked. Until then nothing checks for
  // either.
  bool has_faults() const { return has_faults_; }
  void on_revocation();
  Count get_inactive_peer_count() const { return inactive_peer_count_; }  // it never decreases

  // Whether a process of another job may yet send to this one, so that no wait is known to be a deadlock.
  bool is_open_to_other_jobs() const;
  // Completes the transfers to and from other jobs, and then closes the connections to them.
  void disconnect_from_other_jobs();

  // Ends the job, for an error that no operation can report.
  [[noreturn]] void abort_on_error(const Error& error) const;

  template <class T, class... Arguments>
  [[gnu::always_inline]] Ref<T> make(Arguments&&... arguments) {
    return Ref<T>(new (pool_) T(std::forward<Arguments>(arguments)...));
  }

  const Job& get_job() const { return *job_; }
  int get_index() const { return index_; }  // among the contexts of this rank
  EndpointControlBlock& get_endpoint() const { return *endpoint_; }
  Pool& get_pool() { return pool_; }
  PeerTable& get_peers() { return *peers_; }
  Transports& get_transports() { return *transports_; }
  IdTable<Context, ContextId>& get_contexts() { return contexts_; }
  UnexpectedBudget& get_budget() { return *budget_; }
  DeadlockDetector& get_deadlock_detector() { return *deadlock_detector_; }
  WaiterQueue& get_waiters() { return waiters_; }
  DoorbellWaiter& get_doorbell_waiter() { return *doorbell_waiter_; }
  ProgramActivity& get_activity() const { return endpoint_->activity; }
  ProgressThread& get_thread() { return *thread_; }
  Backoff& get_test_backoff() { return test_backoff_; }  // spans the calls that poll without waiting

  // These two have the same ids in every process, so they need no agreement. The first is for processes that
  // have no communicator in common yet.
  Context& get_direct_context() const { return *direct_context_; }
  Context& get_world_context() const { return *world_context_; }

 private:
  WaiterQueue waiters_{*this};

 public:
  // An MPI call holds that of its driver, except while it sleeps or runs a user's callback.
  BiasedLock lock{waiters_};
  const char* call_name = "";            // of the MPI call that holds the lock
  SecondaryContexts secondaries{*this};  // only the primary has any

  // Counts the requests that complete or reopen, so that a wait for many need not scan them in each poll.
  std::uint64_t request_event_count = 0;
  // The incomplete requests, and the windows whose targets serve active messages.
  Count pending_operation_count = 0;
  int open_port_count = 0, background_job_count = 0;
  bool allows_background_callbacks = false;
  // The first failure of a send that no call can wait for, such as a buffered one. Finalization reports it.
  std::optional<Error> detached_send_error;
  Ref<Object> fault_states;  // for the layer of communicators

  // Public, so that Transports::poll can inline it.
  void on_frame(Connection& connection, const Frame& frame, const Byte* payload) override;

 private:
  void on_connect(Connection& connection) override;
  void on_finalize(Connection& connection) override;
  void on_failure(Connection& connection, const Error& error) override;
  void connect_to_awaited_peers() override;
  void on_exit_on_host() override;
  void add_event_source(EventSource& source) override { thread_->watch_events(source); }

  bool make_own_progress(bool may_call_user_code) {
    const bool had_activity = poll();
    return tasks_.empty() ? had_activity : run_tasks(may_call_user_code) || had_activity;
  }
  bool drive_coupled(bool may_call_user_code);
  bool has_own_pending_operations() const { return pending_operation_count > 0 || !has_no_queued_work(); }
  void wake_sleeping_poller() const {
    if (get_driver().is_sleeping_) [[unlikely]]
      wake_poller();
  }
  bool run_tasks(bool may_call_user_code);
  bool flush_backlogs();
  void end_operations(Peer& peer);
  void detect_oversubscription();
  void release_resources();

  const Job* job_ = nullptr;
  const int index_ = 0;
  std::atomic<ProgressContext*> driver_ = this;
  ProgressContext* const primary_ = this;
  EndpointControlBlock* endpoint_ = nullptr;
  List<PeerConnection, PeerConnection>
      backlogged_;  // also those of inactive peers that have operations to end
  List<Task, Task> tasks_;
  IdTable<Context, ContextId> contexts_;
  bool is_oversubscribed_ = true, is_oversubscription_known_ = false;
  bool is_sleeping_ = false, has_faults_ = false;
  Pool pool_;
  std::optional<Transports> transports_;
  std::optional<PeerTable> peers_;
  std::optional<UnexpectedBudget> budget_;
  std::optional<DoorbellWaiter> doorbell_waiter_;
  std::optional<DeadlockDetector> deadlock_detector_;
  Backoff test_backoff_;
  Ref<Context> direct_context_, world_context_;
  List<PeerObserver, PeerObserver> observers_;
  std::array<FrameHandler, static_cast<int>(FrameKind::count)> handlers_{};
  std::optional<ProgressThread> thread_;
  Ref<FailurePropagator> failure_propagator_;  // in a fault-tolerant job
  Count inactive_peer_count_ = 0;
  int context_count_ = 1;
};

}  // namespace weft
