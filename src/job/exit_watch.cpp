#include "job/exit_watch.hpp"

#include <sys/syscall.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>

namespace weft {
namespace {

UniqueFd open_pidfd(pid_t pid) { return UniqueFd(static_cast<int>(syscall(SYS_pidfd_open, pid, 0))); }

bool is_readable(const UniqueFd& descriptor) {
  pollfd entry{descriptor.get(), POLLIN, 0};
  return poll(&entry, 1, 0) > 0;
}

}  // namespace

bool ExitWatch::is_supported() { return static_cast<bool>(open_pidfd(getpid())); }

ExitWatch::ExitWatch(const Segment& segment, int local_rank)
    : segment_(segment), local_rank_(local_rank), watched_rank_((local_rank + 1) % segment.get_ranks()) {
  RankControlBlock& self = segment.get_control_block(local_rank);
  self.pid = getpid();
  self.has_exited = false;
}

int ExitWatch::update() {
  for (; watched_rank_ != local_rank_; watched_rank_ = (watched_rank_ + 1) % segment_.get_ranks()) {
    const RankControlBlock& watched = segment_.get_control_block(watched_rank_);
    if (!watched.has_exited) {
      if (!pidfd_) pidfd_ = open_pidfd(watched.pid);
      if (pidfd_ ? !is_readable(pidfd_) : errno != ESRCH) return pidfd_.get();
    }
    report_exit(watched_rank_);  // again if it is marked, since its reporter may have died halfway
    pidfd_ = {};
  }
  return -1;
}

void ExitWatch::report_exit(int local_rank) const {
  segment_.get_control_block(local_rank).has_exited = true;
  for (int rank = 0; rank < segment_.get_ranks(); ++rank) {
    if (segment_.get_control_block(rank).has_exited) continue;
    for (int index = 0; index < std::max(segment_.get_endpoint_count(), 1); ++index) {
      EndpointControlBlock& endpoint = segment_.get_endpoint(rank, index);
      endpoint.inbox_head |= exit_event_bit;
      endpoint.doorbell.wake(Doorbell::Owner::program);
      // It moves its watch on, and tells other hosts while its program computes.
      endpoint.request_progress();
    }
  }
}

}  // namespace weft
