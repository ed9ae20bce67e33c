#include "message/send.hpp"

#include "base/settings.hpp"
#include "message/receive.hpp"
#include "message/segments.hpp"
#include "message/signatures.hpp"
#include "message/wait.hpp"

namespace weft {
namespace {

// Polls first, so that an eager_pause is seen.
void renew_eager_credit(Peer& peer) {
  peer.progress.poll();
  peer.protocol.eager_credit = peer.protocol.is_eager_paused ? 0 : TuningProfile::Protocol::eager_credit;
  if (peer.is_active() && settings::check.value == 0)
    peer.protocol.inject_limit =
        std::min(peer.connection.get_capabilities().inject_limit, settings::eager_limit.value);
}

// A message that may be eager is, since programs rely on its buffering.
bool should_export(const Peer& peer, Count size) {
  const Capabilities& capabilities = peer.connection.get_capabilities();
  return (capabilities.is_same_host || size >= capabilities.min_device_read_size) &&
         size > std::max<Count>(settings::eager_limit.value, max_unsplit_payload);
}

SendRequest& find_send(Peer& receiver, Sequence message) {
  const auto found = receiver.protocol.awaiting_cts.find(message);
  if (found == receiver.protocol.awaiting_cts.end())
    fail(ErrorClass::intern, "received a reply to message {}, which awaits none", message);
  return *found->second;
}

}  // namespace

void SendRequest::set_frame_handlers(ProgressContext& progress) {
  progress.set_frame_handler(FrameKind::cts, [](Peer& receiver, const Frame& frame, const Byte*) {
    const auto cts = frame.get_header<CtsHeader>();
    find_send(receiver, cts.message).on_cts(cts, frame.flags);
  });
  progress.set_frame_handler(FrameKind::cancel_ack, [](Peer& receiver, const Frame& frame, const Byte*) {
    const auto ack = frame.get_header<CancelAckHeader>();
    find_send(receiver, ack.message).on_cancel_ack(ack.cancelled != 0);
  });
}

void SendRequest::cancel() {
  if (is_awaiting_cancel_ack_ || status_.cancelled) return;
  if (is_done() && get_error() != nullptr && get_error()->get_error_class() == ErrorClass::revoked) return;
  reopen();
  is_awaiting_cancel_ack_ = true;
  receiver_->protocol.awaiting_cts[sequence_] = this;
  if (!receiver_->is_active()) return get_progress().add_backlogged(receiver_->connection);
  receiver_->connection.post(Frame::create(FrameKind::cancel_request,
                                           CancelRequestHeader{sequence_, address_.context},
                                           static_cast<std::uint8_t>(address_.subcontext)));
}

void SendRequest::on_cancel_ack(bool cancelled) {
  is_awaiting_cancel_ack_ = false;
  status_.cancelled = cancelled || is_undeliverable_;
  if (status_.cancelled) {
    is_awaiting_cts_ = false;
    deregister_memory();
    clear_error();
  }
  complete_if_finished();
}

void SendRequest::end_sends_to(Peer& receiver) {
  for (const auto& [sequence, send] : std::map(receiver.protocol.awaiting_cts)) {
    // An RTS that was never cleared counts as cancelled. Any other message counts as sent.
    if (send->is_awaiting_cancel_ack_) {
      send->on_cancel_ack(send->is_awaiting_cts_);
    } else if (receiver.has_failed() || send->is_detached() ||
               send->address_.subcontext != Subcontext::user) {
      send->is_undeliverable_ = true;
      send->fail_with(receiver.get_error());
    }
  }
}

void SendRequest::fail_with(const Error& error) {
  is_awaiting_cts_ = false;
  deregister_memory();
  set_error(error);
  if (is_detached() && receiver_->has_failed() && !get_progress().detached_send_error)
    get_progress().detached_send_error = error;
  complete_if_finished();
}

void SendRequest::complete_if_finished() {
  if (is_awaiting_cts_ || is_awaiting_cancel_ack_) return;
  receiver_->protocol.awaiting_cts.erase(sequence_);
  if (!is_streaming_) complete();
}

WaitReason SendRequest::describe() const {
  const Context* context = get_progress().get_contexts().find(address_.local_context);
  if (context == nullptr || context->group == nullptr)
    return format_text("sending to process {}", receiver_->id.rank);
  const std::string tag =
      address_.subcontext == Subcontext::user ? format_text(" with tag {}", address_.tag) : "";
  return {"sending to", context->group->find_rank(receiver_->index),
          format_text("{} on {}", tag, context->get_name())};
}

const Error* Send::find_revocation() const {
  const Context* context = get_progress().get_contexts().find(address_.local_context);
  return context != nullptr ? context->find_revocation(address_.subcontext, address_.tag) : nullptr;
}

void Send::begin() {
  Peer& peer = *receiver_;
  if (const Error* error = peer.progress.has_faults() ? find_revocation() : nullptr) [[unlikely]]
    return complete_with(*error);
  is_undeliverable_ = false;
  if (mode_ != SendMode::synchronous && try_send_fast(address_, buffer_)) {
    sequence_ = peer.protocol.messages_sent - 1;
    return complete();
  }
  peer.connection.open();
  if (peer.protocol.eager_credit <= 0) renew_eager_credit(peer);
  data = Cursor(buffer_);
  if (data.size() > peer.protocol.inject_limit && peer.index == peer.progress.get_peers().get_self_index() &&
      data.is_contiguous() && settings::check.value == 0) {
    sequence_ = peer.protocol.messages_sent;
    if (Receive::try_deliver_locally(address_, {data.get_address(), static_cast<size_t>(data.size())}))
      return complete();
  }
  // Once a frame has been sent, it is too late to throw.
  if (!data.is_contiguous() && buffer_.get_memory_kind() == MemoryKind::device) [[unlikely]] {
    device_staging_ =
        make<device::SendStaging>(buffer_, mode_ == SendMode::copying, should_export(peer, data.size()));
    data = device_staging_->create_cursor();
    if (!device_staging_->get_ipc_descriptor().empty()) return start_device_rendezvous();
  } else if (mode_ == SendMode::copying) {
    copy_ = std::make_unique_for_overwrite<Byte[]>(data.size());
  }

  const ProtocolSelection selection = select_protocol(peer, data, mode_, is_blocking);
  selection.protocol == SendProtocol::eager ? start_eager() : start_rendezvous(selection);

  // Renewed now, the credit lets the next send take the fast path, and keeps no receiver waiting for a poll.
  if (peer.protocol.eager_credit <= 0 && peer.protocol.inject_limit >= 0 && !peer.protocol.is_eager_paused)
    renew_eager_credit(peer);
}

void Send::start_eager() {
  is_single_frame = false;
  needs_local_completion = true;
  may_buffer = buffer_.get_memory_kind() == MemoryKind::host;
  may_send_in_place = !copy_;
  send_first_frame(FrameKind::eager, data.size(), 0);
  if (copy_ && is_streaming_ && remaining_size > 0) copy_remaining_data();
}

// For the data from `begin` on. Returns true if the RTS is to list it.
bool Send::try_register_memory(Count begin) {
  if (buffer_.get_memory_kind() != MemoryKind::host) return false;
  Connection& transport = *receiver_->connection.get_transport();
  const std::vector<LocalRun> runs =
      find_long_runs(data, begin, data.size(), transport.get_capabilities().min_remote_run_size);
  return !runs.empty() && try_offer_region(transport.register_memory(runs));
}

bool Send::try_offer_region(std::unique_ptr<MemoryRegion> region) {
  if (!region) return false;
  const Count run_count = std::ssize(region->runs);
  rts_prefix_.resize(sizeof run_count + run_count * sizeof(RemoteRun));
  std::memcpy(rts_prefix_.data(), &run_count, sizeof run_count);
  std::memcpy(rts_prefix_.data() + sizeof run_count, region->runs.data(), run_count * sizeof(RemoteRun));
  prefix = rts_prefix_;
  region_ = std::move(region);
  return true;
}

void Send::await_cts(Sequence message) {
  receiver_->protocol.awaiting_cts[message] = this;
  is_single_frame = is_awaiting_cts_ = true;
  needs_local_completion = may_buffer = may_send_in_place = false;
}

void Send::defer_data() {
  if (region_) return;  // its runs begin after that data
  await_cts(sequence_);
  frame.kind = static_cast<std::uint8_t>(FrameKind::rts);
  remaining_size = 0;
}

void Send::start_rendezvous(ProtocolSelection selection) {
  if (copy_) copy_remaining_data();
  const bool has_runs =
      selection.protocol == SendProtocol::read_rendezvous && try_register_memory(selection.initial_size);
  await_cts(receiver_->protocol.messages_sent);
  send_first_frame(FrameKind::rts, selection.initial_size, has_runs ? remote_runs_flag : 0);
}

void Send::start_device_rendezvous() {
  Connection& transport = *receiver_->connection.get_transport();
  std::uint8_t flags = device_export_flag;
  if (transport.get_capabilities().is_same_host) {
    prefix = device_staging_->get_ipc_descriptor();
  } else {
    const auto [run, device] = device_staging_->get_exported_run();
    flags = try_offer_region(transport.register_device_memory(run, device)) ? remote_runs_flag : 0;
  }
  await_cts(receiver_->protocol.messages_sent);
  send_first_frame(FrameKind::rts, 0, flags);
}

void Send::send_first_frame(FrameKind kind, Count size, std::uint8_t flags) {
  if (settings::check.value != 0 && address_.subcontext == Subcontext::user) {
    post_signature(*receiver_, Signature::compute(*type_, buffer_.size()));
    flags |= signature_flag;
  }
  frame = address_.create_frame(kind, buffer_.size(), flags);
  remaining_size = size;
  sequence_ = receiver_->protocol.messages_sent++;
  receiver_->protocol.eager_credit -= size + message_overhead;
  is_streaming_ = true;
  receiver_->connection.send(*this);
}

void Send::copy_remaining_data() {
  const Count size = data.get_remaining();
  data.pack(copy_.get(), size);
  data = Cursor(Buffer::bytes(copy_.get(), size));
}

void Send::on_cts(const CtsHeader& cts, std::uint8_t flags) {
  const bool was_discarded = (flags & discarded_flag) != 0;
  const Count size = cts.requested_size;
  if (!is_awaiting_cts_ || is_streaming_ || size < 0 || size > data.get_remaining())
    fail(ErrorClass::intern, "received a CTS for {} bytes that no RTS announced", size);
  is_awaiting_cts_ = false;
  is_undeliverable_ = was_discarded;
  deregister_memory();
  if ((flags & revoked_flag) != 0) return fail_with(Revocation{.is_by_program = true}.create_error());
  if (was_discarded && mode_ == SendMode::synchronous) {
    return fail_with(
        {ErrorClass::other,
         format_text(
             "the synchronous send with tag {} was not received: process {} has freed the communicator",
             address_.tag, receiver_->id.rank)});
  }
  if (size == 0) {
    device_staging_ = nullptr;
    return complete_if_finished();
  }
  is_streaming_ = needs_local_completion = may_send_in_place = true;
  frame = Frame::create(FrameKind::rendezvous_data);
  remaining_size = size;
  is_single_frame = false;
  receiver_->connection.send(*this);
}

void Send::on_complete() {
  is_streaming_ = false;
  if (!is_awaiting_cts_) {
    copy_.reset();
    device_staging_ = nullptr;
  }
  complete_if_finished();
}

void Send::on_send_failure(const Error& error) {
  is_streaming_ = false;
  is_undeliverable_ = is_awaiting_cts_;
  fail_with(error);
}

void post_message(const SendAddress& address, std::span<const Byte> data) {
  address.peer->connection.post(address.create_frame(FrameKind::eager, std::ssize(data)), data);
  ++address.peer->protocol.messages_sent;
}

void send_and_wait(const SendAddress& address, const Buffer& data, SendMode mode) {
  Send request(address, data, mode);
  request.is_blocking = true;
  request.start();
  // Nothing can cancel a blocking send, so it also ends if its receiver has finalized.
  wait_until(
      request.get_progress(), [&] { return request.is_done() || address.peer->protocol.has_ended; },
      [&] { return request.describe(); });
  if (request.is_done()) return request.rethrow_error();
  request.cancel();
  request.wait();
  if (request.get_status().cancelled) throw Error(address.peer->get_error());
}

}  // namespace weft
