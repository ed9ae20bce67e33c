// A connection to a process on this node. Each direction goes through the reader's inbox, or through a ring
// while the reader's RingTable grants one.
#pragma once

#include <optional>

#include "transport/connection.hpp"
#include "transport/shm/ring.hpp"

namespace weft {

class ShmTransport;

class ShmConnection final : public Connection {
 public:
  enum class PeerStatus { running, finalized, dead };

  ShmConnection(ShmTransport& transport, ProcessId peer);

  void open() override;
  Count get_chunk_size(Count total_size, Count packing_unit) const override;
  Byte* reserve(Count length) override;
  bool should_write_nontemporal(Count length) const override {
    return writer_ && writer_.should_write_nontemporal(length);
  }
  void publish(const Frame& frame) override {
    writer_ ? writer_.publish(frame) : inbox_writer_->publish(frame);
  }
  std::unique_ptr<MemoryRegion> register_memory(std::span<const LocalRun> runs) override;
  TransferState read(std::span<const TransferSegment> segments, TransferCompletion& completion) override;
  void request_progress() override;
  bool has_peer_polled_within(Nanoseconds interval) override;
  bool has_peer_backlog() const override {
    return was_stalled_on_inbox_ || (reader_ && reader_.is_writer_stalled());
  }
  void release() override;
  RingWriter* get_ring_writer() override { return &writer_; }
  RingReader* get_ring_reader() override { return reader_ ? &reader_ : nullptr; }

 private:
  friend class RingTable;
  friend class ShmTransport;

  // What the RingTable has counted of the peer's frames.
  struct Traffic {
    Count epoch = 0;  // of the last frame in the inbox
    int inbox_frame_count = 0;
    Count ring_position = 0;  // at the start of this epoch
    bool is_ring_revoked = false;
  };

  void set_location(Ref<Segment> segment, int local_rank, std::uint32_t generation);
  bool is_foreign() const;
  RankControlBlock& get_control_block() const { return segment_->get_control_block(local_rank_); }
  EndpointControlBlock& get_endpoint() const;
  // The one whose activity and progress thread serve the peer's side of this connection.
  EndpointControlBlock& get_driving_endpoint() const;
  InboxWriter& get_inbox_writer();

  // These two tell the listener nothing once the connection has been released.
  void report_connection(TransportListener& listener) {
    if (!is_released_) listener.on_connect(*this);
  }
  template <class Listener>
  [[gnu::always_inline]] void deliver(Listener& listener, const Frame& frame, const Byte* payload) {
    if (!is_released_) [[likely]]
      listener.on_frame(*this, frame, payload);
  }

  bool can_have_ring() const { return segment_ && !granted_ring_ && !is_released_; }
  // In a small job every pair may have rings. They are larger, and exchange buffers since they are never
  // freed.
  bool has_permanent_rings() const;
  RingGeometry get_ring_geometry() const;
  void try_open_ring();

  bool is_peer_outside_mpi() const;
  bool try_read_mapped(std::span<const TransferSegment> segments);

  // Detecting a dead process takes a system call, which is made only if `probe_liveness` is set.
  PeerStatus get_peer_status(bool probe_liveness) const;

  RingWriter writer_;
  RingReader reader_;
  bool is_released_ = false;  // its frames are discarded
  bool is_announced_ = false, is_open_ = false;
  bool was_stalled_on_inbox_ = false;  // the peer, since the last request_progress()
  bool is_cma_refused_ = false;
  BufferExchangePool pool_;
  Mapping peer_inbox_;
  std::optional<InboxWriter> inbox_writer_;
  std::optional<Count> offered_ring_offset_;  // that the peer has granted, until this process opens it
  RingReader granted_ring_;                   // the reverse
  Traffic traffic_;
  CmaAccessor cma_;
  std::uint32_t observed_poll_count_ = 0;
  Nanoseconds observation_time_ = 0;
  ShmTransport& transport_;
  Ref<Segment> segment_;  // the peer's; null for a process of another job that has not been added
  int local_rank_ = 0;
  std::uint32_t generation_ = 0;  // of its control block, while it runs
  PeerStatus peer_status_ = PeerStatus::running;
};

}  // namespace weft
