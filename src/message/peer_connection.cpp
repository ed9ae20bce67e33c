#include "message/peer_connection.hpp"

#include "base/array.hpp"
#include "message/progress_context.hpp"

namespace weft {

// A copy of a stream for which the transport had no space. It deletes itself when it has been sent.
class PeerConnection::BufferedStream final : public SendStream, public Pooled {
 public:
  // Consumes the original's remaining data.
  BufferedStream(PeerConnection& connection, const Frame& header, Cursor& source, Count size)
      : connection_(connection), payload_(size) {
    source.pack(payload_.data(), size);
    frame = header;
    data = Cursor(Buffer::bytes(payload_.data(), size));
    remaining_size = size;
    is_single_frame = size <= max_unsplit_payload;
    connection.buffered_size_ += get_cost(size);
    connection.peer_.progress.expect_background_progress();
  }
  ~BufferedStream() { connection_.buffered_size_ -= get_cost(std::ssize(payload_)); }

  static Count get_cost(Count size) { return size + Count{sizeof(BufferedStream)}; }

  void on_complete() override { delete this; }
  void on_send_failure(const Error& /*error*/) override { delete this; }

 private:
  PeerConnection& connection_;
  Array<Byte> payload_;
};

const Capabilities& PeerConnection::get_capabilities() const {
  static constexpr Capabilities none;
  return transport_ != nullptr ? transport_->get_capabilities() : none;
}

Connection& PeerConnection::connect_by_network() {
  Connection& transport = peer_.progress.get_transports().connect_by_network(peer_.id);
  if (transport.user_context == nullptr) attach(transport);
  return transport;
}

void PeerConnection::attach(Connection& transport) {
  transport.user_context = &peer_;
  if (peer_.progress.get_transports().is_secondary(transport)) {
    secondary_transport_ = &transport;
    return;
  }
  transport_ = &transport;
  if (peer_.is_active()) fast_path_.attach(transport);
}

void PeerConnection::open_slow() {
  if (!peer_.is_active()) return;
  if (transport_ == nullptr) attach(peer_.progress.get_transports().connect(peer_.id));
  transport_->open();
  fast_path_.attach(*transport_);
  is_open_ = true;
}

// All ranks may flood one receiver at once. What each has buffered or has in flight when the receiver pauses
// it must add little to the receiver's budget.
Count PeerConnection::get_sender_budget() const {
  return std::max(settings::unexpected_budget.value / (4 * Count{peer_.progress.get_job().size()}),
                  TuningProfile::Protocol::min_sender_budget);
}

// Flow control for a stream that begins with data that no receive has asked for.
bool PeerConnection::may_begin(SendStream& stream) {
  const auto kind = static_cast<FrameKind>(stream.frame.kind);
  if (stream.remaining_size == 0 || (kind != FrameKind::eager && kind != FrameKind::rts)) return true;
  if (peer_.protocol.is_eager_paused) stream.defer_data();
  return stream.remaining_size == 0 || transport_->is_in_flight_below(get_sender_budget());
}

// Returns true when the whole stream has been sent.
bool PeerConnection::send_frames(SendStream& stream) try {
  if (!is_open_ || !may_begin(stream)) return false;
  Cursor& data = stream.data;
  const Count chunk_size = stream.is_single_frame
                               ? stream.remaining_size
                               : transport_->get_chunk_size(
                                     data.size(), data.is_contiguous() ? 0 : data.get_preferred_chunk_size());
  const Count min_in_place_size = stream.may_send_in_place && data.is_contiguous()
                                      ? transport_->get_capabilities().min_in_place_size
                                      : max_count;
  do {
    const Count length = std::min(chunk_size, stream.remaining_size);
    const Count prefix_size = std::ssize(stream.prefix);
    stream.frame.length = static_cast<std::uint32_t>(prefix_size + length);
    if (length >= min_in_place_size && transport_->try_send_in_place(stream.frame, data.get_address())) {
      data.seek(data.get_position() + length);
      stream.may_buffer = false;  // that would complete it while the transport reads its memory
    } else {
      Byte* payload = transport_->reserve(prefix_size + length);
      if (payload == nullptr) return false;
      if (prefix_size > 0) [[unlikely]] {
        std::ranges::copy(std::exchange(stream.prefix, {}), payload);
        data.pack(payload + prefix_size, length);
      } else {
        transport_->should_write_nontemporal(length) ? data.pack_nontemporal(payload, length)
                                                     : data.pack(payload, length);
      }
      transport_->publish(stream.frame);
    }
    stream.frame.kind = static_cast<std::uint8_t>(FrameKind::continuation);
    stream.remaining_size -= length;
  } while (stream.remaining_size > 0);
  return true;
} catch (const std::exception&) {
  peer_.reset_connection(get_current_error());
  return false;
}

void PeerConnection::defer_until_complete(SendStream& stream) {
  stream.posted_count = transport_->get_posted_count();
  awaiting_completion_.push_back(stream);
  peer_.progress.add_backlogged(*this);
}

void PeerConnection::finish(SendStream& stream) {
  stream.needs_local_completion && !transport_->is_locally_complete() ? defer_until_complete(stream)
                                                                      : stream.on_complete();
}

void PeerConnection::send(SendStream& stream) {
  open();
  if (is_stalled_ && stream.may_buffer) [[unlikely]]
    flush_backlog();
  if (backlog_.empty() && send_frames(stream)) return finish(stream);
  backlog_.push_back(stream);
  peer_.progress.add_backlogged(*this);
  if (is_stalled_ && stream.may_buffer) try_buffer(stream);
}

bool PeerConnection::try_buffer(SendStream& stream) try {
  if (!is_open_ || buffered_size_ + BufferedStream::get_cost(stream.remaining_size) > get_sender_budget())
    return false;
  auto* copy =
      new (peer_.progress.get_pool()) BufferedStream(*this, stream.frame, stream.data, stream.remaining_size);
  backlog_.insert_after(stream, *copy);
  stream.unlink();
  stream.on_complete();
  return true;
} catch (const std::bad_alloc&) {
  return false;
}

void PeerConnection::buffer_backlog() {
  is_stalled_ = true;
  bool has_budget = true;
  backlog_.for_each(
      [&](SendStream& stream) { has_budget = has_budget && (!stream.may_buffer || try_buffer(stream)); });
}

void PeerConnection::post_slow(const Frame& frame, std::span<const Byte> payload) {
  open();
  if (!is_open_) return;
  try {
    Byte* destination = backlog_.empty() ? transport_->reserve(frame.length) : nullptr;
    if (destination == nullptr) {
      Cursor source(Buffer::bytes(payload.data(), std::ssize(payload)));
      return send(*new (peer_.progress.get_pool()) BufferedStream(*this, frame, source, source.size()));
    }
    copy_bytes(destination, payload.data(), frame.length);
    transport_->publish(frame);
  } catch (const std::exception&) {
    peer_.reset_connection(get_current_error());
  }
}

bool PeerConnection::flush_backlog() {
  bool had_activity = false;
  while (!awaiting_completion_.empty() &&
         awaiting_completion_.first()->posted_count <= transport_->get_completed_count()) {
    awaiting_completion_.pop_front()->on_complete();
    had_activity = true;
  }
  while (SendStream* stream = backlog_.first()) {
    const Count previous_size = stream->remaining_size;
    const bool is_sent = send_frames(*stream);
    if (!is_sent && stream->remaining_size == previous_size) return had_activity;
    is_stalled_ = false;
    if (!is_sent) return true;
    stream->unlink();
    finish(*stream);
    had_activity = true;
  }
  return had_activity;
}

void PeerConnection::disable() {
  is_open_ = false;
  fast_path_ = {};
}

void PeerConnection::close() {
  if (transport_ != nullptr) std::exchange(transport_, nullptr)->release();
  if (secondary_transport_ != nullptr) std::exchange(secondary_transport_, nullptr)->release();
  while (SendStream* stream = (awaiting_completion_.empty() ? backlog_ : awaiting_completion_).pop_front())
    peer_.has_failed() ? stream->on_send_failure(peer_.get_error()) : stream->on_complete();
  if (receive_stream != nullptr)
    std::exchange(receive_stream, nullptr)->on_receive_failure(peer_.get_error());
}

}  // namespace weft
