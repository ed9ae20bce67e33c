// Starts the operations of one communicator in the order of a GPU stream, without blocking the caller.
//
// It only observes the stream, and never makes that wait for an operation. While a stream waits for the host,
// a thread in cudaFree or in a kernel's first launch may hold a lock of the driver that the operation needs.
#pragma once

#include <deque>

#include "device/accelerator.hpp"
#include "message/request.hpp"

namespace weft {

class StreamQueue final : public Object, private Task {
 public:
  // `stream` is a cudaStream_t.
  StreamQueue(ProgressContext& progress, device::Accelerator& accelerator, void* stream)
      : progress_(progress), accelerator_(accelerator), stream_(stream) {}

  // An empty queue for the same stream.
  Ref<StreamQueue> clone(ProgressContext& progress) const {
    return make<StreamQueue>(progress, accelerator_, stream_);
  }

  // Returns a request which, once it is started, starts `operation` after the present work of the stream and
  // after the earlier operations of this queue.
  Ref<Request> defer(Ref<Request> operation);

  // Returns when an operation may start.
  void wait_for_stream();

 private:
  class DeferredRequest;

  bool run() override;
  void on_task_error(const Error& error) override { progress_.abort_on_error(error); }

  ProgressContext& progress_;
  device::Accelerator& accelerator_;
  void* stream_;
  std::deque<Ref<DeferredRequest>> waiting_;
};

}  // namespace weft
