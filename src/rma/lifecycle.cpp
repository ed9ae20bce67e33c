#include "rma/lifecycle.hpp"

#include "comm/fault/fault_state.hpp"
#include "message/wait.hpp"
#include "rma/target_table.hpp"

namespace weft::rma {
namespace {

template <class Header>
void send_message(Peer& peer, SyncMessage message, const Header& header) {
  peer.post_or_fail(Frame::create(FrameKind::window_signal, header, encode_flags(message, false)));
}

}  // namespace

void Lifecycle::send_request(int rank, SyncMessage message, bool is_revoked) {
  send_message(
      channel_.get_peer(rank), message,
      LifecycleRequest{memory_.get_info(rank).window, targets_.get_window_id(), is_revoked ? 1U : 0U});
}

void Lifecycle::ask_all_ranks(SyncMessage message, const char* description, bool is_revoked) {
  for (int rank = 0; rank < channel_.size(); ++rank) {
    if (rank == channel_.get_rank()) continue;
    awaited_ranks_.insert(rank);
    send_request(rank, message, is_revoked);
  }
  for (int rank = 0; rank < channel_.size(); ++rank) {
    const Peer& peer = channel_.get_peer(rank);
    wait_until(
        channel_.get_progress(), [&] { return !awaited_ranks_.contains(rank) || !peer.is_active(); },
        [&] { return WaitReason(description, rank); });
  }
}

// If the collective has succeeded on any rank, then all have entered it without an error, and it has served
// its purpose. A rank that is asked before it knows answers no, and then has to ask too.
void Lifecycle::finish_creation(FunctionRef<void()> run_collective) {
  try {
    run_collective();
  } catch (const Error& error) {
    if (!is_caused_by_fault(error, channel_)) throw;
    reported_error_ = std::make_unique<Error>(error);
  }
  if (reported_error_) {
    ask_all_ranks(SyncMessage::creation_request, "creating a window with",
                  reported_error_->get_error_class() == ErrorClass::revoked);
    if (!is_created_elsewhere_) throw Error(*reported_error_);
  }
  phase_ = Phase::created;
}

void Lifecycle::begin_free() {
  phase_ = Phase::freeing;
  unschedule();
  for (const int rank : std::exchange(free_requesters_, {}))
    send_message(channel_.get_peer(rank), SyncMessage::free_ack, memory_.get_info(rank).window);
}

// A barrier that fails may return before the other ranks have entered it, while they still access this rank's
// memory.
void Lifecycle::wait_for_survivors() {
  channel_.get_progress().secondaries.acquire_all();  // the agreement may be in any context
  ask_all_ranks(SyncMessage::free_request, "waiting for MPI_Win_free on");
}

// A rank that recovers from an error may skip MPI_Win_free, or call it after it has shrunk its communicator.
bool Lifecycle::run() {
  const size_t answered_count = std::erase_if(free_requesters_, [&](int rank) {
    Peer& peer = channel_.get_peer(rank);
    if (!peer.is_active()) return true;
    const std::optional<AgreementId> agreement = FaultState::find_open_agreement(peer);
    if (!agreement) return false;
    const TargetState* target = targets_.find(rank);
    if (OriginChannel* origin = target != nullptr ? target->access.find_channel() : nullptr) {
      origin->request_ack();
      if (!origin->is_idle()) return false;
    }
    send_message(
        peer, SyncMessage::in_agreement,
        AgreementNotice{memory_.get_info(rank).window, static_cast<std::uint32_t>(agreement->progress_index),
                        agreement->context, agreement->sequence});
    return true;
  });
  if (!free_requesters_.empty()) channel_.get_progress().schedule(*this);
  return answered_count > 0;
}

Peer* Lifecycle::find_awaited_peer() const { return &channel_.get_peer(free_requesters_.front()); }

void Lifecycle::on_task_error(const Error& error) { channel_.get_progress().abort_on_error(error); }

void Lifecycle::on_frame(Lifecycle* lifecycle, Peer& sender, const Frame& frame) {
  if (lifecycle != nullptr) return lifecycle->on_message(sender, frame);
  const WindowId sender_window = frame.get_header<LifecycleRequest>().sender_window;
  if (get_sync_message(frame) == SyncMessage::free_request)
    send_message(sender, SyncMessage::free_ack, sender_window);
  if (get_sync_message(frame) == SyncMessage::creation_request)
    send_message(sender, SyncMessage::not_created, sender_window);
}

void Lifecycle::on_message(Peer& sender, const Frame& frame) {
  const int rank = channel_.get_group().find_rank(sender.index);
  if (rank == no_rank) fail_malformed(sender);
  const auto request = frame.get_header<LifecycleRequest>();
  switch (get_sync_message(frame)) {
    case SyncMessage::creation_request:
      if (phase_ == Phase::creating && !reported_error_)
        reported_error_ =
            std::make_unique<Error>(Revocation{.is_by_program = request.is_revoked != 0}.create_error());
      return send_message(sender, phase_ == Phase::creating ? SyncMessage::not_created : SyncMessage::created,
                          request.sender_window);
    case SyncMessage::free_request:
      if (phase_ == Phase::freeing) return send_message(sender, SyncMessage::free_ack, request.sender_window);
      free_requesters_.push_back(rank);
      return channel_.get_progress().schedule(*this);
    case SyncMessage::in_agreement: {
      const auto notice = frame.get_header<AgreementNotice>();
      if (phase_ != Phase::freeing) fail_malformed(sender);
      // Then the sender is only slower than this rank, and may go on to access the window.
      if (FaultState::has_started(channel_.get_progress(),
                                  {static_cast<int>(notice.progress_index), notice.context, notice.sequence}))
        return send_request(rank, SyncMessage::free_request);
      break;
    }
    case SyncMessage::created: is_created_elsewhere_ = true; break;
    case SyncMessage::not_created:
    case SyncMessage::free_ack: break;
    default: fail_malformed(sender);
  }
  awaited_ranks_.erase(rank);
}

}  // namespace weft::rma
