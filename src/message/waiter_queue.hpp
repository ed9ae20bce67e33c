// The threads that are blocked in a progress context. One at a time polls for all. The others sleep until it,
// or any thread that leaves MPI, wakes them.
#pragma once

#include "base/list.hpp"
#include "message/biased_lock.hpp"

namespace weft {

class ProgressContext;
class Waiter;

class WaiterQueue final : public BiasedLock::UnlockHook {
 public:
  constexpr explicit WaiterQueue(const ProgressContext& owner) : owner_(owner) {}

  // Wakes the threads whose wait is over. Returns true if any thread is waiting: a biased unlock skips this
  // hook, so the lock must then stay unbiased.
  bool before_unlock() override;
  void wake_all();
  bool has_waiters() const { return !waiters_.empty(); }

 private:
  friend class Waiter;

  const ProgressContext& owner_;
  List<Waiter> waiters_;
  Waiter* idle_poller_ = nullptr;  // the poller, while it has released the lock
};

}  // namespace weft
