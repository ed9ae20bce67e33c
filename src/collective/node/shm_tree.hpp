// The part of a shared buffer in which the ranks arrive through a combining tree.
//
// Each tree node counts its children's arrivals. The last to arrive does the node's work and goes on to the
// parent, and the last at the root completes the step. So no rank waits for one that only has to forward.
//
// The tree is first that of unbound ranks, since hwloc takes milliseconds to load. Once a buffer has been in
// use for some steps, rank 0 publishes the ranks' placement, and all adopt it at the same step.
#pragma once

#include <atomic>

#include "collective/node/combining_tree.hpp"
#include "collective/wait_condition.hpp"

namespace weft {

class ProgressContext;

class ShmTree {
 public:
  // The steps that may be in progress at once.
  static constexpr Count max_active_steps = 16;

  static constexpr Count get_size(int rank_count) {
    return Count{sizeof(Header)} + rank_count * Count{sizeof(RankState)};
  }

  // `memory` is initially zero.
  ShmTree(Byte* memory, int rank, int rank_count);

  // Every rank must call this in each step in which it uses the tree or is_oversubscribed(), before it does.
  void update_placement(Count step, ProgressContext& progress) {
    if (step >= next_update_step_) [[unlikely]]
      exchange_placement(step, progress);
  }
  // Unlike that of the progress context, this is the same on all ranks.
  bool is_oversubscribed() const { return is_oversubscribed_; }

  // Calls merge(Merge) for the operations that fall to this rank. Returns true if it has completed the step.
  template <class MergeSlots>
  bool arrive(Count step, const MergeSlots& merge) {
    for (const TreeNode& node : path_) {
      std::atomic<int>& count = ranks_[node.index].arrival_counts[step % max_active_steps];
      if (count.fetch_add(1, std::memory_order_acq_rel) + 1 < node.child_count) return false;
      count.store(0, std::memory_order_relaxed);
      for (const Merge& operation : node.merges) merge(operation);
    }
    header_->completed_step.store(step, std::memory_order_release);
    return true;
  }

  WaitCondition get_completion(Count step) const {
    return {&header_->completed_step, step, WaitCondition::any_rank};
  }

 private:
  struct Header {
    alignas(2 * cache_line_size) std::atomic<Count> completed_step;
    alignas(2 * cache_line_size) std::atomic<Count> placement_step;  // from which it applies, or 0
    bool is_oversubscribed;
  };
  struct alignas(2 * cache_line_size) RankState {
    std::atomic<int> arrival_counts[max_active_steps];  // of the tree node with this rank's index
    int first_cpu, last_cpu;                            // of the rank's affinity
    CpuLocation location;                               // which rank 0 derives from those
  };

  void exchange_placement(Count step, ProgressContext& progress);
  void publish_locations() const;

  Header* header_;
  std::span<RankState> ranks_;
  int rank_;
  bool is_oversubscribed_ = false;
  Count next_update_step_;
  std::vector<TreeNode> path_;
};

}  // namespace weft
