#include "message/peer.hpp"

#include "message/progress_context.hpp"

namespace weft {
namespace {

// Bypasses the backlog, which the failure is about to discard.
bool try_send_reset(Connection* transport, std::string_view reason) try {
  if (transport == nullptr) return false;
  reason = reason.substr(0, max_unsplit_payload);
  transport->open();
  Byte* payload = transport->reserve(std::ssize(reason));
  if (payload == nullptr) return false;
  copy_bytes(payload, reason.data(), std::ssize(reason));
  Frame frame = Frame::create(FrameKind::connection_reset);
  frame.length = static_cast<std::uint32_t>(reason.size());
  transport->publish(frame);
  return true;
} catch (const std::exception&) {
  return false;
}

}  // namespace

std::string Peer::get_name() const {
  return format_text("rank {}{}", id.rank, is_foreign ? " of another job" : "");
}

void Peer::deactivate(PeerState state, Error error) {
  state_ = state;
  error_ = std::move(error);
  connection.disable();
  protocol.inject_limit = -1;
  progress.on_peer_inactive(*this);
}

void Peer::mark_finalized() {
  if (is_active())
    deactivate(PeerState::finalized, {ErrorClass::proc_aborted, get_name() + " has finalized MPI"});
}

void Peer::mark_failed(const Error& cause) {
  if (!is_active()) return;
  deactivate(PeerState::failed,
             {cause.get_error_class(), format_text("{} is lost: {}", get_name(), cause.what())});
}

void Peer::reset_connection(const Error& cause) {
  if (!is_active()) return;
  // A rank of this job that is not told would wait for this one for ever.
  if (!try_send_reset(connection.get_transport(), cause.what()) && !is_foreign)
    progress.abort_on_error(cause);
  deactivate(PeerState::failed, {cause.get_error_class(),
                                 format_text("the connection to {} failed: {}", get_name(), cause.what())});
}

void Peer::monitor() {
  if (!is_active() || connection.get_transport() != nullptr) return;
  try {
    connection.attach(progress.get_transports().connect(id));
  } catch (const Error& error) {
    mark_failed(error);
  }
}

void Peer::post_or_fail(const Frame& frame, std::span<const Byte> payload) try {
  connection.post(frame, payload);
} catch (const Error& error) {
  mark_failed(error);
}

bool Peer::has_transfer_in_progress() const {
  return connection.has_pending_streams() || connection.receive_stream != nullptr ||
         !protocol.awaiting_cts.empty() || !protocol.awaiting_data.empty() || !protocol.awaiting_read.empty();
}

}  // namespace weft
