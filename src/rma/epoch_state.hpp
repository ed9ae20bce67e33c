// The epochs of a window, as a state machine.
//
// Access epoch:    none -- fence --> fence -- fence with MPI_MODE_NOSUCCEED --> none
//                  none -- start --> start -- complete --> none
//                  none -- lock --> lock -- the last unlock --> none
//                  none -- lock_all --> lock_all -- unlock_all --> none
// Exposure epoch:  from post to wait, or to a test that returns true
//
// A fence epoch in which no operation has been issued counts as none. A call that ends an epoch does so even
// if it throws because a peer is lost. The functions are in epoch_state.cpp, active_target.cpp and
// passive_target.cpp.
#pragma once

#include "rma/target_table.hpp"

namespace weft::rma {

class EpochState {
 public:
  EpochState(CollectiveComm& comm, WindowMemory& memory, TargetTable& targets)
      : targets_(targets), comm_(comm), memory_(memory) {}

  void require_no_epoch() const;

  // Each operation must be admitted. The first on a target may wait for its post or its lock.
  [[gnu::always_inline]] bool try_admit_fast(const TargetState& target) {
    if (target.is_open) [[likely]]
      return true;
    if (epoch_ != AccessEpoch::fence) return false;
    return has_operation_since_fence_ = true;
  }
  void admit(TargetState& target) {
    if (!try_admit_fast(target)) admit_slow(target);
  }

  // `is_last` is MPI_MODE_NOSUCCEED, and `is_nocheck` is MPI_MODE_NOCHECK.
  void fence(bool is_last);
  void post(const Group& origins, bool is_nocheck);
  void start(const Group& targets, bool is_nocheck);
  void complete();
  void wait();
  bool test();

  void lock(int rank, LockMode mode, bool is_nocheck);
  void unlock(int rank);
  void lock_all(bool is_nocheck);
  void unlock_all();
  [[gnu::always_inline]] void flush(int rank, Completion completion) {
    if (epoch_ != AccessEpoch::lock_all || !targets_.get_busy_targets().empty()) {
      const TargetState* target = targets_.find(rank);
      if (target == nullptr || !target->is_open || target->access.is_busy() || epoch_ == AccessEpoch::start)
          [[unlikely]]
        return flush_slow(rank, completion);
    }
    finish_flush(completion);
  }
  void flush_all(Completion completion);
  void sync();

  // A program may spin on a call that never waits, so such a call makes progress at intervals.
  void poll_periodically() {
    if (--calls_until_poll_ == 0) [[unlikely]]
      poll();
  }

 private:
  enum class AccessEpoch : std::uint8_t { none, fence, start, lock, lock_all };

  void begin_epoch(AccessEpoch epoch, CompletionMethod method) {
    epoch_ = epoch;
    targets_.get_busy_targets().completion_method = method;
  }
  void require_no_access_epoch() const;
  void require_no_exposure_epoch() const;
  void require_exposure_epoch() const;
  void admit_slow(TargetState& target);
  void poll();
  // `loss_error` is null, or the error of a lost peer on which the call depended.
  void report_errors(const Error* loss_error) {
    if (loss_error != nullptr) [[unlikely]]
      throw Error(*loss_error);
    targets_.report_rejection();
  }

  // Those that return an Error return null unless the peer is lost.
  const Error* fence_with_peer(TargetState& other);
  void resolve_group(const Group& group, std::vector<TargetState*>& states);
  const Error* wait_for_post(TargetState& target);
  bool consume_completes();
  void end_exposure_epoch();

  void request_lock(TargetState& target, LockMode mode, bool is_nocheck);
  const Error* wait_for_lock(TargetState& target);
  static void begin_unlock(TargetState& target);
  const Error* finish_unlock(TargetState& target);
  void flush_slow(int rank, Completion completion);
  void finish_flush(Completion completion) {
    completion == Completion::remote ? memory_fence() : acquire_fence();
    poll_periodically();
  }

  TargetTable& targets_;
  CollectiveComm& comm_;
  WindowMemory& memory_;

  AccessEpoch epoch_ = AccessEpoch::none;
  bool has_operation_since_fence_ = false;
  bool is_lock_all_nocheck_ = false;
  bool holds_node_locks_ = false;  // through NodeGroup::try_lock_all
  int lock_count_ = 0;
  std::vector<TargetState*> epoch_targets_;  // of start() or lock_all()

  bool is_exposed_ = false;
  std::vector<TargetState*> pending_origins_;  // of post(), that have not completed
  const Error* exposure_error_ = nullptr;      // of an origin that was lost before it completed

  static inline int calls_until_poll_ = Tuning::calls_per_poll;
};

}  // namespace weft::rma
