// Whether several threads may be inside the library at once, with no lock in common.
#pragma once

#include <atomic>
#include <cstdint>
#include <mutex>

#include "base/pool.hpp"

namespace weft {

// It only advances. In the first two modes one lock guards everything, so one thread pays for no atomics.
enum class ThreadMode : std::uint8_t {
  serial,
  prepared,    // for MPI_THREAD_MULTIPLE: new objects can be shared
  concurrent,  // a second thread has called
};

inline constinit std::atomic<ThreadMode> thread_mode = ThreadMode::serial;

inline bool is_concurrent() { return thread_mode.load(std::memory_order_acquire) == ThreadMode::concurrent; }

// The caller holds the lock that has guarded everything so far.
inline void on_second_thread() {
  if (thread_mode != ThreadMode::prepared) return;
  shared_pool.disable();
  thread_mode = ThreadMode::concurrent;
}

// For a member of a shared object that is computed on first use. Unlike std::call_once, it makes no system
// call.
class OnceFlag {
 public:
  template <class Initialize>
  [[gnu::always_inline]] void run(const Initialize& initialize) {
    if (!is_done_.load(std::memory_order_acquire)) [[unlikely]]
      run_slow(initialize);
  }

 private:
  template <class Initialize>
  [[gnu::noinline]] void run_slow(const Initialize& initialize) {
    std::unique_lock guard(mutex_, std::defer_lock);
    if (is_concurrent()) guard.lock();
    if (!is_done_) initialize();
    is_done_.store(true, std::memory_order_release);
  }

  static inline std::recursive_mutex mutex_;
  std::atomic<bool> is_done_ = false;
};

}  // namespace weft
