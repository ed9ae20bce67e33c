#include "message/receive.hpp"

#include "device/ipc.hpp"
#include "message/segments.hpp"
#include "message/signatures.hpp"
#include "message/wait.hpp"

namespace weft {
namespace {

static_assert(subcontext_mask < subcontext_count);

void on_cancel_request(Peer& sender, const Frame& frame, const Byte* /*payload*/) {
  const auto request = frame.get_header<CancelRequestHeader>();
  bool cancelled = false;
  if (Context* context = sender.progress.get_contexts().find(request.context)) {
    Matcher& matcher = context->get_matcher(get_subcontext(frame));
    UnexpectedMessage* message = UnexpectedMessage::find(matcher, sender, request.message);
    cancelled = message != nullptr && UnexpectedMessage::dequeue(matcher, *message);
  }
  sender.connection.post(
      Frame::create(FrameKind::cancel_ack, CancelAckHeader{request.message, cancelled ? 1U : 0U}));
}

// A blocking call cannot be cancelled, so like an internal operation it also fails if its sources have
// finalized. That excludes a wildcard that another thread of this process could match.
const Error* find_match_error(Context& context, MatchKey key, Subcontext subcontext, bool is_blocking) {
  if (const Error* error = context.find_revocation(subcontext, key.tag)) return error;
  if (const Error* error = key.peer == any_source ? context.find_unacked_failure() : nullptr) return error;
  const bool may_match_self =
      key.peer == any_source && context.group != nullptr && context.group->find_own_rank() != no_rank;
  return context.find_source_error(key.peer,
                                   subcontext == Subcontext::user && (!is_blocking || may_match_self));
}

// The size of the list of runs, or of the descriptor, that precedes the data of an RTS.
Count get_prefix_size(const MessageHeader& header, const Byte* payload, Count length) {
  if (!header.is_rts) return 0;
  if ((header.flags & device_export_flag) != 0) return sizeof(device::IpcDescriptor);
  if ((header.flags & remote_runs_flag) == 0) return 0;
  Count run_count = 0;
  if (length >= Count{sizeof run_count}) std::memcpy(&run_count, payload, sizeof run_count);
  if (run_count <= 0 || run_count > max_run_count)
    fail(ErrorClass::intern, "received an RTS with {} runs", run_count);
  return Count{sizeof run_count} + run_count * Count{sizeof(RemoteRun)};
}

}  // namespace

// A failure of the staging is an error of this receive alone. The rest of the message is still consumed.
void Receive::unpack_staged(const Byte* payload, Count size) {
  if (size == 0) return;
  const Count unconsumed_size = std::min(expected_size_, data_.get_remaining());
  try {
    if (!staging_ && type_->get_memory_kind() == MemoryKind::host) {
      staging_ = try_create_band_staging(data_, unconsumed_size, size);
      if (!staging_) return data_.unpack(payload, size);
    } else if (!staging_ && data_.get_position() == 0) {
      staging_ = device::ReceiveStaging::create(data_, unconsumed_size);
    }
    if (staging_) staging_->append(payload, size);
    if (size >= unconsumed_size) staging_ = nullptr;
  } catch (const std::exception&) {
    staging_ = nullptr;
    set_error(get_current_error());
  }
  data_.seek(data_.get_position() + size);
}

// The sender's next message could only become unexpected, while the sender may be waiting for a reply.
[[gnu::always_inline]] inline void Receive::end_batch_if_last() const {
  if (matcher_->get_posted_queue().empty() && context_->arrival_hook == nullptr)
    get_progress().get_transports().end_batch();
}

[[gnu::always_inline]] inline bool Receive::consume(const Byte* payload, Count length) {
  const Count fitting_size = std::min(length, data_.get_remaining());
  data_.is_contiguous() || (type_->get_memory_kind() == MemoryKind::host && data_.get_band_size() == 0)
      ? data_.unpack(payload, fitting_size)
      : unpack_staged(payload, fitting_size);
  expected_size_ -= length;
  if (expected_size_ > 0) return false;
  if (matcher_ != nullptr) end_batch_if_last();
  const Count size = std::exchange(status_.size, data_.get_position());
  if (size <= data_.size()) [[likely]] {
    complete();
  } else {
    complete_with({ErrorClass::truncate,
                   format_text("the message from rank {} with tag {} has {} bytes, but the buffer holds {}",
                               status_.source, status_.tag, size, data_.size())});
  }
  return true;
}

// Reads the packed bytes [begin, end) from the runs that `prefix` lists.
TransferState Receive::read_remaining_data(Peer& sender, std::span<const Byte> prefix, Count begin,
                                           Count end) {
  if (prefix.empty() || begin == end || !sender.is_active()) return TransferState::declined;
  prefix = prefix.subspan(sizeof(Count));
  std::vector<RemoteRun> remote_runs(prefix.size() / sizeof(RemoteRun));
  std::memcpy(static_cast<void*>(remote_runs.data()), prefix.data(), prefix.size());
  Connection& transport = *sender.connection.get_transport();
  if (type_->get_memory_kind() == MemoryKind::device)
    return read_to_device(transport, remote_runs, begin, end);
  const std::vector<TransferSegment> segments = create_segments(
      find_long_runs(data_, begin, end, transport.get_capabilities().min_remote_run_size), remote_runs);
  return segments.empty() ? TransferState::declined : transport.read(segments, *this);
}

TransferState Receive::read_to_device(Connection& transport, std::span<const RemoteRun> remote_runs,
                                      Count begin, Count end) {
  if (end < transport.get_capabilities().min_device_read_size) return TransferState::declined;
  const Ref<device::ReadTarget> target = device::ReadTarget::try_create(data_, begin, end);
  if (!target) return TransferState::declined;
  const LocalRun run = target->get_run();
  std::vector<TransferSegment> segments = create_segments({&run, 1}, remote_runs);
  for (TransferSegment& segment : segments) segment.device = target->get_device_ordinal();
  const TransferState state = segments.empty() ? TransferState::declined : transport.read(segments, *this);
  if (state != TransferState::declined) staging_ = target;
  return state;
}

TransferState Receive::read_from_device(const Peer& sender, std::span<const Byte> prefix) try {
  if (expected_size_ == 0 || type_->get_memory_kind() != MemoryKind::device || !sender.is_active())
    return TransferState::declined;
  device::IpcDescriptor descriptor;
  std::memcpy(&descriptor, prefix.data(), sizeof descriptor);
  return device::try_read_exported(descriptor, data_, expected_size_) ? TransferState::complete
                                                                      : TransferState::declined;
} catch (const Error& error) {
  set_error(error);
  return TransferState::complete;
}

void Receive::start_rendezvous(const MessageHeader& header, const Byte* payload, Count length) {
  Peer& sender = *header.sender;
  const std::span prefix(payload, get_prefix_size(header, payload, length));
  payload += prefix.size();
  length -= std::ssize(prefix);
  expected_size_ = std::max(std::min(expected_size_, data_.size()), length);
  TransferState state = TransferState::declined;
  try {
    state = (header.flags & device_export_flag) != 0
                ? read_from_device(sender, prefix)
                : read_remaining_data(sender, prefix, length, expected_size_);
    if (state != TransferState::pending)
      header.send_cts(state == TransferState::declined ? expected_size_ - length : 0);
  } catch (const std::exception&) {
    sender.reset_connection(get_current_error());
  }
  if (consume(payload, length)) return;
  if (state == TransferState::complete) return finish_read();
  if (sender.protocol.has_ended) return on_receive_failure(sender.get_error());
  sender_ = &sender;
  sequence_ = header.sequence;
  (state == TransferState::pending ? sender.protocol.awaiting_read : sender.protocol.awaiting_data)
      .push_back(*this);
}

// A sender that has failed may have changed its buffer, and this receive is about to fail.
void Receive::on_transfer_complete() {
  if (sender_->has_failed()) return;
  ListNode<>::unlink();
  try {
    sender_->connection.post(Frame::create(FrameKind::cts, CtsHeader{sequence_, 0}));
  } catch (const std::exception&) {
    sender_->reset_connection(get_current_error());
  }
  finish_read();
}

void Receive::finish_read() {
  try {
    if (staging_) std::exchange(staging_, nullptr)->finish();
  } catch (const Error& error) {
    set_error(error);
  }
  data_.seek(data_.get_position() + std::exchange(expected_size_, 0));
  consume(data_.get_origin(), 0);
}

void Receive::on_rendezvous_data(Peer& sender, const Frame& frame, const Byte* payload) {
  auto* receive = static_cast<Receive*>(sender.protocol.awaiting_data.first());
  if (receive == nullptr) fail(ErrorClass::intern, "received rendezvous data with no outstanding CTS");
  receive->ListNode<>::unlink();
  if (!receive->consume(payload, frame.length)) sender.connection.receive_stream = receive;
}

// The data is received despite an error, so that the stream and the sender go on.
void Receive::check_header(const MessageHeader& header) {
  if ((header.flags & invalid_data_flag) != 0)
    set_error({ErrorClass::proc_aborted,
               format_text("rank {} has lost a process that the operation needs", header.envelope.source)});
  if (std::optional<Error> mismatch = compare_signature(header, *type_, data_.size()))
    set_error(std::move(*mismatch));
}

[[gnu::always_inline]] inline void Receive::match(const MessageHeader& header, const Byte* payload,
                                                  Count length) {
  Peer& sender = *header.sender;
  status_ = header.get_status();
  expected_size_ = status_.size;
  if ((header.flags & (signature_flag | invalid_data_flag)) != 0) [[unlikely]]
    check_header(header);
  if (header.is_rts) return start_rendezvous(header, payload, length);
  if (consume(payload, length)) return;
  if (sender.protocol.has_ended) return on_receive_failure(sender.get_error());
  sender.connection.receive_stream = this;
}

void Receive::match(UnexpectedMessage::Owner message) {
  match(message->get_header(), message->data(), message->get_received_size());
}

// For the common case: an eager message that is whole in its frame, and fits a contiguous buffer.
[[gnu::always_inline]] inline bool Receive::try_complete_fast(const Frame& frame, const Byte* payload) {
  const auto envelope = frame.get_header<Envelope>();
  if (frame.flags > subcontext_mask || envelope.size != frame.length || envelope.size > data_.size() ||
      envelope.tag == any_tag || !data_.is_contiguous() || is_done())
    return false;
  unpost();
  end_batch_if_last();
  status_.source = envelope.source;
  status_.tag = envelope.tag;
  status_.size = envelope.size;
  copy_bytes(data_.get_origin(), payload, envelope.size);
  complete();
  return true;
}

template <FrameKind kind>
void Receive::on_message(Peer& sender, const Frame& frame, const Byte* payload) {
  const auto envelope = frame.get_header<Envelope>();
  ++sender.protocol.messages_received;
  Context* context = sender.progress.get_contexts().find(envelope.context);
  Receive* receive = nullptr;
  if (context != nullptr) [[likely]] {
    if (context->arrival_hook != nullptr) [[unlikely]]
      context->arrival_hook->before_match(frame.get_header<Envelope>());
    receive = static_cast<Receive*>(
        context->get_matcher(get_subcontext(frame)).find_posted({sender.index, envelope.tag}));
  }
  if (kind == FrameKind::rts || receive == nullptr || !receive->try_complete_fast(frame, payload))
    on_message_slow(sender, frame, payload, context, receive);
}

// `context` is null if it has been freed, and `receive` if none matches.
void Receive::on_message_slow(Peer& sender, const Frame& frame, const Byte* payload, Context* context,
                              Receive* receive) {
  const MessageHeader header{&sender, sender.protocol.messages_received - 1, frame.get_header<Envelope>(),
                             frame.kind == static_cast<std::uint8_t>(FrameKind::rts), frame.flags};
  const Count data_size = frame.length - (header.is_rts ? get_prefix_size(header, payload, frame.length) : 0);
  if (data_size < 0 || header.envelope.size < data_size || header.envelope.tag == any_tag) [[unlikely]]
    fail(ErrorClass::intern, "received a malformed message header");
  if (context == nullptr) [[unlikely]]
    return header.discard();
  if (receive == nullptr) {
    if (const Error* error = context->find_revocation(get_subcontext(frame), header.envelope.tag))
        [[unlikely]]
      return header.discard(error);
    return UnexpectedMessage::enqueue(context->get_matcher(get_subcontext(frame)), header, payload,
                                      frame.length);
  }
  receive->resume();
  receive->unpost();
  receive->match(header, payload, frame.length);
}

bool Receive::try_deliver_locally(const SendAddress& address, std::span<const Byte> data) {
  Peer& self = *address.peer;
  Context* context = self.progress.get_contexts().find(address.context);
  if (context == nullptr || data.size() > UINT32_MAX ||
      self.protocol.messages_sent != self.protocol.messages_received ||
      context->get_matcher(address.subcontext).find_posted({self.index, address.tag}) == nullptr)
    return false;
  Frame frame = address.create_frame(FrameKind::eager, std::ssize(data));
  frame.length = static_cast<std::uint32_t>(data.size());
  ++self.protocol.messages_sent;
  on_message<FrameKind::eager>(self, frame, data.data());
  return true;
}

void Receive::set_frame_handlers(ProgressContext& progress) {
  progress.set_frame_handler(FrameKind::eager, on_message<FrameKind::eager>);
  progress.set_frame_handler(FrameKind::rts, on_message<FrameKind::rts>);
  progress.set_frame_handler(FrameKind::rendezvous_data, on_rendezvous_data);
  progress.set_frame_handler(FrameKind::cancel_request, on_cancel_request);
}

[[gnu::always_inline]] inline void Receive::unpost() {
  matcher_->remove(static_cast<PostedEntry&>(*this));
  is_posted_ = false;
}

void Receive::cancel() {
  if (!is_posted_) return;
  resume();
  unpost();
  status_.cancelled = true;
  complete();
}

void Receive::cancel_and_wait() {
  cancel();
  if (get_progress().is_running()) wait_until_done();
}

void Receive::fail_if_unmatchable() {
  const Error* error = find_match_error(*context_, key, subcontext_, !scope && watcher == nullptr);
  if (error == nullptr) return;
  status_ = {source_, key.tag};
  if (key.peer == any_source && scope && watcher == nullptr && error == context_->find_unacked_failure()) {
    if (!is_detached()) complete_with({ErrorClass::proc_failed_pending, error->what()});
    return;
  }
  unpost();
  complete_with(*error);
}

void Receive::fail_matched_receives(Peer& sender) {
  for (List<PostedEntry>* queue : {&sender.protocol.awaiting_data, &sender.protocol.awaiting_read}) {
    while (PostedEntry* entry = queue->pop_front())
      static_cast<Receive*>(entry)->on_receive_failure(sender.get_error());
  }
}

WaitReason Receive::describe() const {
  if (!context_) return {"receiving a probed message from", source_};
  return describe_receive({context_.get(), key, subcontext_, source_});
}

WaitReason describe_receive(const ReceiveSpec& spec) {
  const std::string tag =
      spec.key.tag == any_tag ? " with any tag" : format_text(" with tag {}", spec.key.tag);
  const std::string suffix =
      format_text("{} on {}", spec.subcontext == Subcontext::user ? tag : "", spec.context->get_name());
  if (spec.source == any_source) return "receiving from any rank" + suffix;
  return {"receiving from", spec.source, suffix};
}

Status receive(const ReceiveSpec& spec, const Buffer& buffer) {
  if (Status status; try_receive_fast(spec, buffer, status)) return status;
  Receive request(spec, buffer);
  request.start();
  request.wait();
  return request.get_status();
}

UnexpectedMessage* probe_message(const ReceiveSpec& spec, ProbeMode mode) {
  ProgressContext& progress = spec.context->get_progress();
  const auto find_error = [&] {
    return progress.has_faults()
               ? find_match_error(*spec.context, spec.key, spec.subcontext, mode == ProbeMode::blocking)
               : nullptr;
  };
  const auto is_done = [&] {
    if (find_message(spec) != nullptr) return true;
    spec.context->probed_source = spec.key.peer;
    return find_error() != nullptr;
  };
  if (mode == ProbeMode::blocking) {
    wait_for_frames(progress, is_done, [&] { return describe_receive(spec); });
  } else if (!test_for(progress, is_done)) {
    return nullptr;
  }
  if (UnexpectedMessage* message = find_message(spec)) return message;
  throw Error(*find_error());
}

}  // namespace weft
