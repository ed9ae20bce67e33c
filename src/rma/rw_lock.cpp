#include "rma/rw_lock.hpp"

namespace weft::rma {
namespace {

constexpr std::uint32_t writer_bit = 1U << 31;
constexpr Nanoseconds deferral_timeout = 2 * millisecond;

}  // namespace

void LockRequest::start(WindowRwLock& lock, LockMode mode) {
  lock_ = &lock;
  mode_ = mode;
  if (mode == LockMode::exclusive) {
    state_ = State::queued;
    ticket_ = lock.next_ticket++;
  } else {
    state_ = State::deferring;
    ticket_ = lock.current_ticket;
    deadline_ = 0;
  }
}

bool LockRequest::is_writer_next() const {
  return lock_->next_ticket != ticket_ && lock_->current_ticket == ticket_ &&
         (lock_->holders & writer_bit) == 0;
}

bool LockRequest::advance_state() {
  if (mode_ == LockMode::exclusive) {
    std::uint32_t expected = 0;
    if (lock_->current_ticket != ticket_ || lock_->holders != 0) return false;
    if (!lock_->holders.compare_exchange_strong(expected, writer_bit)) return false;
  } else {
    if (state_ == State::deferring) {
      if (is_writer_next()) {
        if (deadline_ == 0) deadline_ = get_time_ns() + deferral_timeout;
        if (get_time_ns() < deadline_) return false;
      }
      ++lock_->holders;
      state_ = State::queued;
    }
    if ((lock_->holders & writer_bit) != 0) return false;
  }
  state_ = State::held;
  return true;
}

bool LockRequest::release() {
  state_ = State::idle;
  if (mode_ == LockMode::shared) return --lock_->holders == 0 && lock_->next_ticket != lock_->current_ticket;
  // The next writer needs both stores, so the fence of the second serves for the two.
  lock_->current_ticket.store(ticket_ + 1, std::memory_order_release);
  return (lock_->holders -= writer_bit) != 0 || lock_->next_ticket != ticket_ + 1;
}

}  // namespace weft::rma
