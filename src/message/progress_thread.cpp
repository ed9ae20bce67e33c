#include "message/progress_thread.hpp"

#include <sys/syscall.h>
#include <unistd.h>

#include <thread>

#include "job/exit_watch.hpp"
#include "message/progress_context.hpp"

namespace weft {
namespace {

using Tuning = TuningProfile::Progress;
using State = ProgramActivity::State;

constexpr Nanoseconds exit_timeout = second;

// The child of a fork may still make local calls, such as MPI_Finalized.
std::atomic<ProgressContext*> context_to_unlock_in_child = nullptr;

void unlock_in_child() {
  ProgressContext* progress = context_to_unlock_in_child.exchange(nullptr);
  if (progress != nullptr && progress->get_thread().is_serving()) progress->lock.reset();
}

// From Linux 6.12 on, a thread that wakes preempts a computation at once only if its time slice is the
// shorter. A much shorter one would end in the middle of a transfer. Earlier kernels report no slice.
void shorten_time_slice() {
  struct {  // the kernel's sched_attr, which glibc declares only from 2.41 on
    std::uint32_t size, policy;
    std::uint64_t flags;
    std::int32_t nice;
    std::uint32_t priority;
    std::uint64_t runtime, deadline, period;
  } attributes{};
  if (syscall(SYS_sched_getattr, 0, &attributes, sizeof attributes, 0) != 0 ||
      attributes.policy != SCHED_OTHER || attributes.runtime == 0)
    return;
  attributes.runtime -= attributes.runtime / 16;
  syscall(SYS_sched_setattr, 0, &attributes, 0);
}

// How much longer to poll for the reply in a transfer over a network. If the thread slept instead, it would
// often get a processor back only at the scheduler's next tick, having just used more than its share.
Nanoseconds get_reply_time(ProgressContext& progress) {
  Nanoseconds reply_time = 0;
  progress.get_peers().for_each([&](Peer& peer) {
    const Connection* transport = peer.connection.get_transport();
    if (transport != nullptr && peer.has_transfer_in_progress())
      reply_time = std::max(reply_time, 4 * transport->get_capabilities().progress_request_delay);
  });
  return reply_time;
}

}  // namespace

ProgressThread::ProgressThread(ProgressContext& progress, EndpointControlBlock& endpoint)
    : progress_(progress),
      endpoint_(endpoint),
      waiter_(endpoint.doorbell, Doorbell::Owner::progress_thread) {}

// If the system refuses a thread, the program's own calls still complete every operation.
void ProgressThread::activate_slow() {
  is_on_standby_ = true;
  if (std::exchange(has_started_, true)) return endpoint_.doorbell.wake(Doorbell::Owner::progress_thread);
  [[maybe_unused]] static const int registration = pthread_atfork(nullptr, nullptr, unlock_in_child);
  if (progress_.get_index() == 0) context_to_unlock_in_child = &progress_;
  (void)thread_.start([](void* self) { static_cast<ProgressThread*>(self)->run(); }, this);
}

void ProgressThread::watch_exits(ExitWatch& watch) {
  exit_watch_ = &watch;
  activate_slow();
  if (!thread_.is_running()) fail(ErrorClass::other, "cannot start the thread that fault tolerance needs");
}

void ProgressThread::watch_events(EventSource& source) {
  event_source_ = &source;
  activate_slow();
}

void ProgressThread::stop() {
  is_stopping_ = true;
  if (!std::exchange(has_started_, true)) return;
  endpoint_.doorbell.wake(Doorbell::Owner::progress_thread);
  {
    const ProgressContext::Unlocked unlocked(progress_);
    thread_.join();
  }
  if (progress_.get_index() == 0) context_to_unlock_in_child = nullptr;
}

// The caller may hold the lock that a task of the thread is waiting for, hence the timeout.
void ProgressThread::stop_at_exit() {
  is_stopping_ = true;
  for (const Nanoseconds deadline = get_time_ns() + exit_timeout; is_serving_ && get_time_ns() < deadline;)
    std::this_thread::yield();
}

void ProgressThread::run() try {
  shorten_time_slice();
  for (enter_standby(Tuning::takeover_delay); !is_stopping_;) {
    const bool is_requested = sleep() && endpoint_.activity.get_state() != State::waiting;
    const bool is_due = get_time_ns() >= deadline_;
    const bool has_polled = endpoint_.activity.get_poll_count() != seen_poll_count_;
    if (is_requested || (is_dormant_ ? progress_.lock.was_last_holder() : is_due && !has_polled)) {
      try_serve();
    } else if (is_dormant_ || is_due) {
      retry_delay_ = 0;
      enter_standby(Tuning::takeover_delay);
    }
  }
} catch (const std::exception&) {
  progress_.abort_on_error(get_current_error());
}

// Returns true if a peer or the network has requested a poll.
bool ProgressThread::sleep() {
  EventSource* source = event_source_;
  std::vector<pollfd> descriptors =
      source != nullptr ? source->get_event_descriptors() : std::vector<pollfd>();
  const size_t event_descriptor_count = descriptors.size();
  if (is_dormant_)
    descriptors.insert(descriptors.end(), dormant_descriptors_.begin(), dormant_descriptors_.end());
  ExitWatch* exit_watch = exit_watch_;
  if (exit_watch != nullptr) descriptors.push_back({exit_watch->update(), POLLIN, 0});
  waiter_.arm(std::move(descriptors));

  // A wakeup that preceded the arming has left one of these traces.
  std::atomic<bool>& is_requested = endpoint_.activity.is_progress_requested;
  const bool was_woken =
      is_stopping_ || is_requested || source != event_source_ || exit_watch != exit_watch_ ||
      (is_dormant_ && (is_on_standby_ || (is_forwarded_ && !endpoint_.doorbell.is_armed())));
  if (!was_woken) waiter_.sleep(std::max<Nanoseconds>(deadline_ - get_time_ns(), 0));

  bool has_event = false;
  for (size_t index = 0; index < event_descriptor_count; ++index) has_event |= waiter_.is_ready(index);
  const bool is_poll_due = has_event && !is_stopping_ && source->handle_events();
  return is_requested.exchange(false) || is_poll_due;
}

void ProgressThread::enter_standby(Nanoseconds delay) {
  is_dormant_ = false;
  is_on_standby_ = true;
  deadline_ = get_time_ns() + delay;
  seen_poll_count_ = endpoint_.activity.get_poll_count();
}

void ProgressThread::try_serve() {
  is_serving_ = true;
  if (!is_stopping_ && progress_.lock.try_lock()) {
    retry_delay_ = 0;
    serve();
    progress_.lock.unlock();
  } else {
    retry_delay_ = std::clamp(2 * retry_delay_, Tuning::min_lock_retry_delay, Tuning::takeover_delay);
    enter_standby(retry_delay_);
  }
  is_serving_ = false;
}

void ProgressThread::serve() {
  if (!progress_.is_driver()) return defer_to_driver();
  progress_.begin_call("the progress thread");
  do {
    if (progress_.lock.is_contended() || is_stopping_) return enter_standby(Tuning::takeover_delay);
  } while (!try_enter_dormancy());
  is_dormant_ = true;
  is_on_standby_ = false;
}

// A coupled context's own lock guards nothing but this thread's state.
void ProgressThread::defer_to_driver() {
  if (has_event_source()) progress_.get_driver().get_endpoint().request_progress();
  dormant_descriptors_.clear();
  is_forwarded_ = is_on_standby_ = false;
  is_dormant_ = true;
  deadline_ = max_count;
}

// Returns false if it has found work instead.
bool ProgressThread::try_enter_dormancy() {
  dormant_descriptors_.clear();
  is_forwarded_ = false;
  deadline_ = max_count;
  // A thread that waits polls for all, and activates this one again when it leaves.
  if (progress_.get_waiters().has_waiters()) {
    endpoint_.activity.set_state(State::waiting);
    return true;
  }
  DoorbellWaiter& doorbell = progress_.get_doorbell_waiter();
  const auto find_work = [&] {
    const bool had_activity = progress_.make_background_progress();
    if (progress_.get_waiters().has_waiters()) return true;  // a task has released the lock
    if (!had_activity) return false;
    doorbell.disarm();  // so that peers make no system calls while this thread is awake
    if (!progress_.is_oversubscribed()) spin_deadline_ = get_time_ns() + Tuning::spin_time;
    return true;
  };
  if (find_work() || get_time_ns() < spin_deadline_) return false;
  if (has_event_source() && get_time_ns() < spin_deadline_ + get_reply_time(progress_)) return false;
  Nanoseconds timeout = progress_.prepare_to_sleep(dormant_descriptors_);
  if (timeout == 0) return false;
  is_forwarded_ = progress_.has_pending_operations();
  endpoint_.activity.set_state(is_forwarded_ ? State::unattended : State::idle);
  if (!is_forwarded_) {
    doorbell.disarm();
  } else if (doorbell.forward()) {
    timeout = std::min(timeout, Doorbell::race_window);
  } else {
    progress_.on_stall(Doorbell::race_window);  // the operations may depend on other ranks outside MPI
  }
  if (is_forwarded_ && find_work()) return false;
  if (timeout < max_count) deadline_ = get_time_ns() + timeout;
  return true;
}

}  // namespace weft
