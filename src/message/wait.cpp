#include "message/wait.hpp"

#include <linux/futex.h>
#include <sched.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "message/request.hpp"

namespace weft {

namespace {

// Returns false if that is not due, or all are coupled.
bool try_couple_all(ProgressContext& driver, const Backoff& backoff) {
  SecondaryContexts& secondaries = driver.get_primary().secondaries;
  if (backoff.get_idle_time() < TuningProfile::Wait::coupling_delay || !secondaries.has_independent())
    return false;
  driver.switch_to_primary_lock();
  secondaries.couple_all();
  return true;
}

}  // namespace

// One thread that is blocked in a driver.
class Waiter : public ListNode<> {
 public:
  Waiter(ProgressContext& progress, FunctionRef<bool()> is_done, FunctionRef<WaitReason()> describe,
         std::span<const pollfd> watched)
      : progress_(progress),
        queue_(progress.get_waiters()),
        is_done_(is_done),
        describe_(describe),
        watched_(watched) {
    queue_.waiters_.push_back(*this);
    progress.on_wait_begin();
  }

  [[gnu::always_inline]] ~Waiter() {
    unlink();
    progress_.record_activity();
    Waiter* next = queue_.waiters_.first();
    if (next == nullptr) {
      progress_.on_last_wait_end();
    } else if (queue_.idle_poller_ == nullptr) {
      next->wake();
    }
  }

  [[gnu::always_inline]] void wait() {
    const bool is_oversubscribed = progress_.is_oversubscribed();
    Backoff backoff;
    unsigned busy_poll_count = 0;
    do {
      if (queue_.idle_poller_ != nullptr) [[unlikely]] {
        wait_as_follower();
      } else if (progress_.make_progress()) {
        backoff.reset();
        progress_.record_activity();
        if (has_other_waiters()) [[unlikely]]
          queue_.before_unlock();
        if (progress_.lock.is_contended() && ++busy_poll_count % max_busy_polls == 0) [[unlikely]]
          idle(WaitAction::yield);
      } else {
        const WaitAction action = backoff.select_action(is_oversubscribed);
        if (action == WaitAction::spin && backoff.is_spin_long()) cpu_relax();
        if (action == WaitAction::sleep) backoff.read_clock_next();
        if (action != WaitAction::spin && try_couple_all(progress_, backoff)) continue;
        if (action != WaitAction::spin && backoff.is_stall_due()) progress_.on_stall(backoff.get_idle_time());
        if (action != WaitAction::spin || progress_.lock.is_contended()) idle(action);
      }
    } while (!is_done_() && progress_.is_driver());
  }

  void wake_if_done() {
    if (!is_done_()) return;
    queue_.idle_poller_ == this ? progress_.wake_poller() : wake();
  }

  void wake() {
    if (state_.exchange(awake) == asleep) syscall(SYS_futex, &state_, FUTEX_WAKE_PRIVATE, 1);
  }

 private:
  enum : std::uint32_t { awake, yielding, asleep };

  bool has_other_waiters() const { return queue_.waiters_.first() != queue_.waiters_.last(); }

  [[gnu::noinline]] void idle(WaitAction action) {
    // Another thread may have become the poller while a task had released the lock.
    if (queue_.idle_poller_ != nullptr) return;
    if (action != WaitAction::sleep) {
      if (is_done_()) return;
      queue_.idle_poller_ = this;
      progress_.yield_lock();
    } else {
      std::vector<pollfd> watched;
      queue_.waiters_.for_each([&](Waiter& waiter) {
        watched.insert(watched.end(), waiter.watched_.begin(), waiter.watched_.end());
      });
      // Tasks release the lock, and only one thread may use the doorbell, so this one is the poller from
      // here.
      queue_.idle_poller_ = this;
      bool found_work = true;
      progress_.sleep([&] { return found_work = poll_before_sleep(!watched.empty()); }, watched);
      // The work may have ended another thread's wait, and that thread needs the lock to return.
      if (found_work && progress_.is_driver() && (has_other_waiters() || progress_.lock.is_contended()) &&
          !is_done_())
        progress_.yield_lock();
    }
    queue_.idle_poller_ = nullptr;
  }

