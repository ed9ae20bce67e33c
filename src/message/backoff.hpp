// Selects what a wait does after an empty poll.
#pragma once

#include "base/settings.hpp"
#include "base/tuning.hpp"

namespace weft {

enum class WaitAction { spin, yield, sleep };

class Backoff {
 public:
  // Call this after any activity.
  void reset() {
    poll_count_ = 0;
    start_time_ = 0;
  }

  WaitAction select_action(bool is_oversubscribed) {
    using Tuning = TuningProfile::Progress;
    if (!is_oversubscribed && (++poll_count_ % polls_per_clock_read) != 0) return WaitAction::spin;
    if (start_time_ == 0) {
      start_time_ = get_time_ns();
      stall_threshold_ = is_oversubscribed ? Tuning::oversubscribed_stall_time : Tuning::stall_time;
    }
    idle_time_ = get_time_ns() - start_time_;
    if (idle_time_ >= settings::spin_time.value * microsecond) return WaitAction::sleep;
    const bool should_yield = is_oversubscribed || idle_time_ > TuningProfile::Wait::spin_time_before_yield;
    return should_yield ? WaitAction::yield : WaitAction::spin;
  }

  // From then on a poll may as well be slower, and leave the core to its other hardware thread.
  bool is_spin_long() const { return start_time_ != 0; }

  // For a caller that sleeps, and so cannot count polls in place of reading the clock.
  void read_clock_next() { poll_count_ = polls_per_clock_read - 1; }

  // After an action other than `spin`: whether to handle the stall now. That is due each time that it has
  // doubled.
  bool is_stall_due() {
    if (idle_time_ < stall_threshold_) return false;
    stall_threshold_ = 2 * idle_time_;
    return true;
  }
  Nanoseconds get_idle_time() const { return idle_time_; }

 private:
  static constexpr unsigned polls_per_clock_read = 64;

  unsigned poll_count_ = 0;
  Nanoseconds start_time_ = 0, idle_time_ = 0, stall_threshold_ = 0;
};

}  // namespace weft
