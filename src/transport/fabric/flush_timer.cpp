#include "transport/fabric/flush_timer.hpp"

#include <sys/timerfd.h>
#include <unistd.h>

#include "base/error.hpp"
#include "base/tuning.hpp"

namespace weft::fabric {

FlushTimer::FlushTimer()
    : timer_(check_system(timerfd_create(CLOCK_MONOTONIC, TFD_CLOEXEC | TFD_NONBLOCK), "create a timer")) {}

void FlushTimer::schedule_slow() {
  is_scheduled_ = true;
  const itimerspec once{{}, {0, TuningProfile::Fabric::flush_delay}};
  timerfd_settime(timer_.get(), 0, &once, nullptr);
}

bool FlushTimer::consume_expiry() {
  std::uint64_t expiry_count = 0;
  if (read(timer_.get(), &expiry_count, sizeof expiry_count) <= 0) return false;
  is_scheduled_ = false;
  return true;
}

}  // namespace weft::fabric
