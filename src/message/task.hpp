// Work that higher layers leave to the progress loop.
#pragma once

#include "base/error.hpp"
#include "base/list.hpp"

namespace weft {

class Peer;

// ProgressContext::schedule has it run once. A task that polls schedules itself again.
class Task : public ListNode<Task> {
 public:
  void unschedule() {
    if (is_linked()) unlink();
  }

  // Runs outside any frame handler. It may send, and release the lock for a user's callback, but not wait.
  // Returns false if it found nothing to do, which lets the rank sleep.
  virtual bool run() = 0;

  // For a task that polls: the peer that it waits for, or null.
  virtual Peer* find_awaited_peer() const { return nullptr; }

  // Receives an exception from run(), and fails the operation that the task serves.
  virtual void on_task_error(const Error& error) = 0;

  // The progress thread leaves such a task to the program, unless that has MPI_THREAD_MULTIPLE.
  bool calls_user_code = false;

 protected:
  ~Task() { unschedule(); }
};

}  // namespace weft
