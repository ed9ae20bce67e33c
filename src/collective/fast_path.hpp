// The fast path of collectives that take one step in a shared buffer. It needs no schedule, and no
// Collective unless it calls a user's function, which runs without the lock.
//
// It publishes the same slot as the algorithm that selection.hpp names, so each rank takes it or not by
// itself. It handles no error and no long wait. At any point it may return false, after which it or the
// schedule runs from the start, and finds the slot already published.
#pragma once

#include "collective/block_list.hpp"
#include "collective/collective_comm.hpp"
#include "collective/wait_condition.hpp"

namespace weft {

class Reduction;

// One attempt to complete the collective at the head of a queue.
class FastCollective {
 public:
  // Runs fast_path(collective) as the next collective of `comm`. It must not release the lock, since
  // nothing holds its position in the queue. If it returns false, no tag is consumed.
  template <class FastPath>
  [[gnu::always_inline]] static bool try_run(CollectiveComm& comm, bool is_blocking,
                                             const FastPath& fast_path) {
    const CollectiveQueue& queue = is_blocking ? comm.blocking_queue : comm.nonblocking_queue;
    if (!queue.shm_buffer || !queue.running.empty()) return false;
    FastCollective collective(comm, queue, comm.get_next_tag(is_blocking), is_blocking);
    if (!fast_path(collective)) return false;
    poll_periodically(comm.get_progress(), comm.allocate_tag(is_blocking));
    return true;
  }

  // The queue must have a shared buffer.
  FastCollective(CollectiveComm& comm, const CollectiveQueue& queue, int tag, bool is_blocking)
      : comm_(comm), queue_(queue), tag_(tag), is_blocking_(is_blocking) {}

  const CollectiveComm& get_comm() const { return comm_; }

  WaitCondition awaited;  // set if the attempt failed only because this did not hold

 private:
  friend class FastStep;

  CollectiveComm& comm_;
  const CollectiveQueue& queue_;
  int tag_;
  bool is_blocking_;
};

// Each takes the arguments of the schedule in algorithms.hpp, and returns true if it has completed it.
bool try_barrier_fast(FastCollective& c);
bool try_broadcast_fast(FastCollective& c, const Buffer& data, int root);

// These two serve the v forms too.
bool try_gather_fast(FastCollective& c, const Buffer& local, const BlockList& all, int root);
bool try_scatter_fast(FastCollective& c, const BlockList& all, const Buffer& local, int root);

bool try_allgather_fast(FastCollective& c, const Buffer& all);
bool try_allgatherv_fast(FastCollective& c, const Buffer& local, const BlockList& all);
bool try_alltoall_fast(FastCollective& c, const BlockList& send_blocks, const BlockList& receive_blocks);
bool try_alltoall_in_place_fast(FastCollective& c, const BlockList& all);

bool try_reduce_fast(FastCollective& c, const Buffer& in, const Buffer& out, const Reduction& reduction,
                     int root);
bool try_allreduce_fast(FastCollective& c, const Buffer& in, const Buffer& out, const Reduction& reduction);
bool try_scan_fast(FastCollective& c, const Buffer& in, const Buffer& out, const Reduction& reduction);
bool try_exscan_fast(FastCollective& c, const Buffer& in, const Buffer& out, const Reduction& reduction);
bool try_reduce_scatter_fast(FastCollective& c, const Buffer& in, const Buffer& out, const BlockList& blocks,
                             const Reduction& reduction);

}  // namespace weft
