// Has the progress thread poll the network soon, so that queued packets leave even if the program has left
// MPI.
#pragma once

#include <atomic>

#include "base/unique_fd.hpp"

namespace weft::fabric {

class FlushTimer {
 public:
  FlushTimer();

  void schedule() {
    if (!is_scheduled_.load(std::memory_order_relaxed)) schedule_slow();
  }

  // These two need no lock. The descriptor is readable when the timer has expired.
  int get_descriptor() const { return timer_.get(); }
  bool consume_expiry();

 private:
  void schedule_slow();

  UniqueFd timer_;
  std::atomic<bool> is_scheduled_ = false;
};

}  // namespace weft::fabric
