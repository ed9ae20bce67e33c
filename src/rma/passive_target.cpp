// Passive target synchronization: locks, and the flushes within them.
#include "base/check.hpp"
#include "message/wait.hpp"
#include "rma/epoch_state.hpp"

namespace weft::rma {

void EpochState::request_lock(TargetState& target, LockMode mode, bool is_nocheck) {
  if (!is_nocheck && target.lock != nullptr) {
    memory_.get_node_group().start(target.lock_request, *target.lock, mode);
  } else if (!is_nocheck) {
    // The target may still have a request that this rank has abandoned.
    if (const Error* revocation = comm_.get_context().find_revocation(Subcontext::user, 0))
      throw Error(*revocation);
    target.access.use_channel().send_sync(mode == LockMode::shared ? SyncMessage::lock_shared
                                                                   : SyncMessage::lock_exclusive);
  }
  target.is_in_epoch = true;
  target.is_open = target.is_nocheck = is_nocheck;
}

const Error* EpochState::wait_for_lock(TargetState& target) {
  LockRequest& request = target.lock_request;
  const Peer& peer = target.access.get_peer();
  while (request.is_deferring() && !request.try_acquire()) progress_once(comm_.get_progress());
  // A lock in shared memory does not depend on the target's process.
  wait_until(
      comm_.get_progress(),
      [&] {
        return target.is_open ||
               (request.is_started() ? memory_.get_node_group().try_acquire(request) : !peer.is_active()) ||
               comm_.get_context().is_revoked();
      },
      [&] { return WaitReason("waiting for the lock on the window of", target.rank); });
  if (!target.is_open && !request.is_held()) {
    request = {};
    target.is_nocheck = true;  // so that it is sent no unlock
    const Error* revocation = comm_.get_context().find_revocation(Subcontext::user, 0);
    return revocation != nullptr ? revocation : &peer.get_error();
  }
  target.is_open = true;
  return nullptr;
}

void EpochState::lock(int rank, LockMode mode, bool is_nocheck) {
  if (epoch_ != AccessEpoch::lock) require_no_access_epoch();
  TargetState& target = targets_.get(rank);
  if (target.is_in_epoch)
    fail(ErrorClass::rma_sync, "rank is {}, which this process has locked already", rank);
  request_lock(target, mode, is_nocheck);
  begin_epoch(AccessEpoch::lock, CompletionMethod::ack);
  ++lock_count_;
  if (target.lock_request.is_started())
    target.is_open = memory_.get_node_group().try_acquire(target.lock_request);
  if (target.is_open) return;
  if (const Error* error = wait_for_lock(target)) [[unlikely]] {
    target.is_in_epoch = false;
    if (--lock_count_ == 0) epoch_ = AccessEpoch::none;
    throw Error(*error);
  }
}

// A rank outside the node group is locked by the first operation on it, so the cost follows the ranks in use.
void EpochState::lock_all(bool is_nocheck) {
  require_no_access_epoch();
  begin_epoch(AccessEpoch::lock_all, CompletionMethod::ack);
  is_lock_all_nocheck_ = is_nocheck;
  holds_node_locks_ = !is_nocheck && memory_.get_node_group().try_lock_all();
  if (is_nocheck || holds_node_locks_) return;
  for (const int rank : memory_.get_node_group().get_ranks()) admit_slow(targets_.get(rank));
}

void EpochState::begin_unlock(TargetState& target) {
  if (target.lock == nullptr && !target.is_nocheck) {
    target.access.find_channel()->wait_before_sync();
    target.access.use_channel().send_sync(SyncMessage::unlock, true);
  } else if (OriginChannel* channel = target.access.find_channel()) {
    channel->request_ack();
  }
}

[[gnu::always_inline]] inline const Error* EpochState::finish_unlock(TargetState& target) {
  const Error* error = nullptr;
  if (OriginChannel* channel = target.access.find_channel()) {
    error = channel->complete(Completion::remote);
    channel->wait_for_sends();
    if (error != nullptr) channel->discard_lost_operations();
  }
  if (target.lock_request.is_started()) memory_.get_node_group().release(target.lock_request);
  target.is_in_epoch = target.is_open = false;
  return error;
}

void EpochState::unlock(int rank) {
  TargetState& target = targets_.get(rank);
  if (epoch_ != AccessEpoch::lock || !target.is_open)
    fail(ErrorClass::rma_sync, "rank is {}, which MPI_Win_lock has not locked", rank);
  begin_unlock(target);
  const bool releases_atomically = target.lock_request.is_started();
  const Error* error = finish_unlock(target);
  releases_atomically ? fence_after_atomic() : memory_fence();
  if (--lock_count_ == 0) epoch_ = AccessEpoch::none;
  poll_periodically();
  report_errors(error);
}

void EpochState::unlock_all() {
  if (epoch_ != AccessEpoch::lock_all)
    fail(ErrorClass::rma_sync, "win has no epoch that MPI_Win_lock_all has opened");
  const Error* error = nullptr;
  for (TargetState* target : epoch_targets_) begin_unlock(*target);
  for (TargetState* target : epoch_targets_) {
    if (const Error* target_error = finish_unlock(*target)) error = target_error;
  }
  if (holds_node_locks_) memory_.get_node_group().unlock_all();
  holds_node_locks_ ? fence_after_atomic() : memory_fence();
  epoch_targets_.clear();
  epoch_ = AccessEpoch::none;
  poll_periodically();
  report_errors(error);
}

void EpochState::flush_slow(int rank, Completion completion) {
  const TargetState* target = targets_.find(rank);
  if (epoch_ != AccessEpoch::lock_all &&
      (epoch_ != AccessEpoch::lock || target == nullptr || !target->is_open)) [[unlikely]] {
    if (epoch_ != AccessEpoch::lock) fail(ErrorClass::rma_sync, "rank is {}, which is not locked", rank);
    return report_tolerated("the rank of a flush is {}, which is not locked; the call does nothing", rank);
  }
  const bool is_busy = target != nullptr && target->access.is_busy();
  const Error* error = is_busy ? target->access.find_channel()->complete(completion) : nullptr;
  // An ack orders the active messages, and a memory fence would only wait for the stores of this rank's
  // frames. A cross-memory copy ends with the kernel's atomic release of the pages.
  if (target != nullptr && !target->access.is_direct()) {
    fence_after_atomic();
    poll_periodically();
  } else {
    finish_flush(completion);
  }
  report_errors(error);
}

void EpochState::flush_all(Completion completion) {
  if (epoch_ != AccessEpoch::lock && epoch_ != AccessEpoch::lock_all)
    fail(ErrorClass::rma_sync, "no rank of win is locked");
  const Error* error = targets_.get_busy_targets().complete_all(completion);
  finish_flush(completion);
  report_errors(error);
}

void EpochState::sync() {
  memory_.is_fully_mapped() ? poll_periodically() : poll();
  memory_fence();
}

}  // namespace weft::rma
