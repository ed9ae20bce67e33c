// Active target synchronization: fence; and post, start, complete and wait.
#include "collective/blocking.hpp"
#include "message/wait.hpp"
#include "rma/epoch_state.hpp"

namespace weft::rma {
namespace {

// Returns null once `has_arrived` is true, or the error of a sender that is lost before that.
template <class Predicate>
const Error* wait_for_sync_message(TargetState& sender, const char* description,
                                   const Predicate& has_arrived) {
  Peer& peer = sender.access.get_peer();
  if (has_arrived()) return nullptr;
  peer.connection.open();  // only a connected peer is monitored
  wait_for_frames(
      peer.progress, [&] { return has_arrived() || !peer.is_active(); },
      [&] { return WaitReason(description, sender.rank); });
  return has_arrived() ? nullptr : &peer.get_error();
}

}  // namespace

// Between two ranks, the sync message follows the operations, and no third rank can overtake them. So they
// need no ack, and the whole fence takes one message latency.
const Error* EpochState::fence_with_peer(TargetState& other) {
  OriginChannel& channel = other.access.use_channel();
  const bool may_be_rejected = memory_.is_dynamic();
  // A rank's own accumulates may go through the network.
  const TargetState* self = targets_.find(comm_.get_rank());
  if (self != nullptr && self->access.is_busy()) self->access.find_channel()->wait_before_sync();
  channel.wait_before_sync();
  channel.send_sync(SyncMessage::fence, may_be_rejected);
  const Error* sync_error =
      wait_for_sync_message(other, "waiting for", [&] { return other.fence_count > 0; });
  if (sync_error == nullptr) --other.fence_count;
  const Error* channel_error = channel.complete(may_be_rejected ? Completion::remote : Completion::local);
  channel.wait_for_sends();
  return sync_error != nullptr ? sync_error : channel_error;
}

void EpochState::fence(bool is_last) {
  if (epoch_ != AccessEpoch::fence) require_no_access_epoch();
  require_no_exposure_epoch();
  const bool is_pairwise = comm_.size() == 2 && !memory_.is_fully_mapped();
  BusyTargets& busy_targets = targets_.get_busy_targets();
  const Error* error = is_pairwise ? fence_with_peer(targets_.get(1 - comm_.get_rank()))
                                   : busy_targets.complete_all(Completion::remote);
  if (error != nullptr) busy_targets.discard_lost_operations();
  // Before the barrier, which may throw.
  begin_epoch(is_last ? AccessEpoch::none : AccessEpoch::fence,
              is_pairwise ? CompletionMethod::sync_message : CompletionMethod::ack);
  has_operation_since_fence_ = false;
  if (!is_pairwise) {
    const bool should_use_counter =
        comm_.size() <= Tuning::max_counter_barrier_size && memory_.is_single_node();
    should_use_counter ? memory_.get_node_group().run_counter_barrier() : barrier(comm_);
  }
  report_errors(error);
}

void EpochState::resolve_group(const Group& group, std::vector<TargetState*>& states) {
  states.clear();
  for (int i = 0; i < group.size(); ++i) {
    const int rank = comm_.get_group().find_rank(group.get_peer_index(i));
    if (rank == no_rank) {
      states.clear();
      fail(ErrorClass::group, "rank {} of group is not in the window's group", i);
    }
    states.push_back(&targets_.get(rank));
  }
}

void EpochState::post(const Group& origins, bool is_nocheck) {
  if (epoch_ == AccessEpoch::fence) require_no_access_epoch();
  require_no_exposure_epoch();
  resolve_group(origins, pending_origins_);
  is_exposed_ = true;
  for (TargetState* origin : pending_origins_) {
    // Only a connected peer is monitored.
    is_nocheck ? origin->access.get_peer().connection.open()
               : origin->access.use_channel().send_sync(SyncMessage::post);
  }
}

void EpochState::start(const Group& targets, bool is_nocheck) {
  require_no_access_epoch();
  resolve_group(targets, epoch_targets_);
  begin_epoch(AccessEpoch::start, CompletionMethod::sync_message);
  for (TargetState* target : epoch_targets_) {
    target->is_in_epoch = true;
    target->is_open = is_nocheck;
  }
  // The program's own loads and stores cannot wait for a post, as operations do.
  if (memory_.get_flavor() != Flavor::shared) return;
  for (TargetState* target : epoch_targets_) admit(*target);
}

// Another thread may consume the post first.
const Error* EpochState::wait_for_post(TargetState& target) {
  const Error* error = wait_for_sync_message(target, "waiting for MPI_Win_post on",
                                             [&] { return target.is_open || target.post_count > 0; });
  if (error == nullptr && !std::exchange(target.is_open, true)) --target.post_count;
  return error;
}

void EpochState::complete() {
  if (epoch_ != AccessEpoch::start)
    fail(ErrorClass::rma_sync, "win has no epoch that MPI_Win_start has opened");
  const bool may_be_rejected = memory_.is_dynamic();
  const Error* error = nullptr;
  // The targets that have posted need not wait for those that have not.
  std::partition(epoch_targets_.begin(), epoch_targets_.end(),
                 [](TargetState* target) { return target->is_open; });
  for (TargetState* target : epoch_targets_) {
    if (const Error* post_error = wait_for_post(*target)) error = post_error;
    OriginChannel& channel = target->access.use_channel();
    channel.wait_before_sync();  // the target may change its memory once it has the message
    channel.send_sync(SyncMessage::complete, may_be_rejected);
    target->is_in_epoch = target->is_open = false;
  }
  BusyTargets& busy_targets = targets_.get_busy_targets();
  if (const Error* channel_error =
          busy_targets.complete_all(may_be_rejected ? Completion::remote : Completion::local))
    error = channel_error;
  if (error != nullptr) busy_targets.discard_lost_operations();
  epoch_targets_.clear();
  epoch_ = AccessEpoch::none;
  report_errors(error);
}

// Returns true when every origin has completed or is lost.
bool EpochState::consume_completes() {
  for (; !pending_origins_.empty(); pending_origins_.pop_back()) {
    TargetState& origin = *pending_origins_.back();
    if (origin.complete_count > 0) {
      --origin.complete_count;
    } else if (const Peer& peer = origin.access.get_peer(); !peer.is_active()) {
      exposure_error_ = &peer.get_error();
    } else {
      return false;
    }
  }
  return true;
}

void EpochState::require_exposure_epoch() const {
  if (!is_exposed_) fail(ErrorClass::rma_sync, "win has no epoch that MPI_Win_post has opened");
}

void EpochState::end_exposure_epoch() {
  is_exposed_ = false;
  if (exposure_error_ != nullptr) throw Error(*std::exchange(exposure_error_, nullptr));
}

void EpochState::wait() {
  require_exposure_epoch();
  wait_until(
      comm_.get_progress(), [&] { return consume_completes(); },
      [&] { return WaitReason("waiting for MPI_Win_complete on", pending_origins_.back()->rank); });
  end_exposure_epoch();
}

bool EpochState::test() {
  require_exposure_epoch();
  if (!consume_completes()) progress_once(comm_.get_progress());
  if (!consume_completes()) return false;
  end_exposure_epoch();
  return true;
}

}  // namespace weft::rma
