#include "rma/target_table.hpp"

#include "base/id_table.hpp"
#include "comm/fault/fault_state.hpp"

namespace weft::rma {
namespace {

constinit NoDestructor<IdTable<TargetTable, WindowId>> windows;

}  // namespace

TargetState::TargetState(WindowMemory& memory, BusyTargets& busy_targets, Peer& peer, int target_rank)
    : access(memory, busy_targets, peer, target_rank), rank(target_rank) {
  const NodeGroup& node_group = memory.get_node_group();
  if (const int node_rank = node_group.find_node_rank(rank); node_rank != no_rank)
    lock = &node_group.get_state(node_rank).lock;
}

// No frame for a window arrives before this rank has created one, so this is early enough to set the
// handlers.
TargetTable::TargetTable(const Channel& channel, WindowMemory& memory)
    : targets_(channel.size()), channel_(channel), memory_(memory), window_id_(windows->insert(this)) {
  ProgressContext& progress = channel.get_progress();
  progress.set_frame_handler(FrameKind::window_access, dispatch_frame<&TargetTable::on_operation>);
  progress.set_frame_handler(FrameKind::window_type, dispatch_frame<&TargetTable::on_type_definition>);
  progress.set_frame_handler(FrameKind::window_signal, dispatch_signal);
  progress.set_frame_handler(FrameKind::window_reply, dispatch_frame<&TargetTable::on_reply>);
  progress.add_observer(*this);
  if (memory.is_fully_mapped()) return;
  serving_progress_ = &progress;
  ++progress.pending_operation_count;
  progress.expect_background_progress();
}

void TargetTable::clear() {
  if (cache_.table == this) cache_ = {};
  if (window_id_ != 0) windows->erase(std::exchange(window_id_, 0));
  if (is_linked()) unlink();
  if (serving_progress_ != nullptr) --std::exchange(serving_progress_, nullptr)->pending_operation_count;
  busy_targets_.clear();
  targets_.clear();
}

TargetState& TargetTable::create_target(int rank) {
  targets_.set(rank, std::make_unique<TargetState>(memory_, busy_targets_, channel_.get_peer(rank), rank));
  return *find(rank);
}

TargetHandler& TargetTable::create_handler(TargetState& origin) {
  origin.handler = std::make_unique<TargetHandler>(origin.access.get_peer(),
                                                   memory_.get_info(origin.rank).window, memory_);
  return *origin.handler;
}

[[gnu::always_inline]] inline TargetState& TargetTable::get_sender(const Peer& sender) {
  if (&sender != last_sender_) [[unlikely]] {
    const int rank = channel_.get_group().find_rank(sender.index);
    if (rank == no_rank) fail_malformed(sender);
    last_sender_state_ = &get(rank);
    last_sender_ = &sender;
  }
  return *last_sender_state_;
}

template <TargetTable::FrameMethod method>
void TargetTable::dispatch_frame(Peer& sender, const Frame& frame, const Byte* payload) {
  TargetTable* table = windows->find(frame.get_header<WindowId>());
  // No rank waits for the last unlock, so that frame may find its window freed.
  if (table != nullptr) (table->*method)(table->get_sender(sender), frame, payload);
}

// A frame of the lifecycle may arrive before the window is ready for the sender's TargetState.
void TargetTable::dispatch_signal(Peer& sender, const Frame& frame, const Byte* payload) {
  if (!Lifecycle::is_own_frame(frame)) [[likely]]
    return dispatch_frame<&TargetTable::on_sync_frame>(sender, frame, payload);
  TargetTable* table = windows->find(frame.get_header<WindowId>());
  Lifecycle::on_frame(table != nullptr ? &table->lifecycle_ : nullptr, sender, frame);
}

void TargetTable::on_operation(TargetState& origin, const Frame& frame, const Byte* payload) {
  get_handler(origin).on_operation(frame, payload);
  if (get_sync_message(frame) != SyncMessage::none) on_sync_message(origin, get_sync_message(frame));
}

void TargetTable::on_type_definition(TargetState& origin, const Frame& frame, const Byte* payload) {
  get_handler(origin).on_type_definition(frame, payload);
}

void TargetTable::on_sync_frame(TargetState& sender, const Frame& frame, const Byte* /*payload*/) {
  if (OriginChannel* channel = sender.access.find_channel())
    channel->on_ack(frame.get_header<Ack>().operation_count);
  if (is_ack_requested(frame)) get_handler(sender).send_ack();
  if (get_sync_message(frame) != SyncMessage::none) on_sync_message(sender, get_sync_message(frame));
}

void TargetTable::on_sync_message(TargetState& sender, SyncMessage message) {
  switch (message) {
    case SyncMessage::lock_shared: get_handler(sender).on_lock(LockMode::shared); break;
    case SyncMessage::lock_exclusive: get_handler(sender).on_lock(LockMode::exclusive); break;
    case SyncMessage::lock_granted: sender.is_open = true; break;
    case SyncMessage::unlock: get_handler(sender).on_unlock(); break;
    case SyncMessage::post: ++sender.post_count; break;
    case SyncMessage::complete: ++sender.complete_count; break;
    case SyncMessage::fence: ++sender.fence_count; break;
    default: fail_malformed(sender.access.get_peer());
  }
}

void TargetTable::on_reply(TargetState& target, const Frame& frame, const Byte* payload) {
  OriginChannel* channel = target.access.find_channel();
  if (channel == nullptr) fail_malformed(target.access.get_peer());
  const auto ack = frame.get_header<Ack>();
  if (ack.is_rejected != 0 && rejection_reason_.empty())
    rejection_reason_.assign(reinterpret_cast<const char*>(payload), frame.length);
  channel->on_reply(ack, payload, frame.length);
}

void TargetTable::throw_rejection() {
  throw Error(ErrorClass::rma_range,
              "the target rejected an operation: " + std::exchange(rejection_reason_, {}));
}

// A wait for the peer needs no notification, since its predicate tests the peer's state.
void TargetTable::on_peer_inactive(Peer& peer) {
  const int rank = channel_.get_group().find_rank(peer.index);
  // The origins on other nodes wait for that lock too.
  if (Object* comm = channel_.get_context().owner;
      comm != nullptr && memory_.get_node_group().has_abandoned_lock(rank))
    FaultState::get(*static_cast<Communicator*>(comm)).revoke({});
  const TargetState* target = rank != no_rank ? find(rank) : nullptr;
  if (target == nullptr || &target->access.get_peer() != &peer) return;
  if (OriginChannel* channel = target->access.find_channel()) channel->on_target_lost();
  if (target->handler) target->handler->on_origin_lost();
}

void TargetTable::visit_awaited_peers(FunctionRef<void(Peer&)> visit) const {
  for (const TargetAccess* access : busy_targets_.get_targets()) {
    const TargetState& target = *find(access->get_rank());
    if (access->find_channel()->is_awaiting_reply() || (target.is_in_epoch && !target.is_open))
      visit(access->get_peer());
  }
}

}  // namespace weft::rma
