#include "transport/fabric/connection.hpp"

#include <rdma/fi_errno.h>

#include <algorithm>

namespace weft::fabric {
namespace {

using Kind = Operation::Kind;

// For counters that wrap.
std::int32_t get_distance(std::uint32_t from, std::uint32_t to) {
  return static_cast<std::int32_t>(to - from);
}

}  // namespace

FabricConnection::FabricConnection(FabricContext& context, ProcessId peer, Address address, fi_addr_t handle)
    : Connection(peer, context.capabilities),
      context_(context),
      address_(std::move(address)),
      socket_address_(context.endpoint.parse_name(address_.endpoint).value_or(SocketAddress{})),
      handle_(handle),
      transfers_(context, *this, handle),
      failure_detector_(context.monitor, address_.probe, socket_address_) {
  if (context_.sockets) context_.sockets->add_peer(socket_address_);
}

// Packing overlaps sending from the second chunk on, and large chunks cost less each.
Count FabricConnection::get_chunk_size(Count total_size, Count packing_unit) const {
  const Count max_size = context_.max_payload_size;
  const bool is_packed = packing_unit > 0 || get_capabilities().min_in_place_size > total_size;
  return std::min(total_size, is_packed && total_size < 4 * max_size ? max_size / 2 : max_size);
}

// An injected packet counts until the next poll, so that a burst of short frames is coalesced too.
Count FabricConnection::count_busy_packets() const {
  return posted_count_ - completed_count_ +
         (inject_poll_count_ == context_.poll_count ? recent_inject_count_ : 0);
}

bool FabricConnection::can_create_packet() const {
  return posted_count_ - completed_count_ < Tuning::max_packets_in_flight &&
         credits_used_ - credits_returned_ < credit_limit;
}

bool FabricConnection::has_gap() const { return get_distance(receive_sequence_, announced_sequence_) > 0; }

// A ping or a FIN has the address too, so that a peer that has freed the connection can reply with a reset.
std::unique_ptr<Operation> FabricConnection::create_packet(PacketKind kind, Count frames_size) {
  const bool has_address =
      !connect_handshake_.is_complete || kind == PacketKind::ping || kind == PacketKind::fin;
  const std::string_view address = has_address ? context_.address_bytes : std::string_view();
  const Count size = Count{sizeof(PacketHeader)} + get_padded_size(std::ssize(address));
  auto packet = context_.get_pool(size + frames_size).allocate();
  packet->kind = kind == PacketKind::data ? Kind::data_send : Kind::control_send;
  packet->connection = this;
  packet->size = size;
  packet->in_place_payload = {};
  std::memset(packet->data, 0, size);
  address.copy(reinterpret_cast<char*>(packet->data + sizeof(PacketHeader)), address.size());
  PacketHeader& header = get_header(*packet);
  header.key = address_.key;
  header.job = context_.self.job;
  header.rank = static_cast<std::int32_t>(context_.self.rank);
  header.address_size = static_cast<std::uint16_t>(address.size());
  header.kind = kind;
  header.version = packet_version;
  return packet;
}

Byte* FabricConnection::reserve(Count length) {
  const Count frame_size = get_frame_size(length);
  Operation* last = queued_.last();
  if (last != nullptr && last->kind == Kind::data_send && last->in_place_payload.empty() &&
      last->size + frame_size <= last->capacity) {
    reserved_ = OperationQueue::extract(*last);
  } else {
    if (last != nullptr) flush();
    if (!can_create_packet()) return nullptr;
    const bool will_be_busy = count_busy_packets() >= Tuning::coalescing_packet_count;
    reserved_ = create_packet(PacketKind::data, will_be_busy ? context_.max_payload_size : frame_size);
    ++posted_count_;
    credits_used_ += packet_credits;
  }
  return reserved_->data + reserved_->size + sizeof(Frame);
}

void FabricConnection::publish(const Frame& frame) {
  const Count frame_size = get_frame_size(frame.length);
  Byte* destination = reserved_->data + reserved_->size;
  std::memcpy(destination, &frame, sizeof frame);
  std::memset(destination + sizeof frame + frame.length, 0, get_padded_size(frame.length) - frame.length);
  reserved_->size += frame_size;
  const bool has_space_for_another = reserved_->size + frame_size <= reserved_->capacity;

  context_.count_sent_frame(get_peer());
  credits_used_ += static_cast<std::uint32_t>(frame_size);
  enqueue(std::move(reserved_));
  if (count_busy_packets() <= Tuning::coalescing_packet_count || !has_space_for_another) flush();
  if (is_linked()) context_.flush_timer.schedule();
}

// Behind other packets, a frame gains more from sharing one.
bool FabricConnection::try_send_in_place(const Frame& frame, const Byte* payload) {
  if (!queued_.empty() || !connect_handshake_.is_complete || !can_create_packet() || failure_) return false;
  std::unique_ptr<Operation> packet = create_packet(PacketKind::data, sizeof frame);
  std::memcpy(packet->data + packet->size, &frame, sizeof frame);
  packet->size += sizeof frame;
  packet->in_place_payload = {payload, frame.length};
  ++posted_count_;
  context_.count_sent_frame(get_peer());
  credits_used_ += packet_credits + static_cast<std::uint32_t>(get_frame_size(frame.length));
  enqueue(std::move(packet));
  flush();
  if (is_linked()) context_.flush_timer.schedule();
  return true;
}

std::unique_ptr<MemoryRegion> FabricConnection::register_memory(std::span<const LocalRun> runs) {
  return FabricMemoryRegion::create(context_, runs, get_peer());
}

std::unique_ptr<MemoryRegion> FabricConnection::register_device_memory(LocalRun run, int device) {
  return FabricMemoryRegion::create(context_, {&run, 1}, get_peer(), device);
}

// A peer that has sent its FIN may have taken its memory back.
TransferState FabricConnection::start_transfer(Kind kind, std::span<const TransferSegment> segments,
                                               TransferCompletion& completion) {
  if (is_closing() || context_.endpoint.get_max_segment_count() == 0 ||
      !transfers_.try_add(kind, segments, completion))
    return TransferState::declined;
  flush_transfers();
  return TransferState::pending;
}

void FabricConnection::start_atomic(const AtomicOperation& operation, TransferCompletion& completion) {
  if (is_closing()) return;  // the listener is about to hear why
  transfers_.add(operation, completion);
  flush_transfers();
}

// A provider that emulates a remote access gives its target no completion, so that would sleep between them.
void FabricConnection::keep_peer_polling() try {
  constexpr Nanoseconds interval = millisecond;  // half of the default WEFT_SPIN_TIME
  const bool may_emulate = context_.provider.uses_tcp || context_.provider.wait_method == WaitMethod::polling;
  if (!may_emulate || !connect_handshake_.is_complete || is_closing() || transfers_.empty()) return;
  const Nanoseconds time = get_time_ns();
  if (time < next_keepalive_time_) return;
  next_keepalive_time_ = time + interval;
  if (queued_.empty()) enqueue(create_packet(PacketKind::keepalive));
} catch (const std::exception&) {
  mark_failed(get_current_error());
}

void FabricConnection::flush_transfers() {
  keep_peer_polling();
  if (!is_linked()) context_.backlogged.push_back(*this);
  flush();
  if (is_linked()) context_.flush_timer.schedule();
}

void FabricConnection::enqueue(std::unique_ptr<Operation> operation) {
  operation->is_complete = false;
  queued_.push(std::move(operation));
  if (!is_linked()) context_.backlogged.push_back(*this);
}

// Any queued packet will carry the same counts.
void FabricConnection::send_ack() try {
  if (failure_ || close_handshake_.has_received_fin) return;
  if (queued_.empty()) enqueue(create_packet(PacketKind::ack));
  flush();
} catch (const std::exception&) {
  mark_failed(get_current_error());
}

// The peer returns credits unasked only after half of credit_limit.
bool FabricConnection::is_in_flight_below(Count limit) {
  if (credits_used_ - credits_returned_ < limit) return true;
  if (failure_ || std::exchange(is_awaiting_credits_, true)) return false;
  enqueue(create_packet(PacketKind::ping));
  flush();
  if (is_linked()) context_.flush_timer.schedule();
  return false;
}

void FabricConnection::request_progress() {
  const Nanoseconds time = get_time_ns();
  if (time < next_progress_request_time_ || !failure_detector_.can_probe_peer()) return;
  next_progress_request_time_ = time + Tuning::min_progress_request_interval;
  context_.probe_responder.request_progress(address_.probe);
}

void FabricConnection::acknowledge() {
  if (credits_consumed_ != credits_reported_) send_ack();
  if (is_linked()) context_.flush_timer.schedule();
}

// Creates the handshakes' packets when they are due.
Operation* FabricConnection::get_next_to_post() {
  Operation* first = queued_.first();
  if (failure_) [[unlikely]] {
    const bool is_reset =
        first != nullptr && first->kind == Kind::control_send && get_header(*first).kind == PacketKind::reset;
    return is_reset ? first : nullptr;
  }
  // On any provider, transfers wait until the peer knows this process.
  const bool needs_syn =
      !connect_handshake_.is_complete &&
      (first == nullptr ? transfers_.has_queued()
                        : first->kind == Kind::data_send && context_.provider.needs_connect_handshake);
  if (!needs_syn) {
    if (first != nullptr) return first;
    if (!needs_fin() || !posted_controls_.empty() || !close_handshake_.backoff.try_begin_attempt())
      return nullptr;
    enqueue(create_packet(PacketKind::fin));
    close_handshake_.has_sent_fin = true;
    return queued_.first();
  }
  if (!posted_controls_.empty() || !connect_handshake_.backoff.try_begin_attempt()) return nullptr;
  queued_.push_front(*create_packet(PacketKind::syn).release());
  return queued_.first();
}

// Only a completion shows that a packet is safe from the endpoint's closing. Within a job, a barrier does.
int FabricConnection::post(Operation& packet) {
  get_header(packet).sequence = send_sequence_;
  get_header(packet).credits_returned = credits_reported_ = credits_consumed_;
  const bool should_inject = packet.size <= context_.endpoint.get_max_inject_size() &&
                             packet.kind == Kind::data_send && packet.in_place_payload.empty() &&
                             get_peer().job == context_.self.job && connect_handshake_.is_complete;
  const int error = should_inject ? context_.endpoint.inject(packet, handle_)
                                  : context_.endpoint.post_send(packet, handle_);
  if (error == FI_EAGAIN) return error;
  if (packet.kind == Kind::data_send) ++send_sequence_;
  (packet.kind == Kind::control_send ? posted_controls_ : posted_).push(OperationQueue::extract(packet));
  if (should_inject) {
    if (std::exchange(inject_poll_count_, context_.poll_count) != context_.poll_count)
      recent_inject_count_ = 0;
    ++recent_inject_count_;
    ++context_.statistics.inject_count;
  }
  if (error != 0 || should_inject) on_send_complete(packet, error);
  return error;
}

void FabricConnection::flush() try {
  if (transfers_.has_queued() && connect_handshake_.is_complete) {
    if (const int error = transfers_.post()) on_transfer_error(error);
  }
  while (Operation* next = get_next_to_post()) {
    if (post(*next) == FI_EAGAIN) return;
  }
  if (is_linked() && (failure_ || (queued_.empty() && !transfers_.has_queued() && !needs_fin()))) unlink();
} catch (const std::exception&) {
  mark_failed(get_current_error());
}

void FabricConnection::on_new_connection() {
  if (context_.sockets) context_.sockets->on_new_connection();
}

void FabricConnection::on_send_complete(Operation& operation, int error) {
  if (!std::exchange(has_completed_send_, true)) on_new_connection();
  if (error != 0) [[unlikely]]
    on_send_error(operation, error);
  if (operation.kind == Kind::control_send) {
    const PacketKind kind = get_header(operation).kind;
    if (kind == PacketKind::ping || kind == PacketKind::syn) has_pending_ping_ = false;
    return context_.small_buffers.deallocate(OperationQueue::extract(operation));
  }
  operation.is_complete = true;
  while (!posted_.empty() && posted_.first()->is_complete) {
    std::unique_ptr<Operation> first = posted_.pop();
    if (first->memory) {
      BufferPool& pool = context_.get_pool(first->capacity);
      pool.deallocate(std::move(first));
    }
    if (!failure_) ++completed_count_;
  }
}

void FabricConnection::on_transfer_complete(Operation& operation, int error) try {
  if (error != 0) on_transfer_error(error);
  transfers_.on_complete(operation, !failure_ && !is_released_);
  keep_peer_polling();
  try_accept_fin();
} catch (const std::exception&) {
  mark_failed(get_current_error());
}

std::unique_ptr<Operation> FabricConnection::copy_frames(std::span<const Byte> frames) {
  auto copy = Operation::allocate(std::ssize(frames));
  std::memcpy(copy->data, frames.data(), frames.size());
  copy->kind = Kind::copied_frames;
  copy->connection = this;
  copy->frames = {copy->data, frames.size()};
  return copy;
}

// Returns true if the packet was the next in order.
bool FabricConnection::accept_data(const Packet& packet, std::unique_ptr<Operation>& buffer,
                                   bool should_copy) {
  const std::int32_t distance = get_distance(receive_sequence_, packet.header.sequence);
  // Providers do not duplicate packets, so the peer has begun a new connection.
  if (distance < 0 || distance > Count{credit_limit / packet_credits} || is_out_of_sequence_) [[unlikely]] {
    is_out_of_sequence_ = true;
    mark_failed("it sent a packet out of sequence");
    return false;
  }
  if (distance > 0) {
    reorder_buffer_[packet.header.sequence] = copy_frames(packet.frames);
    return false;
  }
  buffer->connection = this;
  buffer->frames = packet.frames;
  // In a multi-receive buffer, any message of an odd size misaligns those that follow it.
  should_copy |= reinterpret_cast<std::uintptr_t>(packet.frames.data()) % get_padded_size(1) != 0;
  context_.arrivals.push(should_copy ? copy_frames(packet.frames) : std::move(buffer));
  gap_time_ = 0;
  for (++receive_sequence_; !reorder_buffer_.empty(); ++receive_sequence_) {
    auto next = reorder_buffer_.extract(receive_sequence_);
    if (!next) break;
    context_.arrivals.push(std::move(next.mapped()));
  }
  return true;
}

bool FabricConnection::accept_packet(const Packet& packet, std::unique_ptr<Operation>& buffer,
                                     bool should_copy) try {
  const PacketHeader& header = packet.header;
  failure_detector_.on_packet();
  const bool is_first = !std::exchange(connect_handshake_.is_complete, true);
  if (is_first) [[unlikely]] {
    on_new_connection();
    if (needs_fin() && !is_linked()) context_.backlogged.push_back(*this);
  }
  if (get_distance(announced_sequence_, header.sequence) > 0) announced_sequence_ = header.sequence;
  bool had_activity = std::exchange(is_awaiting_credits_, false);
  if (get_distance(credits_returned_, header.credits_returned) > 0 &&
      get_distance(header.credits_returned, credits_used_) >= 0) {
    had_activity |= credits_used_ - credits_returned_ >= credit_limit || is_closing();
    credits_returned_ = header.credits_returned;
  }
  switch (header.kind) {
    case PacketKind::data:
      if (is_first) send_ack();
      had_activity |= !is_released_ && accept_data(packet, buffer, should_copy);
      break;
    case PacketKind::syn:
    case PacketKind::ping: send_ack(); break;
    case PacketKind::ack: break;
    case PacketKind::keepalive: had_activity = true; break;
    case PacketKind::fin: has_pending_fin_ = !close_handshake_.has_received_fin; break;
    case PacketKind::reset:
      has_received_reset_ = true;
      if (!close_handshake_.has_received_fin) mark_failed("it has reset the connection");
      return true;
  }
  return (has_pending_fin_ && try_accept_fin()) || had_activity;
} catch (const std::exception&) {
  mark_failed(get_current_error());
  return true;
}

void FabricConnection::return_credits(const Operation& arrival) {
  if (arrival.kind == Kind::fin || arrival.is_transfer()) return;
  credits_consumed_ += packet_credits + static_cast<std::uint32_t>(arrival.frames.size());
  if (credits_consumed_ - credits_reported_ >= credit_limit / 2) send_ack();
}

}  // namespace weft::fabric
