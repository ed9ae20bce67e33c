#include "rma/origin_channel.hpp"

#include "datatype/serialize.hpp"
#include "device/staging.hpp"
#include "message/wait.hpp"

namespace weft::rma {

// A frame and its data, until their local completion.
class OriginChannel::SendOperation final : public Request, public SendStream {
 public:
  SendOperation(OriginChannel& channel, const Frame& header, const Buffer& operands, Array<Byte> storage)
      : Request(channel.peer_.progress),
        channel_(&channel),
        type_(&operands.get_type()),
        storage_(std::move(storage)) {
    frame = header;
    data = Cursor(operands);
    staging_ = device::stage_send(operands, data);
    remaining_size = data.size();
    is_single_frame = remaining_size <= max_short_size;
    needs_local_completion = true;
  }

  WaitReason describe() const override { return channel_->describe_wait("sending to"); }

 private:
  void begin() override { channel_->peer_.connection.send(*this); }

  void on_complete() override {
    staging_ = nullptr;
    ++channel_->completed_send_count_;
    complete();
  }

  void on_send_failure(const Error& error) override {
    set_error(error);
    on_complete();
  }

  Ref<OriginChannel> channel_;
  TypeRef type_;
  Array<Byte> storage_;
  Ref<device::SendStaging> staging_;
};

// Receives the reply to an operation that returns data.
class OriginChannel::PendingGet final : public Request, public ReceiveStream, public ListNode<> {
 public:
  PendingGet(OriginChannel& channel, const Buffer& result, Count size)
      : Request(channel.peer_.progress),
        channel_(&channel),
        type_(&result.get_type()),
        result_(result),
        remaining_size_(size),
        sequence_number_(channel.issued_count_) {}

  Sequence get_sequence_number() const { return sequence_number_; }

  bool consume(const Byte* payload, Count length) override {
    if (length > remaining_size_) fail_malformed(channel_->peer_);
    if (type_->get_memory_kind() == MemoryKind::device && !staging_)
      staging_ = device::ReceiveStaging::create(result_, remaining_size_);
    staging_ ? staging_->append(payload, length) : result_.unpack(payload, length);
    remaining_size_ -= length;
    if (remaining_size_ > 0) return false;
    channel_->on_ack(sequence_number_);
    dequeue();
    complete();
    return true;
  }

  void on_receive_failure(const Error& error) override {
    dequeue();
    complete_with(error);
  }

  WaitReason describe() const override { return channel_->describe_wait("fetching from"); }

 private:
  void begin() override {
    channel_->pending_gets_.push_back(*this);
    ++channel_->get_count_;
    if (!channel_->peer_.is_active()) [[unlikely]]
      on_receive_failure(channel_->peer_.get_error());
  }

  void dequeue() {
    staging_ = nullptr;
    unlink();
    ++channel_->completed_get_count_;
  }

