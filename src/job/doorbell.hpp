// How a rank sleeps, and how the ranks on its node wake it.
//
// A notifier publishes its work and then loads the doorbell's state, with no fence in between. It can
// therefore miss a waiter that arms the doorbell at that instant. The waiter covers that case: its first
// sleep after arming is short, and the poll that follows sees the work. The doorbell stays armed across later
// sleeps, so these cannot miss a notification, and no core is ever interrupted for a fence.
#pragma once

#include <poll.h>

#include <atomic>
#include <vector>

#include "base/system.hpp"
#include "base/unique_fd.hpp"

namespace weft {

// Lives in shared memory. Its initial state is all zeroes.
class Doorbell {
 public:
  // Far longer than a store stays in a core's store buffer.
  static constexpr Nanoseconds race_window = 200 * microsecond;

  enum class Owner { program, progress_thread };

  // Call this after publishing anything that the rank may be waiting for.
  void notify() {
    if (is_armed()) [[unlikely]]
      wake(Owner::program);
  }

  // The same, for a rank that sets `is_waiting` before it waits for this kind of work.
  void notify_if(const std::atomic<bool>& is_waiting) {
    if (is_armed() && is_waiting.load()) [[unlikely]]
      wake(Owner::program);
  }

  // Whether a notification would wake a thread of the rank.
  bool is_armed() const {
    std::atomic_signal_fence(std::memory_order_seq_cst);
    return sleepers_[0].state.load(std::memory_order_relaxed) != disarmed;
  }

  // This includes a fence, and so never misses a waiter.
  void wake(Owner owner);

 private:
  friend class DoorbellWaiter;
  enum State : std::uint32_t { disarmed, on_futex, on_socket, forwarded, aliased };

  struct Sleeper {
    std::atomic<State> state;
    char socket_name[12];
  };

  Sleeper sleepers_[2];                        // by owner
  std::atomic<std::ptrdiff_t> target_offset_;  // from an alias to the doorbell that it stands for
};

// One owner's side of a doorbell. One thread at a time uses it.
class DoorbellWaiter {
 public:
  DoorbellWaiter(Doorbell& doorbell, Doorbell::Owner owner)
      : doorbell_(doorbell), sleeper_(doorbell.sleepers_[static_cast<int>(owner)]) {}

  // Call arm(), poll for work, and sleep if there was none. The sleep also ends when one of the descriptors
  // is ready, and may end early. Call disarm() when work is found.
  void arm(std::vector<pollfd> descriptors);
  void sleep(Nanoseconds timeout);
  void disarm() {
    if (armed_state_ != Doorbell::disarmed) [[unlikely]]
      set_state(Doorbell::disarmed);
  }
  // Whether the descriptor with this index was ready in the last sleep.
  bool is_ready(size_t index) const { return descriptors_[index].revents != 0; }

  // For the program's waiter, in place of arm(): the next notification wakes the progress thread. Returns
  // true if a notifier may have missed that, so that the caller must poll again after the race window.
  bool forward() { return set_state(Doorbell::forwarded); }

  // For the program's waiter. From the next arming on, a notification of `alias` counts as one of this
  // doorbell. Both must be in one mapping.
  void add_alias(Doorbell& alias);
  void remove_alias(Doorbell& alias);

 private:
  // Returns true if the doorbell or an alias was disarmed.
  bool set_state(Doorbell::State state);

  Doorbell& doorbell_;
  std::vector<Doorbell*> aliases_;
  Doorbell::Sleeper& sleeper_;
  Doorbell::State armed_state_ = Doorbell::disarmed;
  Nanoseconds race_deadline_ = 0;  // until which a notifier that missed the arming may not be visible
  UniqueFd socket_;                // replaces the futex, which poll cannot watch
  std::vector<pollfd> descriptors_;
};

}  // namespace weft
