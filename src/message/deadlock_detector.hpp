// Detects a deadlock in a job on one host.
//
// A rank is blocked when it sleeps in a call and only another rank could wake it. It keeps polling, and
// counts its empty polls. Rank 0 records the counts once all ranks are blocked. If each then completes one
// more empty poll, and no frame is in the network, no rank has anything left to see. A rank that is slow or
// stopped does not poll, so it is never taken for blocked.
#pragma once

#include <optional>
#include <vector>

#include "base/function_ref.hpp"
#include "base/system.hpp"
#include "job/job.hpp"

namespace weft {

class DeadlockDetector {
 public:
  // No sleep lasts longer.
  static constexpr Nanoseconds interval = 250 * millisecond;

  DeadlockDetector(const Job& job, WaitState& state) : job_(job), state_(state) {}

  // Call after the last empty poll before sleeping. `has_external_source` says that something outside the job
  // could end the wait. It may end the job.
  void record_blocked(bool has_external_source, Count frames_in_flight, FunctionRef<WaitReason()> describe);

  // Call whenever a wait ends or finds work.
  void clear_blocked() {
    if (last_record_time_ != 0) [[unlikely]]
      clear_state();
  }

 private:
  struct Snapshot {
    std::uint64_t blocked_epoch, empty_poll_count;
  };

  void clear_state();
  bool are_other_threads_blocked();
  bool is_deadlocked();

  const Job& job_;
  WaitState& state_;
  Nanoseconds last_record_time_ = 0;
  std::optional<std::uint64_t> thread_fingerprint_;
  std::vector<Snapshot> first_snapshots_;  // rank 0's, from when it first saw all ranks blocked
};

}  // namespace weft
