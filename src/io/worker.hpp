// The I/O worker: one thread that runs the file system calls of nonblocking accesses, in submission order.
//
// Such a call can take seconds, so neither the progress thread nor a test call may make it. The worker takes
// the progress lock like any other thread, and sleeps while its queue is empty.
#pragma once

#include "message/request.hpp"

namespace weft::io {

class WorkerRequest : public Request, public ListNode<WorkerRequest> {
 public:
  using Request::Request;

  // Does the work and completes the request. The caller holds the progress lock. It must not throw.
  virtual void execute() = 0;

 protected:
  // Starts the worker on first use. If the system refuses a thread, calls execute() itself.
  void submit();
};

// Executes the queued requests and ends the thread. Call it with the lock, before the progress context stops.
void stop_worker();

// For a process that exits without finalizing: waits for the queued requests, whose buffers the program's
// destructors are about to free. It needs no lock.
void drain_worker_at_exit();

}  // namespace weft::io
