// The reader-writer lock behind MPI_Win_lock. It is in shared memory, so the ranks of a node acquire it
// without the target's help.
#pragma once

#include <atomic>

#include "base/system.hpp"

namespace weft::rma {

enum class LockMode : std::uint8_t { shared, exclusive };

// All zero bytes are its initial state.
struct WindowRwLock {
  std::atomic<std::uint32_t> holders;  // the writer bit, and the count of readers that hold or await the lock
  std::atomic<std::uint32_t> next_ticket, current_ticket;  // for writers
};

// One rank's use of a lock, from start() to release().
//
// Writers are served in ticket order. Waiting readers precede the next writer, so they never starve. A new
// reader defers to a waiting writer, but with a timeout: the readers that block that writer may depend on the
// new one.
class LockRequest {
 public:
  void start(WindowRwLock& lock, LockMode mode);

  bool is_started() const { return state_ != State::idle; }
  bool is_held() const { return state_ == State::held; }
  bool is_exclusive() const { return mode_ == LockMode::exclusive; }
  // No doorbell is notified when a deferral times out, so the caller must not sleep during one.
  bool is_deferring() const { return state_ == State::deferring; }

  // Once true, this stays true until release().
  bool try_acquire() { return is_held() || advance_state(); }

  // Returns true if other ranks wait for the lock and must be woken.
  [[nodiscard]] bool release();

 private:
  enum class State : std::uint8_t { idle, deferring, queued, held };

  bool advance_state();
  bool is_writer_next() const;

  WindowRwLock* lock_ = nullptr;
  LockMode mode_ = LockMode::shared;
  State state_ = State::idle;
  std::uint32_t ticket_ = 0;  // for a reader, that of the writer to which it defers
  Nanoseconds deadline_ = 0;
};

}  // namespace weft::rma
