#include "rma/accumulate_lock.hpp"

#include <sched.h>

#include "rma/node_group.hpp"

namespace weft::rma {
namespace {

// A holder never waits, so this needs no progress. But the holder may have been preempted, or have died.
template <class Predicate>
void spin_while(const Predicate& is_busy) {
  for (int spin_count = 0; is_busy(spin_count == Tuning::lock_spins_before_yield);) {
    if (spin_count == Tuning::lock_spins_before_yield) {
      sched_yield();
    } else {
      ++spin_count;
      cpu_relax();
    }
  }
}

}  // namespace

// If no live rank claims the lock, then a dead one that does is its holder. Only one rank clears that claim.
void AccumulateLock::release_for_dead_holder() const {
  SharedWindowState* dead_holder = nullptr;
  for (int node_rank = 0; node_rank < group_->size(); ++node_rank) {
    if (group_->get_state(node_rank).locked_target != target_id_) continue;
    if (!group_->has_exited(node_rank)) return;
    dead_holder = &group_->get_state(node_rank);
  }
  if (dead_holder == nullptr || dead_holder->locked_target.exchange(0) == 0) return;
  AccumulateMode expected = AccumulateMode::locked;
  target_->accumulate_mode.compare_exchange_strong(expected, AccumulateMode::atomics);
}

void AccumulateLock::acquire_slow(AccumulateMode previous_mode) const {
  using enum AccumulateMode;
  while (previous_mode == locked) {
    own_->locked_target.store(0, std::memory_order_relaxed);
    spin_while([&](bool is_overdue) {
      if (is_overdue) release_for_dead_holder();
      return target_->accumulate_mode.load(std::memory_order_relaxed) == locked;
    });
    previous_mode = try_acquire();
  }
  if (previous_mode != atomics) return;
  for (int node_rank = 0; node_rank < group_->size(); ++node_rank) {
    spin_while([&](bool is_overdue) {
      return group_->get_state(node_rank).atomic_target == target_id_ &&
             !(is_overdue && group_->has_exited(node_rank));
    });
  }
}

}  // namespace weft::rma
