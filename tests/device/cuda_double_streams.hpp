// The streams of the test double of the CUDA driver. Work takes effect only when something waits or polls for
// it, so a missing wait gives a wrong result.
#pragma once

#include <deque>
#include <functional>
#include <list>

#include "cuda_double_state.hpp"

namespace cuda_double {

struct Stream {
  // The work returns false if it must be tried again.
  void enqueue(std::function<bool()> work) {
    const std::lock_guard guard(mutex);
    queue.push_back(std::move(work));
  }

  // Every third query runs one item. Returns whether the first `count` items are complete.
  bool poll(size_t count) {
    const std::lock_guard guard(mutex);
    if (completed_count < count && ++query_count % 3 == 0 && queue.front()()) {
      queue.pop_front();
      ++completed_count;
    }
    return completed_count >= count;
  }

  size_t get_enqueued_count() const {
    const std::lock_guard guard(mutex);
    return completed_count + queue.size();
  }

  void synchronize() {
    for (const size_t count = get_enqueued_count(); !poll(count);) {
    }
  }

  Context* context;
  Address context_id;
  std::deque<std::function<bool()>> queue{};
  size_t completed_count = 0, query_count = 0;
};

struct Event {
  Context* context;
  Stream* stream = nullptr;
  size_t position = 0;
};

inline std::list<Stream> streams;

inline void synchronize_streams() {
  const std::lock_guard guard(mutex);
  for (Stream& stream : streams) stream.synchronize();
}

inline Result start_operation(const Stream* stream) {
  if (!is_valid_handle(stream->context_id)) return invalid_handle;
  return operation_count++ == failing_operation ? launch_failed : success;
}

}  // namespace cuda_double
