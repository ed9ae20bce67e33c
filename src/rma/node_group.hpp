// The ranks of a window that share memory with this one, and their region of the job's segment: a
// SharedWindowState for each, and then the memory of an allocated window. A node rank is an index in this
// group, and node rank 0 is its leader.
#pragma once

#include <vector>

#include "job/segment_region.hpp"
#include "message/channel.hpp"
#include "rma/accumulate_lock.hpp"

namespace weft::rma {

class NodeGroup {
 public:
  // With `spans_host`, the group also has the ranks of this host whose messages do not use shared memory.
  NodeGroup(const Channel& channel, bool spans_host);
  NodeGroup(const NodeGroup&) = delete;

  int size() const { return static_cast<int>(ranks_.size()); }
  const std::vector<int>& get_ranks() const { return ranks_; }
  const Segment& get_segment() const { return *segment_; }
  int get_own_node_rank() const { return own_node_rank_; }
  int find_node_rank(int rank) const;  // returns no_rank if `rank` is not in the group

  // Known only in a fault-tolerant job.
  bool has_exited(int node_rank) const {
    return segment_->get_control_block(local_ranks_[node_rank]).has_exited;
  }

  // The leader allocates the region, which returns its offset, and each other rank must then attach to it.
  Count allocate_region(Count data_size);
  void attach_region(Count offset, Count data_size);

  Byte* data() const { return region_.data() + get_states_size(); }
  SharedWindowState& get_state(int node_rank) const { return states_[node_rank]; }
  AccumulateLock get_accumulate_lock(int node_rank) const {
    return size() > 1 ? AccumulateLock(*this, states_, own_node_rank_, node_rank) : AccumulateLock();
  }

  // Until a rank requests an exclusive lock in this group, a flag in this rank's own cache line stands for a
  // shared lock on every rank of it. The first writers wait for those flags, and from then on this returns
  // false.
  bool try_lock_all() const;
  void unlock_all() const;

  void start(LockRequest& request, WindowRwLock& lock, LockMode mode) const {
    count_lock_requests(1);
    request.start(lock, mode);
  }
  bool try_acquire(LockRequest& request) const {
    return (!request.is_exclusive() || are_writers_admitted() || try_admit_writers()) &&
           request.try_acquire();
  }
  void release(LockRequest& request) const {
    if (request.release()) notify_all();
    count_lock_requests(-1);
  }

  // All ranks increment one counter, so this is the fastest barrier only for a few.
  void run_counter_barrier();

  // Whether this rank of the window has died while it held or awaited a lock, which no other can then
  // acquire.
  bool has_abandoned_lock(int rank) const;

 private:
  Count get_states_size() const {
    return round_up(size() * Count{sizeof(SharedWindowState)}, get_page_size());
  }
  SegmentRegion::Layout get_layout(Count data_size) const;
  void set_region(SegmentRegion region);
  void count_lock_requests(int change) const {
    std::atomic<std::uint32_t>& count = states_[own_node_rank_].lock_request_count;
    count.store(count.load(std::memory_order_relaxed) + change, std::memory_order_release);
  }
  std::optional<int> find_exited_rank() const;
  bool are_writers_admitted() const { return states_[0].writer_state == WriterState::admitted; }
  bool try_admit_writers() const;
  void notify_all() const;

  ProgressContext& progress_;
  Ref<Segment> segment_;
  std::vector<int> ranks_;
  std::vector<int> local_ranks_;  // on the host
  int own_node_rank_;
  Count expected_barrier_count_ = 0;
  SegmentRegion region_;
  std::span<SharedWindowState> states_;
};

}  // namespace weft::rma