  Ref<OriginChannel> channel_;
  TypeRef type_;
  Cursor result_;
  Ref<device::ReceiveStaging> staging_;
  Count remaining_size_;
  Sequence sequence_number_;
};

OriginChannel::OriginChannel(Peer& peer, WindowId window, int target_rank)
    : peer_(peer), window_(window), target_rank_(target_rank) {
  peer.connection.open();
}

OriginChannel::~OriginChannel() = default;

WaitReason OriginChannel::describe_wait(const char* activity) const {
  return {format_text("{} the window of", activity), target_rank_};
}

Ref<Request> OriginChannel::send(const Frame& frame, const Buffer& data, Array<Byte> storage) {
  Ref<Request> request = peer_.progress.make<SendOperation>(*this, frame, data, std::move(storage));
  ++send_count_;
  request->start();
  request->detach();
  return request;
}

[[gnu::noinline]] void OriginChannel::send_copy(const Frame& frame, std::span<const Byte> payload) {
  Array<Byte> copy(std::ssize(payload));
  std::ranges::copy(payload, copy.begin());
  const Buffer data = Buffer::bytes(copy.data(), copy.size());
  send(frame, data, std::move(copy));
}

[[gnu::always_inline]] inline void OriginChannel::send_short(const Frame& frame, const Byte* payload) {
  if (!peer_.connection.try_post_fast(frame, payload)) send_copy(Frame(frame), {payload, frame.length});
}

[[gnu::always_inline]] inline void OriginChannel::send_or_defer(Frame frame, const Byte* operands, Count size,
                                                                CompletionMethod method) {
  frame.length = static_cast<std::uint32_t>(size);
  if (method == CompletionMethod::ack) return send_short(frame, operands);
  copy_bytes(deferred_operands_, operands, size);
  deferred_frame_ = frame;
  has_deferred_frame_ = true;
}

void OriginChannel::send_deferred() {
  has_deferred_frame_ = false;
  send_short(deferred_frame_, deferred_operands_);
}

[[gnu::always_inline]] inline Ref<Request> OriginChannel::create_pending_get(const Buffer& result,
                                                                             Count size) {
  Ref<PendingGet> request = peer_.progress.make<PendingGet>(*this, result, size);
  request->start();
  request->detach();
  return request;
}

// A poll would end the packet into which a transport coalesces frames, so this polls only if there is a
// backlog.
[[gnu::always_inline]] inline void OriginChannel::prepare_to_issue() {
  if (peer_.connection.has_backlog()) peer_.progress.poll();
  if (send_count_ - completed_send_count_ >= max_outstanding_count) wait_for_sends_slow();
  if (get_count_ - completed_get_count_ >= max_outstanding_count) wait_for_gets_slow();
  if (has_deferred_frame_) send_deferred();
}

// Returns the type's slot.
int OriginChannel::send_type(const Datatype& type) {
  const auto send_definition = [&](int slot, std::span<const Byte> serialized) {
    const TypeDefinition header{window_, static_cast<std::uint32_t>(slot), std::ssize(serialized)};
    send_copy(Frame::create(FrameKind::window_type, header), serialized);
  };
  const std::vector<Byte> serialized = serialize(type);
  const int slot =
      type_cache_.insert(type, std::ssize(serialized), [&](int evicted) { send_definition(evicted, {}); });
  send_definition(slot, serialized);
  return slot;
}

// A contiguous buffer of bytes, or of one predefined type, needs no derived type, however it was described.
std::uint16_t OriginChannel::get_type_id(const GeneralOperation& operation) {
  const Datatype& type = operation.target.get_type();
  const Layout& layout = type.get_layout();
  const bool is_untyped = operation.opcode == RmaOpcode::put || operation.opcode == RmaOpcode::get;
  const PredefinedType element_type = is_untyped ? PredefinedType::byte : layout.basic_type;
  if (operation.target.is_contiguous() && (is_untyped || !layout.has_mixed_types) &&
      Datatype::get_predefined(element_type).is_dense())
    return static_cast<std::uint16_t>(element_type);
  if (type.get_description().combiner == Combiner::named)
    return static_cast<std::uint16_t>(layout.basic_type);
  const std::optional<int> slot = type_cache_.find_slot(type);
  return static_cast<std::uint16_t>(first_derived_type_id + (slot ? *slot : send_type(type)));
}

// Also counts the operation.
[[gnu::always_inline]] inline Frame OriginChannel::create_frame(const RmaOperation& header,
                                                                CompletionMethod method) {
  const bool has_reply = returns_data(header.opcode);
  // With at most one request outstanding, a stream of operations is not acknowledged one by one.
  const bool requests_ack =
      method == CompletionMethod::ack && !has_reply && expected_ack_count_ <= acked_count_;
  ++issued_count_;
  if (has_reply || requests_ack) expected_ack_count_ = issued_count_;
  return Frame::create(FrameKind::window_access, header, encode_flags(SyncMessage::none, requests_ack));
}

Ref<Request> OriginChannel::issue(const ShortOperation& operation, CompletionMethod method) {
  prepare_to_issue();
  const auto [opcode, op, element_type, offset, size, operands, result] = operation;
  const Frame frame =
      create_frame({window_, static_cast<std::uint16_t>(element_type), opcode, op, offset, size}, method);
  if (!returns_data(opcode)) {
    send_or_defer(frame, operands, size, method);
    return nullptr;
  }
  Ref<Request> request = create_pending_get(Buffer::bytes(result, size), size);
  peer_.connection.post(frame, std::span(operands, get_operand_size(opcode, op, size)));
  return request;
}

Ref<Request> OriginChannel::issue(const GeneralOperation& operation, CompletionMethod method) {
  prepare_to_issue();
  const auto& [opcode, op, target, size, operands, result] = operation;
  const std::uint16_t type_id = get_type_id(operation);
  const Count offset =
      to_integer(type_id < first_derived_type_id ? target.get_first_byte() : target.get_address());
  const Frame frame = create_frame({window_, type_id, opcode, op, offset, size}, method);
  if (returns_data(opcode)) {
    Ref<Request> request = create_pending_get(result, size);
    operands.size() == 0 ? peer_.connection.post(frame) : void(send(frame, operands));
    return request;
  }
  if (!is_short(size)) return send(frame, operands);
  Byte packed[max_short_size];
  Cursor(operands).pack(packed, size);
  send_or_defer(frame, packed, size, method);
  return nullptr;
}

RdmaChannel& OriginChannel::use_rdma(const RemoteRun& window) {
  if (!rdma_) rdma_ = std::make_unique<RdmaChannel>(peer_, target_rank_, window);
  has_used_rdma_ = true;
  if (acked_count_ < earlier_epoch_count_) wait_for_ack();
  return *rdma_;
}

void OriginChannel::send_sync(SyncMessage message, bool should_request_ack) {
  if (message == SyncMessage::fence || message == SyncMessage::complete) {
    // An origin that mixes the methods is likely to go on, and use_rdma() then finds the ack on its way.
    if (std::exchange(earlier_epoch_count_, issued_count_) != issued_count_)
      should_request_ack |= std::exchange(has_used_rdma_, false);
  }
  const bool requests_ack = should_request_ack && needs_ack_request();
  if (requests_ack) expected_ack_count_ = issued_count_;
  const std::uint8_t flags = encode_flags(message, requests_ack);
  if (!has_deferred_frame_)
    return send_short(Frame::create(FrameKind::window_signal, Ack{window_}, flags), deferred_operands_);
  deferred_frame_.flags = flags;
  send_deferred();
}

void OriginChannel::wait_for_sends_slow() {
  wait_until(
      peer_.progress, [&, count = send_count_] { return completed_send_count_ >= count; },
      [&] { return describe_wait("sending to"); });
}

void OriginChannel::wait_for_gets_slow() {
  wait_for_frames(
      peer_.progress, [&, count = get_count_] { return completed_get_count_ >= count; },
      [&] { return describe_wait("fetching from"); });
}

void OriginChannel::wait_for_ack() {
  request_ack();
  wait_for_frames(
      peer_.progress, [&, count = issued_count_] { return acked_count_ >= count || !peer_.is_active(); },
      [&] { return describe_wait("completing operations on"); });
}

void OriginChannel::on_reply(const Ack& ack, const Byte* payload, Count length) {
  PendingGet* get = pending_gets_.first();
  if (get != nullptr && get->get_sequence_number() != ack.operation_count) get = nullptr;
  if (ack.is_rejected == 0) {
    if (get == nullptr) fail_malformed(peer_);
    if (!get->consume(payload, length)) peer_.connection.receive_stream = get;
    return;
  }
  on_ack(ack.operation_count);
  if (get != nullptr)
    get->on_receive_failure(
        {ErrorClass::rma_range, std::string(reinterpret_cast<const char*>(payload), length)});
}

// A target that has finalized is an error only if it has left an operation unanswered.
const Error* OriginChannel::get_loss_error() const {
  return peer_.has_failed() || is_awaiting_reply() ? &peer_.get_error() : nullptr;
}

// The connection fails the sends, and the get whose reply has begun.
void OriginChannel::on_target_lost() {
  if (rdma_) rdma_->on_target_lost();
  pending_gets_.for_each([&](PendingGet& get) {
    if (&get != peer_.connection.receive_stream) get.on_receive_failure(peer_.get_error());
  });
}

void OriginChannel::discard_lost_operations() {
  if (peer_.is_active()) return;
  acked_count_ = issued_count_;
  if (rdma_) rdma_->has_lost_operations = false;
}

}  // namespace weft::rma
