#include "message/stream_queue.hpp"

#include "message/composite_request.hpp"

namespace weft {

class StreamQueue::DeferredRequest final : public CompositeRequest {
 public:
  DeferredRequest(StreamQueue& queue, Ref<Request> operation, std::unique_ptr<device::Event> event)
      : CompositeRequest(queue.progress_), queue_(&queue), event_(std::move(event)) {
    add(std::move(operation));
  }

  // Returns false if the stream has yet to reach the event.
  bool try_start_operation() try {
    if (!is_waiting_) return true;
    if (event_ && !event_->is_complete()) return false;
    is_waiting_ = false;
    event_ = nullptr;
    CompositeRequest::begin();
    return true;
  } catch (const std::exception&) {
    is_waiting_ = false;
    complete_with(get_current_error());
    return true;
  }

  void cancel() override {
    if (status_.cancelled) return;
    if (!std::exchange(is_waiting_, false)) return CompositeRequest::cancel();
    status_.cancelled = true;
    complete();
  }

  WaitReason describe() const override {
    return is_waiting_ ? "waiting for a GPU stream" : CompositeRequest::describe();
  }

 private:
  void begin() override {
    queue_->waiting_.emplace_back(this);
    get_progress().schedule(*queue_);
  }

  Ref<StreamQueue> queue_;
  std::unique_ptr<device::Event> event_;
  bool is_waiting_ = true;
};

Ref<Request> StreamQueue::defer(Ref<Request> operation) {
  std::unique_ptr<device::Event> event = accelerator_.record_event(stream_);
  if (!event && waiting_.empty()) return operation;
  return progress_.make<DeferredRequest>(*this, std::move(operation), std::move(event));
}

void StreamQueue::wait_for_stream() {
  const Ref<Request> marker = defer(make<InstantRequest>(progress_));
  marker->start();
  marker->wait();
}

// An event wakes nobody, so this reports activity for as long as it polls.
bool StreamQueue::run() {
  const Ref<StreamQueue> self = this;
  while (!waiting_.empty() && waiting_.front()->try_start_operation()) waiting_.pop_front();
  if (!waiting_.empty()) progress_.schedule(*this);
  return true;
}

}  // namespace weft
