// The one step that a FastCollective takes in its shared buffer.
#pragma once

#include <sched.h>

#include "collective/fast_path.hpp"
#include "collective/node/pipeline.hpp"

namespace weft {

// A member that returns false ends the attempt.
class FastStep {
 public:
  using Slot = ShmCollectiveBuffer::Slot;

  // Every algorithm moves a block or an operand of this size in one step.
  static constexpr Count max_size = std::min(TuningProfile::Collective::min_shm_chunk_size,
                                             TuningProfile::Collective::max_shm_gatherv_block);

  // Returns attempt(step, arguments...), unless the state of the communicator rules the fast path out. It is
  // compiled separately for two ranks, where its loops and the conditions of the selection table fold away.
  template <auto attempt, class... Arguments>
  static bool run(FastCollective& c, const Arguments&... arguments) {
    ShmCollectiveBuffer& shm = *c.queue_.shm_buffer;
    if (c.comm_.get_layout() != NodeLayout::single_node || shm.is_revoked_locally() || shm.is_voting() ||
        c.comm_.get_context().find_revocation(Subcontext::collective, c.tag_) != nullptr)
      return false;
    if (shm.get_rank_count() != 2) return run_on_any_ranks<attempt>(c, shm, arguments...);
    return attempt(FastStep(c, shm, shm.get_rank() & 1, 2), arguments...);
  }

  // As in a Collective, for the conditions of the selection table.
  int get_rank() const { return rank_; }
  int size() const { return size_; }
  int get_tag() const { return c_.tag_; }
  ProgressContext& get_progress() const { return c_.comm_.get_progress(); }

  template <class Write>
  bool publish(const ShmCollectiveBuffer::SlotRequest& request, const Write& write) const {
    if (is_repeated) return true;
    while (const WaitCondition condition = shm.test_free_slot(0, request)) {
      if (!wait_for(condition)) return false;
    }
    shm.publish(0, request, write);
    shm.mark_prepublished();
    return true;
  }

  // For the combining tree. `arrive` runs once, even if the attempt is repeated.
  template <class Write, class Arrive>
  bool publish_and_arrive(Count size, const Write& write, const Arrive& arrive) const {
    if (is_repeated) return true;
    if (!publish({.size = size, .total_size = size, .reader = rank_}, write)) return false;
    arrive();
    return true;
  }

  bool wait_for_tree() const {
    const WaitCondition condition = shm.test_all_arrived();
    return !condition || (wait_for(condition) && !shm.test_all_arrived());
  }

  bool wait_for_slot(int source) const {
    const WaitCondition condition = shm.test_published(source);
    return !condition || wait_for(condition);
  }

  // Calls visit(rank) for each other rank, from the next one on, until it returns false.
  template <class Visit>
  bool visit_other_ranks(const Visit& visit) const {
    for (int distance = 1; distance < size_; ++distance) {
      if (!visit(rank_ + distance - (rank_ + distance < size_ ? 0 : size_))) return false;
    }
    return true;
  }

  bool finish() const {
    shm.finish_step();
    return true;
  }

  ShmCollectiveBuffer& shm;
  const bool is_repeated = shm.is_prepublished();

 private:
  FastStep(FastCollective& c, ShmCollectiveBuffer& shm, int rank, int size)
      : shm(shm), c_(c), rank_(rank), size_(size) {}

  template <auto attempt, class... Arguments>
  [[gnu::noinline, gnu::flatten]] static bool run_on_any_ranks(FastCollective& c, ShmCollectiveBuffer& shm,
                                                               const Arguments&... arguments) {
    return attempt(FastStep(c, shm, shm.get_rank(), shm.get_rank_count()), arguments...);
  }

  bool wait_for(const WaitCondition& condition) const {
    if (c_.is_blocking_ &&
        (get_progress().is_oversubscribed() ? yield_until(get_progress(), condition) : spin_until(condition)))
      return true;
    c_.awaited = condition;
    return false;
  }

  // This keeps the lock and does not poll, so it is only for a rank that has nothing else in progress.
  [[gnu::noinline]] static bool yield_until(ProgressContext& context, WaitCondition condition) {
    ProgressContext& progress = context.get_driver();
    if (progress.has_pending_operations()) return false;
    for (int count = 0; count < TuningProfile::Collective::shm_yield_count && !progress.lock.is_contended();
         ++count) {
      sched_yield();
      if (condition.is_met()) return true;
    }
    return false;
  }

  FastCollective& c_;
  int rank_, size_;
};

}  // namespace weft
