#include "message/biased_lock.hpp"

#include <linux/membarrier.h>
#include <sched.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <memory>
#include <thread>
#include <utility>

#include "base/thread_mode.hpp"

namespace weft {
namespace {

// Revoking the bias costs about as much as locking the mutex this many times.
constexpr int bias_threshold = 2000;

}  // namespace

void BiasedLock::revoke_bias() {
  bias_.store(&no_bias_);
  // A seccomp filter may have been installed since the registration. The bias is then revoked for good, by
  // waiting far longer than the owner's store can stay in its core's store buffer.
  has_membarrier_ = syscall(SYS_membarrier, MEMBARRIER_CMD_PRIVATE_EXPEDITED, 0) == 0;
  if (!has_membarrier_) std::this_thread::sleep_for(std::chrono::milliseconds(10));
}

void BiasedLock::lock_mutex() {
  contender_count_.fetch_add(1, std::memory_order_relaxed);
  pthread_mutex_lock(&mutex_);
  if (Bias* bias = bias_.load(std::memory_order_relaxed); bias != &no_bias_) {
    revoke_bias();
    while (bias->is_locked.load(std::memory_order_acquire)) sched_yield();
    holder_bias_ = nullptr;
  }
  contender_count_.fetch_sub(1, std::memory_order_relaxed);
  void* const thread = __builtin_thread_pointer();
  if (first_thread_ == nullptr) first_thread_ = thread;
  if (first_thread_ != thread) on_second_thread();
  if (was_last_holder()) {
    ++consecutive_lock_count_;
    return;
  }
  consecutive_lock_count_ = std::exchange(displaced_thread_, nullptr) == thread ? bias_threshold : 0;
  last_thread_.store(thread, std::memory_order_relaxed);
}

bool BiasedLock::try_lock() {
  if (bias_.load(std::memory_order_acquire)->is_locked.load(std::memory_order_relaxed) ||
      pthread_mutex_trylock(&mutex_) != 0)
    return false;
  if (Bias* bias = bias_.load(std::memory_order_relaxed); bias != &no_bias_) {
    revoke_bias();
    if (bias->is_locked.load(std::memory_order_acquire)) {
      bias_.store(bias, std::memory_order_release);
      pthread_mutex_unlock(&mutex_);
      return false;
    }
    holder_bias_ = nullptr;
    displaced_thread_ = bias->thread;
  }
  consecutive_lock_count_ = 0;
  last_thread_.store(__builtin_thread_pointer(), std::memory_order_relaxed);
  return true;
}

void BiasedLock::reset() { std::construct_at(this, hook_); }

void BiasedLock::unlock_mutex() {
  if (hook_.before_unlock() || !has_membarrier_) consecutive_lock_count_ = 0;
  if (consecutive_lock_count_ >= bias_threshold) {
    for (Bias& bias : biases_) {
      if (bias.thread == nullptr) bias.thread = __builtin_thread_pointer();
      if (bias.thread != __builtin_thread_pointer()) continue;
      holder_bias_ = &bias;
      bias_.store(&bias, std::memory_order_release);
      break;
    }
    consecutive_lock_count_ = 0;
  }
  pthread_mutex_unlock(&mutex_);
}

void BiasedLock::enable_bias() {
  has_membarrier_ = syscall(SYS_membarrier, MEMBARRIER_CMD_REGISTER_PRIVATE_EXPEDITED, 0) == 0;
  consecutive_lock_count_ = bias_threshold;
}

}  // namespace weft
