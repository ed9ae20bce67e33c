// Tracks the work that one file has queued for the I/O worker, so that later calls can stay in order with it.
#pragma once

#include "io/posix_file.hpp"
#include "io/range.hpp"
#include "message/wait.hpp"

namespace weft::io {

// Ranges are view positions. They are comparable, because MPI_File_set_view waits for the queue.
class QueuedAccesses {
 public:
  void on_submit(AccessKind kind, Range positions) {
    if (empty()) read_hull_ = write_hull_ = {};
    Range& hull = kind == AccessKind::read ? read_hull_ : write_hull_;
    hull = get_hull(hull, positions);
    ++submitted_count_;
  }
  void on_finish() { ++finished_count_; }

  bool empty() const { return finished_count_ == submitted_count_; }
  bool has_writes() const { return !empty() && !write_hull_.empty(); }

  // Whether an access may overlap a queued one, where at least one of the two writes.
  bool may_conflict(AccessKind kind, Range positions) const {
    return !empty() &&
           (write_hull_.overlaps(positions) || (kind == AccessKind::write && read_hull_.overlaps(positions)));
  }

  // Waits for the work that is queued now, which depends on no other rank's calls.
  void wait(const PosixFile& file) const {
    const Count target_count = submitted_count_;
    wait_until(
        file.get_progress(), [&] { return finished_count_ >= target_count; },
        [&] { return format_text("the nonblocking accesses to \"{}\"", file.get_path()); });
  }

 private:
  Count submitted_count_ = 0, finished_count_ = 0;
  Range read_hull_, write_hull_;
};

}  // namespace weft::io
