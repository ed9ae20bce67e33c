#include "message/deadlock_detector.hpp"

#include "base/settings.hpp"
#include "base/threads.hpp"

namespace weft {

// Any thread may call MPI at any thread level, so each must have slept, with no way to wake but through
// another thread, since the last call of this.
bool DeadlockDetector::are_other_threads_blocked() {
  const std::optional<std::uint64_t> fingerprint = get_blocked_threads_fingerprint();
  const auto previous = std::exchange(thread_fingerprint_, fingerprint);
  return fingerprint && (fingerprint == previous || fingerprint == no_other_threads);
}

void DeadlockDetector::record_blocked(bool has_external_source, Count frames_in_flight,
                                      FunctionRef<WaitReason()> describe) {
  const Nanoseconds time = get_time_ns();
  if (last_record_time_ != 0 && time - last_record_time_ < interval * 3 / 4) return;
  state_.store_reason(describe());
  if (std::exchange(last_record_time_, time) == 0) return;  // most sleeps are short, and need nothing more

  // Under a debugger, the user wants to inspect the hang.
  if (has_external_source || job_.get_segment().get_ranks() != job_.size() || !settings::deadlock.is("end") ||
      is_being_traced() || !are_other_threads_blocked()) {
    state_.blocked_epoch = 0;
    return;
  }
  state_.frames_in_flight = frames_in_flight;
  const std::uint64_t poll_count = ++state_.empty_poll_count;
  if (state_.blocked_epoch == 0) state_.blocked_epoch = poll_count;
  if (job_.get_rank() == 0 && is_deadlocked()) {
    abort_job(1, "Weft: deadlock: every rank is blocked, and no message is on its way" +
                     format_wait_report(job_.get_segment().load_wait_reasons()));
  }
}

void DeadlockDetector::clear_state() {
  last_record_time_ = 0;
  thread_fingerprint_.reset();
  state_.blocked_epoch = 0;
  state_.store_reason({});
}

bool DeadlockDetector::is_deadlocked() {
  const auto get_state = [&](int rank) -> const WaitState& {
    return job_.get_segment().get_control_block(rank).wait_state;
  };
  std::vector<Snapshot> snapshots;
  Count frames_in_flight = 0;
  for (int rank = 0; rank < job_.size(); ++rank) {
    const std::uint64_t poll_count = get_state(rank).empty_poll_count;
    frames_in_flight += get_state(rank).frames_in_flight;
    snapshots.push_back({get_state(rank).blocked_epoch, poll_count});
    if (snapshots.back().blocked_epoch == 0) return false;
  }
  bool same_epochs = !first_snapshots_.empty();
  bool all_polled = true;
  for (size_t rank = 0; rank < first_snapshots_.size(); ++rank) {
    same_epochs &= snapshots[rank].blocked_epoch == first_snapshots_[rank].blocked_epoch;
    // The first poll that is counted may have begun before the first snapshot had ended.
    all_polled &= snapshots[rank].empty_poll_count >= first_snapshots_[rank].empty_poll_count + 2;
  }
  if (same_epochs) return all_polled && frames_in_flight == 0;
  // The baseline counts must all be read after every rank was seen blocked.
  first_snapshots_ = std::move(snapshots);
  for (int rank = 0; rank < job_.size(); ++rank)
    first_snapshots_[rank].empty_poll_count = get_state(rank).empty_poll_count;
  return false;
}

}  // namespace weft
