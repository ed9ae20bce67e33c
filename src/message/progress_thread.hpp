// Makes progress while the program is outside MPI.
//
// The first operation that may need the thread starts it. While the program is active, the thread is on
// *standby*: it touches nothing of the progress context, and only checks at intervals that the program still
// polls. It borrows the lock when the program has stopped polling, or a stalled peer asks. When it has done
// what it can, it is *dormant*: it has no timer, and frames wake it only if operations are pending. A program
// that returns to MPI puts it back on standby.
#pragma once

#include <atomic>
#include <vector>

#include "base/internal_thread.hpp"
#include "job/segment.hpp"

namespace weft {

class EventSource;
class ExitWatch;
class ProgressContext;

// The caller holds the context's lock, except where a comment says otherwise.
class ProgressThread {
 public:
  ProgressThread(ProgressContext& progress, EndpointControlBlock& endpoint);

  // Starts the thread, or puts a dormant one on standby.
  void activate() {
    if (!is_on_standby_.load(std::memory_order_relaxed)) [[unlikely]]
      activate_slow();
  }
  bool has_started() const { return has_started_; }
  // Whether the thread is running a task that has released the lock, or is trying to take it.
  bool is_serving() const { return is_serving_; }

  void watch_exits(ExitWatch& watch);
  void watch_events(EventSource& source);
  bool has_event_source() const { return event_source_.load(std::memory_order_relaxed) != nullptr; }

  // Releases the lock meanwhile.
  void stop();
  // For a process that exits without finalizing, and so needs no lock.
  void stop_at_exit();

 private:
  void activate_slow();
  void run();
  bool sleep();
  void enter_standby(Nanoseconds delay);
  void try_serve();
  void serve();
  void defer_to_driver();
  bool try_enter_dormancy();

  ProgressContext& progress_;
  EndpointControlBlock& endpoint_;
  InternalThread thread_;
  bool has_started_ = false;
  std::atomic<bool> is_on_standby_ = false, is_stopping_ = false, is_serving_ = false;
  std::atomic<EventSource*> event_source_ = nullptr;
  std::atomic<ExitWatch*> exit_watch_ = nullptr;

  // The rest belongs to the thread.
  alignas(cache_line_size) DoorbellWaiter waiter_;
  bool is_dormant_ = false;
  bool is_forwarded_ = false;  // the doorbell, to this thread
  Nanoseconds deadline_ = 0, spin_deadline_ = 0;
  Nanoseconds retry_delay_ = 0;        // nonzero if the last attempt to borrow the lock failed
  std::uint32_t seen_poll_count_ = 0;  // the program's, at the last check
  std::vector<pollfd> dormant_descriptors_;
};

}  // namespace weft