  bool poll_before_sleep(bool watches_descriptors) {
    bool found_work = progress_.make_progress();
    queue_.waiters_.for_each([&](Waiter& waiter) { found_work |= waiter.is_done_(); });
    if (found_work) {
      progress_.record_activity();
      return true;
    }
    if (progress_.get_index() != 0) return false;  // it moves to the primary if it stays blocked
    const bool has_external_source = watches_descriptors || progress_.has_background_work() ||
                                     progress_.is_open_to_other_jobs() ||
                                     progress_.secondaries.has_independent();
    progress_.get_deadlock_detector().record_blocked(has_external_source, progress_.get_frames_in_flight(),
                                                     [&] { return describe_all(); });
    return false;
  }

  WaitReason describe_all() const {
    WaitReason reason;
    queue_.waiters_.for_each([&](Waiter& waiter) {
      reason += format_text("{}{}: ", reason.empty() ? "" : "; and in another thread ", waiter.call_name_);
      reason += waiter.describe_();
    });
    return reason;
  }

  [[gnu::noinline]] void wait_as_follower() {
    if (!watched_.empty()) progress_.wake_poller();  // so that the poller watches them too
    state_ = yielding;
    const ProgressContext::Unlocked unlocked(progress_);
    const Nanoseconds deadline = get_time_ns() + TuningProfile::Wait::follower_yield_time;
    while (state_ == yielding && get_time_ns() < deadline) sched_yield();
    std::uint32_t expected = yielding;
    if (!state_.compare_exchange_strong(expected, asleep)) return;
    while (state_ == asleep) syscall(SYS_futex, &state_, FUTEX_WAIT_PRIVATE, asleep, nullptr);
  }

  static constexpr unsigned max_busy_polls = 64;  // for which a flood of frames keeps other threads out

  ProgressContext& progress_;
  WaiterQueue& queue_;
  const char* call_name_ = progress_.call_name;
  FunctionRef<bool()> is_done_;
  FunctionRef<WaitReason()> describe_;
  std::span<const pollfd> watched_;
  std::atomic<std::uint32_t> state_ = awake;
};

bool WaiterQueue::before_unlock() {
  if (!owner_.is_driver()) return false;  // its own lock does not guard the queue of a coupled context
  waiters_.for_each([](Waiter& waiter) { waiter.wake_if_done(); });
  return !waiters_.empty();
}

void WaiterQueue::wake_all() {
  waiters_.for_each([](Waiter& waiter) { waiter.wake(); });
}

void progress_until(ProgressContext& progress, FunctionRef<bool()> is_done,
                    FunctionRef<WaitReason()> describe, std::span<const pollfd> watched) {
  for (ProgressContext* driver = &progress.get_driver();; driver = &progress.get_driver()) {
    Waiter(*driver, is_done, describe, watched).wait();
    if (driver->is_driver()) [[likely]]
      return;
    driver->wake_poller();  // leaving the former driver may have disarmed an alias of its doorbell
    if (is_done()) return;
  }
}

bool progress_once(ProgressContext& context) {
  ProgressContext& progress = context.get_driver();
  Backoff& backoff = progress.get_test_backoff();
  progress.get_activity().count_poll();
  if (progress.make_progress()) {
    backoff.reset();
    return true;
  }
  if (backoff.select_action(progress.is_oversubscribed()) != WaitAction::spin) {
    if (backoff.is_stall_due()) progress.on_stall(backoff.get_idle_time());
    // The next call may decouple this context again, so the others are polled now, and until they are idle.
    if (try_couple_all(progress, backoff) && !progress.get_primary().make_progress()) backoff.reset();
  }
  if (progress.is_oversubscribed()) progress.yield_lock();
  return false;
}

void poll_next_frame(ProgressContext& progress) {
  if (!progress.is_driver() || progress.secondaries.has_coupled() || !progress.has_no_queued_work() ||
      progress.is_oversubscribed() || progress.get_waiters().has_waiters())
    return;
  progress.get_activity().count_poll();
  progress.get_test_backoff().reset();
  if (FastPath::spin_for_sender(progress.get_transports(), TuningProfile::Shm::fast_receive_spin_count) !=
      nullptr)
    progress.poll();
}

void Request::block() const {
  wait_for_frames(
      *progress_, [&] { return is_done(); }, [&] { return describe(); });
}

}  // namespace weft
