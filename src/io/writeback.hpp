// Decides when to start write-back of written data, so that the sync in MPI_File_close has little left to do.
#pragma once

#include <utility>

#include "base/system.hpp"
#include "base/tuning.hpp"
#include "io/range.hpp"

namespace weft::io {

// Skips what would probably be written to the device twice: rewrites of ranges whose write-back has started,
// and short scattered writes, whose pages other ranks are still filling.
class WritebackPolicy {
 public:
  static constexpr Count batch_size = TuningProfile::Io::writeback_batch_size;

  // Returns the range whose write-back should start now, which is usually empty.
  Range record_write(Range range) {
    const bool is_sequential = std::exchange(last_write_end_, range.end) == range.begin;
    range.begin = std::max(range.begin, started_end_);
    if (range.empty() || (!is_sequential && range.size() < get_page_size())) return {};
    pending_ = get_hull(pending_, range);
    pending_size_ += range.size();
    if (pending_size_ < batch_size) return {};
    pending_size_ = 0;
    started_end_ = pending_.end - pending_.end % get_page_size();  // the next write completes the last page
    return {std::exchange(pending_, {}).begin, started_end_};
  }

 private:
  Range pending_;
  Count pending_size_ = 0;
  Count started_end_ = 0;
  Count last_write_end_ = 0;
};

}  // namespace weft::io
