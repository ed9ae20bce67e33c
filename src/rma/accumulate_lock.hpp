// Keeps accumulates atomic when several processes map one rank's memory.
//
// Arrays are combined by vector loops under the target's spin lock. Single words are faster with atomic
// instructions, which do not exclude those loops. So a target is in one of two modes: a sequence of single
// words switches it to atomics, and the next rank to acquire the lock waits for the atomics in progress.
#pragma once

#include <span>

#include "rma/shared_window_state.hpp"

namespace weft::rma {

class NodeGroup;

class AccumulateLock {
 public:
  // For memory that only this process accesses.
  AccumulateLock() = default;
  AccumulateLock(const NodeGroup& group, std::span<SharedWindowState> states, int own_node_rank,
                 int target_node_rank)
      : group_(&group),
        own_(&states[own_node_rank]),
        target_(&states[target_node_rank]),
        target_id_(target_node_rank + 1) {}

  // Runs `update`, which must use atomic instructions, if the target is in that mode.
  template <class Update>
  [[gnu::always_inline]] bool try_run_atomically(const Update& update) const {
    if (target_ == nullptr) return false;
    own_->atomic_target.store(target_id_);
    const bool is_allowed = target_->accumulate_mode.load() == AccumulateMode::atomics;
    if (is_allowed) update();
    own_->atomic_target.store(0, std::memory_order_release);
    return is_allowed;
  }

  class Guard {
   public:
    // `is_word` says that an atomic instruction could have done the update.
    Guard(const AccumulateLock& lock, bool is_word) : own_(lock.own_), target_(lock.target_) {
      if (target_ == nullptr) return;
      const AccumulateMode mode = lock.try_acquire();
      if (mode != AccumulateMode::unlocked) lock.acquire_slow(mode);
      target_->consecutive_word_count = is_word ? target_->consecutive_word_count + 1 : 0;
    }
    ~Guard() {
      if (target_ == nullptr) return;
      const bool should_use_atomics = target_->consecutive_word_count >= Tuning::atomics_threshold;
      target_->accumulate_mode.store(should_use_atomics ? AccumulateMode::atomics : AccumulateMode::unlocked,
                                     std::memory_order_release);
      own_->locked_target.store(0, std::memory_order_release);
    }
    Guard(const Guard&) = delete;

   private:
    SharedWindowState *own_, *target_;
  };

 private:
  // Returns the previous mode, which is `locked` if it has failed.
  AccumulateMode try_acquire() const {
    own_->locked_target.store(target_id_, std::memory_order_relaxed);
    return target_->accumulate_mode.exchange(AccumulateMode::locked);
  }
  void acquire_slow(AccumulateMode previous_mode) const;
  void release_for_dead_holder() const;

  const NodeGroup* group_ = nullptr;
  SharedWindowState *own_ = nullptr, *target_ = nullptr;
  std::uint32_t target_id_ = 0;
};

}  // namespace weft::rma
