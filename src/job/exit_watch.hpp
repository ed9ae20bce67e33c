// Tells the ranks of a host at once when one of them exits, whatever the launcher.
//
// The ranks form a ring, and the progress thread of each holds a pidfd of the next one that still runs.
#pragma once

#include "job/segment.hpp"

namespace weft {

class ExitWatch {
 public:
  // Linux has had pidfds since 5.3.
  static bool is_supported();

  // A barrier of the host's ranks must lie between this and the first update().
  ExitWatch(const Segment& segment, int local_rank);

  // Reports the ranks that have exited. Returns a descriptor that is readable when it is worth calling again,
  // or -1 if this rank is the last.
  int update();

  // For a rank that stops watching, and so must count as gone.
  void leave() const { report_exit(local_rank_); }

 private:
  void report_exit(int local_rank) const;

  const Segment& segment_;
  int local_rank_, watched_rank_;
  UniqueFd pidfd_;
};

}  // namespace weft
