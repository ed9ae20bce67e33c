// The transport within a node.
#pragma once

#include <map>

#include "job/job.hpp"
#include "transport/shm/ring_table.hpp"

namespace weft {

// One endpoint of this rank. It is connected to the endpoints of other ranks that have the same index.
class ShmTransport {
 public:
  ShmTransport(const Job& job, int endpoint_index);
  ~ShmTransport();

  // The inboxes of a segment's endpoints with one index are adjacent.
  static Mapping map_inbox(Segment& segment, int local_rank, int endpoint_index);

  InboxWriter::Identity get_self() const { return {job_.get_process_id(), local_rank_}; }
  int get_endpoint_index() const { return endpoint_index_; }
  const Segment& get_segment() const { return job_.get_segment(); }
  int get_host_rank_count() const { return job_.get_segment().get_ranks(); }
  Doorbell& get_doorbell() const { return endpoint_.doorbell; }
  bool can_reach_rank(int rank) const { return job_.get_node(rank) == job_.get_node(job_.get_rank()); }

  // Null unless the process is a rank of this job on this node, or has been added.
  Connection* find(ProcessId peer);
  void remove(ShmConnection& connection);

  // A process calls publish_liveness() before one of another job adds it.
  void publish_liveness() const;
  Connection& add_foreign_peer(ProcessId peer, Ref<Segment> segment, int local_rank);

  // Its cost depends on the number of rings, which is bounded, and not on the number of peers.
  template <class Listener>
  [[gnu::always_inline]] bool poll(Listener& listener) {
    bool had_activity = !inbox_.is_empty();
    if (had_activity) [[unlikely]]
      read_inbox(listener);
    for (ShmConnection* connection : rings_.get_open()) {
      const bool had_frames = connection->reader_.read_batch([&](const Frame& frame, const Byte* payload) {
        should_end_batch_ = false;
        connection->deliver(listener, frame, payload);
        short_batch_count_ += should_end_batch_ ? 1 : 0;
        return !should_end_batch_;
      });
      if (had_frames) last_read_ = connection;
      if (!had_frames && last_read_ == connection) connection->reader_.prefetch_payload();
      had_activity |= had_frames;
    }
    return foreign_.empty() ? had_activity : check_foreign_peers(listener) || had_activity;
  }

  void end_batch() { should_end_batch_ = true; }
  std::uint64_t get_short_batch_count() const { return short_batch_count_; }

  // Whether poll() would find no frame outside this ring.
  [[gnu::always_inline]] bool is_idle_except(const RingReader& reader) const {
    for (const ShmConnection* other : rings_.get_open()) {
      if (&other->reader_ != &reader && other->reader_.peek() != nullptr) return false;
    }
    return inbox_.is_empty();
  }

  // Polls the rings up to `spin_count` times, while the inbox is empty. Returns one that has a frame, or
  // null.
  [[gnu::always_inline]] Connection* spin_for_sender(int spin_count) const {
    for (; spin_count > 0 && has_rings() && inbox_.is_empty(); --spin_count) {
      for (ShmConnection* connection : rings_.get_open()) {
        if (connection == last_read_) connection->reader_.prefetch_payload();
        if (connection->reader_.peek() != nullptr) return connection->is_released_ ? nullptr : connection;
      }
    }
    return nullptr;
  }

  bool has_rings() const { return !rings_.get_open().empty(); }
  Nanoseconds get_sleep_timeout() const { return foreign_.empty() ? max_count : liveness_probe_interval; }
  Count get_open_connection_count() const;

 private:
  static constexpr Nanoseconds liveness_probe_interval = 100 * millisecond;

  ShmConnection& get_or_create(ProcessId peer);
  void read_inbox(TransportListener& listener);
  void on_inbox_entry(const Inbox::Entry& entry, const Byte* payload, TransportListener& listener);
  void wake_writers(int stall_bit);
  void reclaim_exited_ranks(TransportListener& listener);
  bool check_foreign_peers(TransportListener& listener);

  const Job& job_;
  const int local_rank_, endpoint_index_;
  RankControlBlock& control_block_;
  EndpointControlBlock& endpoint_;
  std::map<ProcessId, ShmConnection> connections_;
  std::multimap<int, ShmConnection*> by_stall_bit_;  // those of this job
  std::vector<ShmConnection*> foreign_;              // to other jobs, until they have ended
  std::vector<bool> is_reclaimed_;                   // by local rank; empty until one exits
  Nanoseconds next_liveness_probe_ = 0;
  Mapping inbox_memory_;
  InboxReader inbox_;
  RingTable rings_;
  bool should_end_batch_ = false;
  std::uint64_t short_batch_count_ = 0;
  const ShmConnection* last_read_ = nullptr;  // the likeliest to send next; only compared
};

}  // namespace weft
