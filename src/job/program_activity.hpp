// What a rank's program is doing, for its own progress thread and for the other ranks of its host.
#pragma once

#include <atomic>

#include "base/count.hpp"

namespace weft {

// Lives in shared memory, and its initial state is all zeroes. Others read it rarely, so the rank's stores
// stay in its cache. It is only a hint: a stale value delays an operation or causes a needless wakeup.
struct alignas(2 * cache_line_size) ProgramActivity {
  enum class State : std::uint8_t {
    idle,        // it has no pending operation
    waiting,     // a thread is in the progress loop
    unattended,  // it may have pending operations, and no thread is in the progress loop
  };

  State get_state() const { return state_.load(std::memory_order_relaxed); }
  void set_state(State state) { state_.store(state, std::memory_order_relaxed); }

  // Counts the calls that have waited or tested. Only the holder of the rank's lock adds to it.
  std::uint32_t get_poll_count() const { return poll_count_.load(std::memory_order_relaxed); }
  void count_poll() { poll_count_.store(get_poll_count() + 1, std::memory_order_relaxed); }

  // Set by a peer before it wakes the progress thread.
  std::atomic<bool> is_progress_requested;
  // Unless this is set, the activity of the rank's first endpoint applies.
  std::atomic<bool> is_independent;

 private:
  std::atomic<State> state_;
  std::atomic<std::uint32_t> poll_count_;
};

}  // namespace weft
