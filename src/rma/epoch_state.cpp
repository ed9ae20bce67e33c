// What all synchronization modes share: which epoch is open, and when an operation may begin.
#include "rma/epoch_state.hpp"

#include "message/wait.hpp"

namespace weft::rma {

void EpochState::poll() {
  calls_until_poll_ = Tuning::calls_per_poll;
  progress_once(comm_.get_progress());
}

void EpochState::require_no_access_epoch() const {
  const char* open_epoch = nullptr;
  switch (epoch_) {
    case AccessEpoch::none: return;
    case AccessEpoch::fence:
      open_epoch = has_operation_since_fence_ ? "operations that no MPI_Win_fence has completed" : nullptr;
      break;
    case AccessEpoch::start: open_epoch = "an MPI_Win_start without its MPI_Win_complete"; break;
    case AccessEpoch::lock: open_epoch = "an MPI_Win_lock without its MPI_Win_unlock"; break;
    case AccessEpoch::lock_all: open_epoch = "an MPI_Win_lock_all without its MPI_Win_unlock_all"; break;
  }
  if (open_epoch != nullptr) fail(ErrorClass::rma_sync, "win has {}", open_epoch);
}

void EpochState::require_no_exposure_epoch() const {
  if (is_exposed_) fail(ErrorClass::rma_sync, "win has an MPI_Win_post without its MPI_Win_wait");
}

void EpochState::require_no_epoch() const {
  require_no_access_epoch();
  require_no_exposure_epoch();
}

void EpochState::admit_slow(TargetState& target) {
  if (epoch_ == AccessEpoch::none)
    fail(ErrorClass::rma_sync,
         "win has no access epoch: call MPI_Win_fence, MPI_Win_start or MPI_Win_lock first");
  if (!target.is_in_epoch) {
    if (epoch_ != AccessEpoch::lock_all) {
      fail(ErrorClass::rma_sync, "target_rank is {}, which is not {}", target.rank,
           epoch_ == AccessEpoch::lock ? "locked" : "in the group of MPI_Win_start");
    }
    request_lock(target, LockMode::shared,
                 is_lock_all_nocheck_ || (holds_node_locks_ && target.lock != nullptr));
    epoch_targets_.push_back(&target);
  }
  if (const Error* error = epoch_ == AccessEpoch::start ? wait_for_post(target) : wait_for_lock(target))
    throw Error(*error);
}

}  // namespace weft::rma
