// A job's shared memory on one host: one sparse memfd, whose pages exist only once they are touched.
#pragma once

#include <atomic>
#include <map>
#include <mutex>

#include "base/cma_accessor.hpp"
#include "base/object.hpp"
#include "job/doorbell.hpp"
#include "job/program_activity.hpp"
#include "job/wait_state.hpp"

namespace weft {

// A rank has an endpoint for each of its progress contexts.
inline constexpr int max_endpoint_count = 16;

// Set in `inbox_head`, which every poll reads, when a rank of the host has exited.
inline constexpr std::uint32_t exit_event_bit = 1;

// What the other ranks of a host know of an endpoint, and of a rank. All zero bytes are their initial state.
struct alignas(2 * cache_line_size) EndpointControlBlock {
  // Has the progress thread poll now.
  void request_progress() {
    activity.is_progress_requested = true;
    doorbell.wake(Doorbell::Owner::progress_thread);
  }

  Doorbell doorbell;
  alignas(2 * cache_line_size) std::atomic<std::uint32_t> inbox_head;
  ProgramActivity activity;
};

struct alignas(2 * cache_line_size) RankControlBlock {
  CmaDescriptor memory;
  std::atomic<std::uint32_t> generation;  // counts its finalizations
  // In a fault-tolerant job only; see ExitWatch.
  std::atomic<pid_t> pid;
  std::atomic<bool> has_exited;
  WaitState wait_state;
};

class Segment final : public Object {
 public:
  static UniqueFd create_memory();

  // The memory may be new, or in use by other ranks.
  Segment(UniqueFd memory, int ranks);

  int get_descriptor() const { return memory_.get(); }
  int get_ranks() const { return ranks_; }
  RankControlBlock& get_control_block(int local_rank) const;
  EndpointControlBlock& get_endpoint(int local_rank, int endpoint_index = 0) const;

  // The number of endpoints of each rank. The first proposal decides it, and it is 0 until then.
  int propose_endpoint_count(int count);
  int get_endpoint_count() const;
  // The offset of an array with `size` bytes for each rank. The first caller for an index allocates it.
  Count allocate_inboxes(int endpoint_index, Count size);

  std::vector<WaitReason> load_wait_reasons() const;

  // The size of the file, which `ulimit -f` limits.
  Count get_capacity() const { return capacity_; }

  // Reserves zeroed pages, and returns their offset, by which any process that has the segment may map them.
  Count allocate(Count size);
  Mapping map(Count offset, Count size) const { return {memory_.get(), offset, size}; }
  // Copies from any allocated range, through mappings that last as long as this object. It may throw.
  void read(Count offset, Byte* target, Count size);
  // Any process may deallocate a range. No mapping of it may be used afterwards, since the offset is reused.
  void deallocate(Count offset, Count size) const;
  // Returns the pages of a range to the system, which zeroes it. Returns false if the kernel refuses.
  bool discard_pages(Count offset, Count size) const;

  // Each rank reports the processors that it may run on. The total is 0 until all have.
  void report_processors();
  int get_processors() const;

 private:
  struct Header;
  class AllocatorLock;

  const Byte* get_view(Count offset);

  UniqueFd memory_;
  int ranks_;
  Count capacity_;
  Mapping directory_;  // the header and the control blocks
  mutable std::mutex allocator_mutex_;
  std::mutex views_mutex_;
  std::map<Count, Mapping> views_;  // of read(), by offset
};

}  // namespace weft
