// How a connection is monitored, fails, closes and is freed.
#include <rdma/fi_errno.h>

#include <chrono>
#include <thread>

#include "transport/fabric/connection.hpp"

namespace weft::fabric {
namespace {

using Kind = Operation::Kind;

// A launcher that sees a rank die names it and ends the job. The other ranks give it this long to do so.
constexpr Nanoseconds launcher_grace_period = second;

// How long release() waits for the provider to give up the user's memory. Once a peer has exited and all that
// it had sent has been read, nothing can drive its transfers, so they may be left posted.
constexpr Nanoseconds exited_peer_release_timeout = 200 * millisecond;
constexpr Nanoseconds unreachable_peer_release_timeout = 5 * second;
constexpr Nanoseconds live_peer_release_timeout = 60 * second;

bool is_sending_in_place(const Operation& send) {
  return !send.is_complete && !send.in_place_payload.empty();
}

}  // namespace

// Only a reset is posted from now on.
void FabricConnection::mark_failed(const Error& error) {
  if (failure_) return;
  failure_ = error;
  failure_time_ = get_time_ns();
  close_handshake_.start();
  context_.endpoint.get_registration_cache().clear();  // the peer must not read a buffer that is reused
  transfers_.discard_queued();
  queued_.clear();
  try {
    if (!is_peer_lost()) enqueue(create_packet(PacketKind::reset));
  } catch (const std::exception&) {  // NOLINT(bugprone-empty-catch): the peer's next ping gets a reset
  }
}

// A provider's retransmissions to a stopped peer may time out, and a control packet carries no data.
void FabricConnection::on_send_error(const Operation& operation, int error) {
  if (operation.kind == Kind::control_send) {
    if (failure_detector_.is_peer_stopped()) return;
    if (get_header(operation).kind == PacketKind::syn &&
        ++connect_handshake_.failure_count <= ConnectHandshake::max_failure_count) {
      return;
    }
  }
  mark_failed(format_text("a send to it failed: {}", fi_strerror(error)));
}

void FabricConnection::on_transfer_error(int error) {
  mark_failed(format_text("an access to its memory failed: {}", fi_strerror(error)));
}

void FabricConnection::run_failure_detector(Nanoseconds elapsed) try {
  using Status = FailureDetector::Status;
  if (is_peer_lost()) return;
  const Nanoseconds timeout = context_.monitor.timeout;
  const Status status = failure_detector_.check(elapsed);
  has_peer_exited_ = status == Status::exited;
  has_timed_out_ = status == Status::timed_out;
  if (has_peer_exited_) return mark_failed("its process has exited");
  if (has_timed_out_)
    return mark_failed(format_text("it has not responded within WEFT_PEER_TIMEOUT, {} s", timeout / second));
  if (failure_ || close_handshake_.has_received_fin) return;

  // While the peer is stopped, or its pings are queued behind data, a missing packet may still be on its way.
  if (!is_released_ && has_gap() && failure_detector_.is_peer_responsive()) gap_time_ += elapsed;
  if (timeout != 0 && gap_time_ >= timeout) {
    return mark_failed(
        format_text("some of its packets have not arrived within WEFT_PEER_TIMEOUT, {} s", timeout / second));
  }
  if (status != Status::needs_ping || has_pending_ping_) return;
  // It precedes frames that wait for the connect handshake.
  queued_.push_front(
      *create_packet(connect_handshake_.is_complete ? PacketKind::ping : PacketKind::syn).release());
  has_pending_ping_ = true;
  if (!is_linked()) context_.backlogged.push_back(*this);
} catch (const std::exception&) {
  mark_failed(get_current_error());
}

std::optional<Error> FabricConnection::check_peer(Nanoseconds elapsed) {
  run_failure_detector(elapsed);
  if (!failure_ || is_released_ || has_reported_failure_) return std::nullopt;
  const bool awaits_launcher = get_peer().job == context_.self.job && !has_timed_out_ &&
                               get_time_ns() - failure_time_ < launcher_grace_period;
  has_reported_failure_ = !awaits_launcher;
  return awaits_launcher ? std::nullopt : failure_;
}

void FabricConnection::reject() {
  connect_handshake_.is_complete = is_released_ = true;
  mark_failed("its connection has been closed");
}

void FabricConnection::begin_close() {
  close_handshake_.start();
  flush();
  if (needs_fin() && !is_linked()) context_.backlogged.push_back(*this);
}

// A FIN waits for the peer's first packet, or it could overtake the data packet that opens the connection.
bool FabricConnection::needs_fin() const {
  if (!is_closing() || failure_ || !connect_handshake_.is_complete) return false;
  const bool has_received_fin = close_handshake_.has_received_fin;
  if (context_.provider.needs_close_handshake) return !close_handshake_.has_sent_fin || !has_received_fin;
  return !close_handshake_.has_sent_fin && !has_received_fin;
}

// A FIN that has overtaken data takes effect when that has arrived, unless this side is closing too.
bool FabricConnection::try_accept_fin() {
  if (!has_pending_fin_ || (!is_closing() && (has_gap() || !transfers_.empty()))) return false;
  has_pending_fin_ = false;
  close_handshake_.has_received_fin = true;
  if (!is_released_) {
    auto fin = std::make_unique<Operation>();
    fin->kind = Kind::fin;
    fin->connection = this;
    context_.arrivals.push(std::move(fin));
  }
  begin_close();
  return true;
}

// The peer's FIN is not awaited for long if nearly all data has been confirmed.
bool FabricConnection::is_drained() const {
  if (failure_) return true;
  const bool has_flushed = queued_.empty() && posted_controls_.empty() && !needs_fin();
  if (close_handshake_.has_received_fin) return has_flushed || close_handshake_.is_overdue();
  if (!is_locally_complete()) return false;
  if (!is_closing()) return true;
  if (connect_handshake_.is_complete ? has_flushed : posted_count_ == 0) return true;
  return credits_used_ - credits_returned_ <= max_unconfirmed_credits && close_handshake_.is_overdue();
}

bool FabricConnection::is_user_memory_posted() const {
  return context_.endpoint.is_open() &&
         (posted_.contains(is_sending_in_place) || transfers_.is_user_memory_posted());
}

// It could write to a window that the program frees next, or read a send buffer that it reuses. The peer's
// FIN or reset shows that it has stopped.
bool FabricConnection::may_peer_access_memory() const {
  if (close_handshake_.has_received_fin || has_received_reset_ || is_peer_lost()) return false;
  bool has_region = false;
  context_.regions.for_each(
      [&](const FabricMemoryRegion& region) { has_region |= region.is_accessible_to(get_peer()); });
  return has_region;
}

// libfabric cannot cancel a transfer that has begun, and TCP would resume it when the link comes back. A
// connection to a reachable process is never idle for half the timeout, since it is pinged.
void FabricConnection::shut_down_sockets() {
  if (!context_.sockets || !has_timed_out_ || std::exchange(has_shut_down_sockets_, true)) return;
  context_.sockets->shut_down(socket_address_, context_.monitor.timeout / 2);
}

void FabricConnection::wait_for_user_memory() {
  const Nanoseconds check_interval = context_.monitor.get_check_interval();
  Nanoseconds last_check = get_time_ns(), waiting_time = 0;
  while (is_user_memory_posted() ||
         (waiting_time < unreachable_peer_release_timeout && may_peer_access_memory())) {
    context_.poller.poll_without_delivery();
    if (get_time_ns() - last_check < check_interval) {
      std::this_thread::sleep_for(std::chrono::nanoseconds(Tuning::min_poll_interval));
      continue;
    }
    last_check = get_time_ns();
    const bool was_lost = is_peer_lost();
    if (context_.sockets) context_.sockets->invalidate();
    run_failure_detector(check_interval);
    shut_down_sockets();
    waiting_time = was_lost == is_peer_lost() ? waiting_time + check_interval : 0;
    if (has_peer_exited_ && waiting_time >= exited_peer_release_timeout) return;
    if (waiting_time < (has_timed_out_ ? unreachable_peer_release_timeout : live_peer_release_timeout))
      continue;
    context_.poller.fail_endpoint(std::make_exception_ptr(Error(
        ErrorClass::other, format_text("the libfabric provider {} has not ended a transfer to or from rank "
                                       "{} within {} s of the connection's end",
                                       address_.provider, get_peer().rank, waiting_time / second))));
  }
}

void FabricConnection::release() {
  is_released_ = true;
  user_context = nullptr;
  reorder_buffer_.clear();
  if (queued_.contains(is_sending_in_place) || transfers_.has_queued())
    mark_failed("a transfer to it was abandoned");
  begin_close();
  try_accept_fin();
  shut_down_sockets();
  wait_for_user_memory();
  if (is_linked()) context_.flush_timer.schedule();
}

// Until the provider has completed every operation, it may name this object or use its address.
bool FabricConnection::try_finish_close() {
  if (!is_released_ || !is_drained()) return false;
  if (!is_peer_lost() && !close_handshake_.has_received_fin && !close_handshake_.is_overdue()) return false;
  mark_failed("its connection has been closed");
  queued_.clear();
  if (is_linked()) unlink();
  shut_down_sockets();
  if (!posted_.empty() || !posted_controls_.empty() || !transfers_.empty()) return false;
  context_.endpoint.remove_address(address_.endpoint);
  if (context_.sockets) context_.sockets->remove_peer(socket_address_);
  return true;
}

// shm and ofi_rxm wait for ever for a dead receiver to fetch a large packet.
bool FabricConnection::try_abandon() {
  if (!is_released_ || !is_peer_lost() || !close_handshake_.is_overdue()) return false;
  if (!has_peer_exited_) return true;
  posted_.for_each([](Operation& send) { send.release_memory(); });
  transfers_.abandon_posted();
  return true;
}

}  // namespace weft::fabric
