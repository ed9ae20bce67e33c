#include "job/doorbell.hpp"

#include <linux/futex.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <algorithm>

#include "job/local_socket.hpp"

namespace weft {

void Doorbell::wake(Owner owner) {
  Sleeper& sleeper = sleepers_[static_cast<int>(owner)];
  const State state = sleeper.state.exchange(disarmed);
  if (state == forwarded) {
    wake(Owner::progress_thread);
  } else if (state == aliased) {
    reinterpret_cast<Doorbell*>(add_offset(this, target_offset_))->wake(Owner::program);
  } else if (state == on_futex) {
    syscall(SYS_futex, &sleeper.state, FUTEX_WAKE, 1);
  } else if (state == on_socket) {
    // If this fails, the owner wakes at its timeout.
    const UniqueFd sender(socket(AF_UNIX, SOCK_DGRAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0));
    const LocalAddress address(sleeper.socket_name);
    sendto(sender.get(), "", 1, 0, address.get(), address.size);
  }
}

void DoorbellWaiter::add_alias(Doorbell& alias) {
  alias.target_offset_ = reinterpret_cast<Byte*>(&doorbell_) - reinterpret_cast<Byte*>(&alias);
  aliases_.push_back(&alias);
}

void DoorbellWaiter::remove_alias(Doorbell& alias) {
  std::erase(aliases_, &alias);
  alias.sleepers_[static_cast<int>(Doorbell::Owner::program)].state = Doorbell::disarmed;
}

bool DoorbellWaiter::set_state(Doorbell::State state) {
  bool was_disarmed = sleeper_.state.exchange(armed_state_ = state) == Doorbell::disarmed;
  for (Doorbell* alias : aliases_) {
    was_disarmed |= alias->sleepers_[static_cast<int>(Doorbell::Owner::program)].state.exchange(
                        state == Doorbell::disarmed ? state : Doorbell::aliased) == Doorbell::disarmed;
  }
  return was_disarmed;
}

void DoorbellWaiter::arm(std::vector<pollfd> descriptors) {
  descriptors_ = std::move(descriptors);
  const Doorbell::State state = descriptors_.empty() ? Doorbell::on_futex : Doorbell::on_socket;
  if (state == Doorbell::on_socket) {
    if (!socket_) {
      socket_ = create_local_socket(SOCK_DGRAM | SOCK_NONBLOCK);
      autobind(socket_).copy(sleeper_.socket_name, sizeof sleeper_.socket_name - 1);
    }
    descriptors_.push_back({socket_.get(), POLLIN, 0});
  }
  const bool was_disarmed = set_state(state);
  const Nanoseconds time = get_time_ns();
  if (was_disarmed) race_deadline_ = time + Doorbell::race_window;
  if (time >= race_deadline_) race_deadline_ = 0;
  std::atomic_thread_fence(std::memory_order_seq_cst);
}

void DoorbellWaiter::sleep(Nanoseconds timeout) {
  if (race_deadline_ != 0) timeout = std::min(timeout, Doorbell::race_window);
  const timespec duration{timeout / second, timeout % second};
  if (descriptors_.empty()) {
    syscall(SYS_futex, &sleeper_.state, FUTEX_WAIT, Doorbell::on_futex, &duration);
  } else if (ppoll(descriptors_.data(), descriptors_.size(), &duration, nullptr) > 0) {
    char notification = 0;
    if (descriptors_.back().revents != 0) recv(socket_.get(), &notification, 1, 0);
  }
}

}  // namespace weft
