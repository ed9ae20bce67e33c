// An entry of the unexpected queue: a message that arrived before its receive was posted.
#pragma once

#include "message/matcher.hpp"
#include "message/peer.hpp"

namespace weft {

// What the first frame of a message says.
struct MessageHeader {
  Peer* sender;
  Sequence sequence;
  Envelope envelope;
  bool is_rts;
  std::uint8_t flags;

  Status get_status() const { return {envelope.source, envelope.tag, envelope.size}; }

  // For an RTS: requests this many bytes in addition to those that it carried.
  void send_cts(Count requested_size, std::uint8_t cts_flags = 0) const {
    sender->connection.post(Frame::create(FrameKind::cts, CtsHeader{sequence, requested_size}, cts_flags));
  }

  // For a message that will never be received: tells a sender that is waiting for a CTS.
  void discard(const Error* cause = nullptr) const {
    const bool is_revoked = cause != nullptr && cause->get_error_class() == ErrorClass::revoked;
    if (is_rts) send_cts(0, discarded_flag | (is_revoked ? revoked_flag : 0));
  }
};

// Its data follows it in memory. It belongs to its matcher until it is dequeued.
class UnexpectedMessage final : public UnexpectedEntry, private ReceiveStream {
 public:
  struct Deleter {
    void operator()(UnexpectedMessage* message) const;
  };
  using Owner = std::unique_ptr<UnexpectedMessage, Deleter>;

  // Copies the payload, and those of the continuations that follow.
  static void enqueue(Matcher& matcher, const MessageHeader& header, const Byte* payload, Count length);

  static Owner dequeue(Matcher& matcher, UnexpectedEntry& entry) {
    matcher.remove(entry);
    return Owner(static_cast<UnexpectedMessage*>(&entry));
  }

  // The sender's message with this sequence number, or null if it is not in the matcher's unexpected queue.
  static UnexpectedMessage* find(const Matcher& matcher, Peer& sender, Sequence sequence);

  const MessageHeader& get_header() const { return header_; }
  const Byte* data() const { return reinterpret_cast<const Byte*>(this + 1); }
  Count get_received_size() const { return received_size_; }

 private:
  UnexpectedMessage(const MessageHeader& header, Count capacity) : header_(header), capacity_(capacity) {}
  Count get_allocated_size() const { return Count{sizeof *this} + capacity_; }
  bool consume(const Byte* payload, Count length) override;
  void on_receive_failure(const Error& /*error*/) override {}  // the receive that matches it will fail

  MessageHeader header_;
  Ref<Peer> sender_ = header_.sender;
  Count capacity_;
  Count received_size_ = 0;
  bool is_indexed_ = false;  // in ProtocolState::cancellable
};

}  // namespace weft
