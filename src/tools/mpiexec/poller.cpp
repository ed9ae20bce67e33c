#include "tools/mpiexec/poller.hpp"

#include <cerrno>

namespace weft::mpiexec {

void Poller::add(int descriptor, short events, Action action) {
  descriptors_.push_back({descriptor, events, 0});
  actions_.push_back(std::move(action));
}

void Poller::wait() {
  const Nanoseconds remaining = std::max<Nanoseconds>(deadline_ - get_time_ns(), 0);
  const timespec timeout{remaining / second, remaining % second};
  if (ppoll(descriptors_.data(), descriptors_.size(), deadline_ < max_count ? &timeout : nullptr, nullptr) <
      0) {
    if (errno != EINTR) fail_system("wait for the ranks");
    return;
  }
  for (std::size_t index = 0; index < actions_.size(); ++index) {
    if (descriptors_[index].revents != 0) actions_[index]();
  }
}

}  // namespace weft::mpiexec
