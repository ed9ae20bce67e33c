#include "rma/target_handler.hpp"

#include "datatype/serialize.hpp"
#include "device/copy.hpp"

namespace weft::rma {
namespace {

// The data that an operation returns. It deletes itself when it has been sent.
class GetResponse final : public SendStream, public Pooled {
 public:
  GetResponse(const Frame& header, const Buffer& result, WindowMemory& memory, Array<Byte> storage)
      : type_(&result.get_type()), memory_(&memory), storage_(std::move(storage)) {
    frame = header;
    data = Cursor(result);
    staging_ = device::stage_send(result, data);
    remaining_size = result.size();
  }
  void on_complete() override { delete this; }
  void on_send_failure(const Error& /*error*/) override { delete this; }

 private:
  TypeRef type_;
  Ref<WindowMemory> memory_;
  Array<Byte> storage_;
  Ref<device::SendStaging> staging_;
};

}  // namespace

TargetHandler::~TargetHandler() {
  if (remaining_size_ > 0 && origin_.connection.receive_stream == this)
    origin_.connection.receive_stream = nullptr;
}

const Datatype& TargetHandler::get_type(std::uint16_t type_id) const {
  if (type_id < predefined_type_count) return Datatype::get_predefined(static_cast<PredefinedType>(type_id));
  const size_t slot = type_id - first_derived_type_id;
  if (slot >= types_.size() || !types_[slot]) fail_malformed(origin_);
  return *types_[slot];
}

void TargetHandler::on_type_definition(const Frame& frame, const Byte* payload) {
  const auto definition = frame.get_header<TypeDefinition>();
  if (definition.slot >= type_slot_count) fail_malformed(origin_);
  type_slot_ = definition.slot;
  if (types_.size() <= type_slot_) types_.resize(type_slot_ + 1);
  types_[type_slot_] = nullptr;
  start_stream(StreamKind::type_definition, definition.size, payload, frame.length);
}

void TargetHandler::finish_type_definition() {
  if (serialized_type_.empty()) return;
  types_[type_slot_] = deserialize(std::exchange(serialized_type_, {}));
  types_[type_slot_]->get_plan();
}

// For a short, contiguous operation within the window whose operands are all in this frame.
[[gnu::always_inline]] inline bool TargetHandler::try_execute_fast(const RmaOperation& operation,
                                                                   const Datatype& type, const Frame& frame,
                                                                   const Byte* operands) {
  const Count size = operation.size;
  if (size > max_short_size || operation.type_id >= predefined_type_count || !type.is_dense() ||
      frame.length != get_operand_size(operation.opcode, operation.op, size) ||
      !memory_.contains(operation.offset, size)) {
    return false;
  }
  Byte* const target = add_offset(memory_.get_own_base(), operation.offset);
  Byte result[max_short_size];
  if (operation.opcode == RmaOpcode::put) {
    copy_bytes(target, operands, frame.length);
  } else if (operation.opcode == RmaOpcode::compare_and_swap) {
    if (size > max_element_size) fail_malformed(origin_);
    compare_and_swap(memory_.get_own_accumulate_lock(), size, target, operands, operands + size, result);
  } else if (operation.opcode != RmaOpcode::get) {
    const AccumulateOp op(Operation::get_predefined(operation.op), type);
    if (size != op.kernel.element_size) return false;
    accumulate_element(memory_.get_own_accumulate_lock(), op, target, operands, result);
  }
  ++operation_count_;
  if (returns_data(operation.opcode)) {
    origin_.connection.post(create_reply(),
                            std::span(operation.opcode == RmaOpcode::get ? target : result, size));
  } else if (is_ack_requested(frame)) {
    send_ack();
  }
  return true;
}

void TargetHandler::on_operation(const Frame& frame, const Byte* payload) {
  const auto operation = frame.get_header<RmaOperation>();
  const Datatype& type = get_type(operation.type_id);
  if (operation.size <= 0 || type.size() == 0 || operation.opcode > RmaOpcode::compare_and_swap ||
      operation.op >= Operator::user) {
    fail_malformed(origin_);
  }
  if (memory_.has_device_memory() || !try_execute_fast(operation, type, frame, payload))
    start_operation(type, frame, payload);
}

// Sets the target buffer, or else the reason to reject the operation.
bool TargetHandler::try_resolve_target(Count count, const Datatype& type) {
  if (!memory_.contains(operation_.offset, count, type)) [[unlikely]] {
    rejection_reason_ =
        memory_.describe_range_error(memory_.get_own_rank(), {operation_.offset, count, type});
    return false;
  }
  try {
    target_ = memory_.classify({add_offset(memory_.get_own_base(), operation_.offset), count, type});
    return true;
  } catch (const Error& error) {  // it spans attached regions of different kinds
    rejection_reason_ = error.what();
    return false;
  }
}

[[gnu::noinline]] void TargetHandler::start_operation(const Datatype& type, const Frame& frame,
                                                      const Byte* payload) {
  operation_ = frame.get_header<RmaOperation>();
  is_ack_requested_ = is_ack_requested(frame);
  const Count count = type.size() == 1 ? operation_.size : divide_up(operation_.size, type.size());
  StreamKind kind = StreamKind::discarded;
  if (try_resolve_target(count, type)) [[likely]] {
    kind = operation_.opcode == RmaOpcode::compare_and_swap ? compare_and_swap_slow(payload, frame.length)
                                                            : prepare_operation();
  }
  start_stream(kind, get_operand_size(operation_.opcode, operation_.op, operation_.size), payload,
               frame.length);
}

// For a window that has device memory. In any other, a valid operation takes the fast path.
TargetHandler::StreamKind TargetHandler::compare_and_swap_slow(const Byte* operands, Count length) {
  const Count size = operation_.size;
  if (!memory_.has_device_memory() || size > max_element_size || length != 2 * size ||
      operation_.type_id >= predefined_type_count || !get_type(operation_.type_id).is_dense() ||
      target_.size() != size)
    fail_malformed(origin_);
  previous_values_ = Array<Byte>(size);
  device::update_on_host(target_, [&](Byte* element) {
    compare_and_swap(memory_.get_own_accumulate_lock(), size, element, operands, operands + size,
                     previous_values_.data());
  });
  return StreamKind::discarded;
}

// Returns what to do with the operands.
TargetHandler::StreamKind TargetHandler::prepare_operation() {
  if (operation_.opcode == RmaOpcode::get) return StreamKind::discarded;
  cursor_ = Cursor(target_);
  if (operation_.opcode == RmaOpcode::put) {
    if (device::is_on_device(target_)) staging_ = device::ReceiveStaging::create(cursor_, operation_.size);
    return StreamKind::put;
  }

  // The reply may be queued, and must not show later accumulates.
  if (returns_data(operation_.opcode)) previous_values_ = Array<Byte>(operation_.size);
  accumulate_op_ = AccumulateOp(Operation::get_predefined(operation_.op), target_.get_type());
  if (operation_.size % accumulate_op_.kernel.element_size != 0) fail_malformed(origin_);
  if (operation_.op != Operator::no_op)
    return try_stage_device_operands() ? StreamKind::put : StreamKind::accumulate;
  accumulate_elements(nullptr, operation_.size);
  return StreamKind::discarded;
}

// The operands are put into scratch memory on the device, and combined when all have arrived.
bool TargetHandler::try_stage_device_operands() {
  if (!should_accumulate_on_device(accumulate_op_, target_, operation_.size)) return false;
  device_operands_ =
      device::ScratchBuffer::try_create(device::get_context(target_.get_first_byte()), operation_.size);
  if (!device_operands_) return false;
  staging_ = device::ReceiveStaging::create(
      Cursor(device::wrap_device_bytes(device_operands_->data(), operation_.size)), operation_.size);
  return true;
}

void TargetHandler::apply_device_operands() {
  const Ref<device::ScratchBuffer> operands = std::exchange(device_operands_, nullptr);
  const Buffer result = Buffer::bytes(previous_values_.data(), previous_values_.size());
  accumulate_on_device(accumulate_op_, target_, device::wrap_device_bytes(operands->data(), operands->size()),
                       result.size() > 0 ? &result : nullptr);
}

void TargetHandler::start_stream(StreamKind kind, Count size, const Byte* payload, Count length) {
  stream_kind_ = kind;
  remaining_size_ = size;
  if (!consume(payload, length)) origin_.connection.receive_stream = this;
}

bool TargetHandler::consume(const Byte* payload, Count length) {
  if (length > remaining_size_) fail_malformed(origin_);
  switch (stream_kind_) {
    case StreamKind::type_definition:
      serialized_type_.insert(serialized_type_.end(), payload, payload + length);
      break;
    case StreamKind::put:
      staging_ ? staging_->append(payload, length) : cursor_.unpack(payload, length);
      break;
    case StreamKind::accumulate: accumulate_payload(payload, length); break;
    case StreamKind::discarded: break;
  }
  if (length == remaining_size_)
    stream_kind_ == StreamKind::type_definition ? finish_type_definition() : finish_operation();
  // Last, since the connection still refers to a stream that throws.
  remaining_size_ -= length;
  return remaining_size_ == 0;
}

void TargetHandler::on_receive_failure(const Error& /*error*/) {
  remaining_size_ = 0;
  serialized_type_ = std::vector<Byte>();
  previous_values_ = {};
  staging_ = nullptr;
  device_operands_ = nullptr;
}

void TargetHandler::accumulate_elements(const Byte* operands, Count size) {
  Byte* result = previous_values_.empty() ? nullptr : previous_values_.data() + cursor_.get_position();
  accumulate(memory_.get_own_accumulate_lock(), accumulate_op_, cursor_, operands, result, size);
}

// The payload may begin and end within an element.
void TargetHandler::accumulate_payload(const Byte* payload, Count length) {
  const Count element_size = accumulate_op_.kernel.element_size;
  if (partial_size_ > 0) {
    const Count prefix_size = std::min(element_size - partial_size_, length);
    std::memcpy(partial_element_ + partial_size_, payload, prefix_size);
    partial_size_ += prefix_size;
    if (partial_size_ < element_size) return;
    accumulate_elements(partial_element_, element_size);
    payload += prefix_size;
    length -= prefix_size;
  }
  partial_size_ = length % element_size;
  accumulate_elements(payload, length - partial_size_);
  std::copy_n(payload + length - partial_size_, partial_size_, partial_element_);
}

void TargetHandler::send_result(const Buffer& result) {
  Array<Byte> storage = std::move(previous_values_);
  if (result.size() <= max_short_size && result.get_type().is_dense())
    return origin_.connection.post(create_reply(), std::span(result.get_first_byte(), result.size()));
  origin_.connection.send(*new (origin_.progress.get_pool())
                              GetResponse(create_reply(), result, memory_, std::move(storage)));
}

void TargetHandler::finish_operation() {
  staging_ = nullptr;
  if (device_operands_) apply_device_operands();
  ++operation_count_;
  if (!rejection_reason_.empty()) [[unlikely]] {
    const std::string reason = std::exchange(rejection_reason_, {});
    origin_.connection.post(create_reply(true), std::as_bytes(std::span(reason)));
  } else if (returns_data(operation_.opcode)) {
    const Buffer result =
        previous_values_.empty() ? target_ : Buffer::bytes(previous_values_.data(), operation_.size);
    if (result.size() != operation_.size) fail_malformed(origin_);
    send_result(result);
  } else if (is_ack_requested_) {
    send_ack();
  }
}

void TargetHandler::send_ack(SyncMessage message) {
  origin_.connection.post(Frame::create(FrameKind::window_signal, Ack{window_, 0, operation_count_},
                                        encode_flags(message, false)));
}

void TargetHandler::on_lock(LockMode mode) {
  if (lock_request_.is_started()) fail_malformed(origin_);
  const NodeGroup& node_group = memory_.get_node_group();
  node_group.start(lock_request_, node_group.get_state(node_group.get_own_node_rank()).lock, mode);
  run();
}

bool TargetHandler::run() {
  if (!memory_.get_node_group().try_acquire(lock_request_)) {
    origin_.progress.schedule(*this);
    return lock_request_.is_deferring();
  }
  origin_.is_active() ? send_ack(SyncMessage::lock_granted) : on_unlock();
  return true;
}

void TargetHandler::on_unlock() {
  if (!lock_request_.is_held()) fail_malformed(origin_);
  memory_.get_node_group().release(lock_request_);
}

// A ticket cannot be cancelled, so a request that is still queued is released by run().
void TargetHandler::on_origin_lost() {
  if (lock_request_.is_held()) on_unlock();
  types_.clear();
}

}  // namespace weft::rma
