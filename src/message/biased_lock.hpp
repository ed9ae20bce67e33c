// A mutex that is biased toward the thread that has been using it.
//
// That thread acquires it with plain loads and stores. Another thread revokes the bias with membarrier, and
// then all use the underlying mutex until one of them has had it alone for a while. So any thread may call
// MPI at any thread level, and a single-threaded program pays nothing.
#pragma once

#include <pthread.h>

#include <atomic>

#include "base/count.hpp"

namespace weft {

class BiasedLock {
 public:
  // Runs before each unlock of the underlying mutex. It returns true to keep the lock from becoming biased.
  class UnlockHook {
   public:
    virtual bool before_unlock() = 0;

   protected:
    ~UnlockHook() = default;
  };

  constexpr explicit BiasedLock(UnlockHook& hook) : hook_(hook) {}

  [[gnu::always_inline]] void lock() {
    Bias* bias = bias_.load(std::memory_order_acquire);
    if (bias->thread == __builtin_thread_pointer()) [[likely]] {
      bias->is_locked.store(true, std::memory_order_relaxed);
      std::atomic_signal_fence(std::memory_order_seq_cst);
      if (bias_.load(std::memory_order_acquire) == bias) [[likely]]
        return;
      bias->is_locked.store(false, std::memory_order_release);
    }
    lock_mutex();
  }

  [[gnu::always_inline]] void unlock() {
    if (holder_bias_ == nullptr) [[unlikely]]
      return unlock_mutex();
    holder_bias_->is_locked.store(false, std::memory_order_release);
  }

  // For a thread that borrows the lock: it never waits, and a thread that had the bias regains it when it
  // next locks.
  bool try_lock();
  // Whether the caller was the last to lock. It must have used try_lock().
  bool was_last_holder() const {
    return last_thread_.load(std::memory_order_relaxed) == __builtin_thread_pointer();
  }
  // For a forked child, in which the holder does not exist.
  void reset();

  // These are for the holder.
  bool is_biased() const { return holder_bias_ != nullptr; }
  bool is_contended() const { return contender_count_.load(std::memory_order_relaxed) != 0; }
  // Biases the lock toward this thread, unless the kernel refuses membarrier. Until then it is a plain mutex.
  void enable_bias();

 private:
  // Each thread has its own, since one that has lost the bias may be about to write to it.
  struct alignas(cache_line_size) Bias {
    void* thread = nullptr;
    std::atomic<bool> is_locked = false;
  };

  void lock_mutex();
  void unlock_mutex();
  void revoke_bias();

  std::atomic<Bias*> bias_ = &no_bias_;
  Bias* holder_bias_ = nullptr;  // null while the mutex is in use
  std::atomic<int> contender_count_ = 0;
  UnlockHook& hook_;
  bool has_membarrier_ = false;

  alignas(cache_line_size) pthread_mutex_t mutex_ = PTHREAD_ADAPTIVE_MUTEX_INITIALIZER_NP;
  std::atomic<void*> last_thread_ = nullptr;
  void* first_thread_ = nullptr;      // to have called lock()
  void* displaced_thread_ = nullptr;  // lost the bias to try_lock()
  int consecutive_lock_count_ = 0;
  Bias no_bias_, biases_[16];
};

}  // namespace weft
