// The one inlined fast path: single frames through the shared-memory rings of a connection, with no system
// call, allocation, lock prefix or virtual call. Each function fails with no effect on any other connection,
// and the caller then takes the general path.
#pragma once

#include "datatype/cursor.hpp"
#include "transport/transports.hpp"

namespace weft {

class FastPath {
 public:
  // Call this again whenever the connection reports on_connect.
  void attach(Connection& connection) {
    writer_ = connection.get_ring_writer();
    reader_ = connection.get_ring_reader();
  }

  // Sends a frame with `frame.length` bytes of payload.
  [[gnu::always_inline]] bool try_post(const Frame& frame, const Byte* payload) const {
    Byte* destination = writer_ != nullptr ? writer_->reserve(frame.length) : nullptr;
    if (destination == nullptr) return false;
    copy_bytes(destination, payload, frame.length);
    writer_->publish(frame);
    return true;
  }

  // Sends all of `data`, whose size must be within the connection's inject_limit.
  [[gnu::always_inline]] bool try_inject(Frame frame, const Buffer& data) const {
    frame.length = static_cast<std::uint32_t>(data.size());
    if (data.size() > Ring::inline_capacity || !data.get_type().is_dense())
      return try_pack(Frame(frame), data.get_address(), data.count(), data.get_type());
    Ring::Cell* cell = writer_->reserve_cell();
    if (cell == nullptr) [[unlikely]]
      return false;
    copy_short(cell->payload, data.get_first_byte(), data.size());
    writer_->publish_cell(*cell, frame);
    return true;
  }

  // The connection whose ring is the first to have a frame, or null. It does not delay a poll of the network.
  [[gnu::always_inline]] static Connection* spin_for_sender(Transports& transports, int spin_count) {
    return transports.shm_.spin_for_sender(transports.network_ ? 1 : spin_count);
  }

  // Polls for the next frame up to `spin_count` times, while no other connection has one. The frame stays in
  // the ring until consume().
  [[gnu::always_inline]] const Frame* spin_for_frame(Transports& transports, int spin_count) const {
    if (reader_ == nullptr) return nullptr;
    if (transports.network_ && transports.consecutive_shm_polls_++ >= max_receives_without_poll)
      return nullptr;
    for (; spin_count > 0 && transports.shm_.is_idle_except(*reader_); --spin_count) {
      reader_->prefetch_payload();
      if (const Frame* frame = reader_->peek()) return frame;
    }
    return nullptr;
  }
  [[gnu::always_inline]] const Byte* get_payload(const Frame& frame) const {
    return reader_->get_payload(frame);
  }
  [[gnu::always_inline]] void consume(const Frame& frame) const { reader_->consume(frame); }

 private:
  // Not inlined, so that the smallest messages keep their operands in registers.
  bool try_pack(const Frame& frame, const void* address, Count count, const Datatype& type) const;

  // Bounds how long a run of fast receives keeps the network from being polled.
  static constexpr int max_receives_without_poll = 4 * TuningProfile::Fabric::max_consecutive_shm_polls;

  RingWriter* writer_ = nullptr;
  RingReader* reader_ = nullptr;
};

}  // namespace weft
