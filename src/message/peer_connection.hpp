// The frames between this process and one peer: the transport's connection, and the backlog in front of it.
#pragma once

#include "message/stream.hpp"
#include "transport/fast_path.hpp"

namespace weft {

class Peer;

// Linked in its progress context while it has a backlog, or streams that await local completion.
class PeerConnection : public ListNode<PeerConnection> {
 public:
  explicit PeerConnection(Peer& peer) : peer_(peer) {}

  // Connects on first use. This is the only step of sending that may throw.
  void open() {
    if (!is_open_) [[unlikely]]
      open_slow();
  }

  // Sends what fits now, and leaves the rest to the progress loop. Never waits.
  void send(SendStream& stream);

  // The same for one frame, whose payload of at most max_unsplit_payload bytes is copied if it must wait. The
  // frame is dropped if the peer has finalized or failed.
  [[gnu::always_inline]] void post(Frame frame, std::span<const Byte> payload = {}) {
    frame.length = static_cast<std::uint32_t>(payload.size());
    // The copy lets the frame stay in registers on the fast path.
    if (!try_post_fast(frame, payload.data())) post_slow(Frame(frame), payload);
  }

  // For a frame whose length is set. Returns false, with no effect, unless the fast path can send it now.
  [[gnu::always_inline]] bool try_post_fast(const Frame& frame, const Byte* payload) {
    return backlog_.empty() && fast_path_.try_post(frame, payload);
  }
  const FastPath& get_fast_path() const { return fast_path_; }

  // Calls stream.on_complete() when the transport reports local completion of all that was posted to it.
  void defer_until_complete(SendStream& stream);

  // Sends more of the backlog, and completes streams. Returns false if nothing happened.
  bool flush_backlog();

  // For a receiver that is not taking frames: copies the backlog's eager messages, within a budget, so that
  // their sends complete. Later ones are copied at once, until the backlog moves again.
  void buffer_backlog();

  bool has_backlog() const { return !backlog_.empty(); }
  bool has_pending_streams() const { return has_backlog() || !awaiting_completion_.empty(); }
  // Whether all that was sent has left this process, or never will.
  bool is_drained() const {
    return !has_pending_streams() && (transport_ == nullptr || transport_->is_locally_complete());
  }

  Peer& get_peer() const { return peer_; }
  // Null before the first contact, and after close().
  Connection* get_transport() const { return transport_; }
  const Capabilities& get_capabilities() const;

  // For an active peer: its connection by the network, even if frames take another. It may throw.
  Connection& connect_by_network();

  void attach(Connection& transport);
  // For a peer that has finalized or failed: disable() takes effect at once. close() releases the transport,
  // and ends the streams in both directions; it must run outside any frame handler.
  void disable();
  void close();

  ReceiveStream* receive_stream = nullptr;  // if null, continuations are discarded

 private:
  class BufferedStream;

  void open_slow();
  void post_slow(const Frame& frame, std::span<const Byte> payload);
  Count get_sender_budget() const;
  bool may_begin(SendStream& stream);
  bool send_frames(SendStream& stream);
  void finish(SendStream& stream);
  bool try_buffer(SendStream& stream);

  FastPath fast_path_;
  List<SendStream, SendStream> backlog_;
  bool is_open_ = false, is_stalled_ = false;
  Connection* transport_ = nullptr;
  Peer& peer_;
  List<SendStream, SendStream> awaiting_completion_;
  Count buffered_size_ = 0;  // of the copies in the backlog
  Connection* secondary_transport_ = nullptr;
};

}  // namespace weft
