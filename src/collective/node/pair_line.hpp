// The one cache line through which two ranks signal, if they are the only ones in a shared buffer.
//
// A line with one writer must be taken back from its reader before each write, and then fetched again. This
// line arrives with the other rank's signal and leaves with the reply, which halves the transfers. Each rank
// writes its own half, which also has two entries for what the reader needs first: a tiny payload, or a
// slot's location.
#pragma once

#include <algorithm>
#include <atomic>

#include "collective/wait_condition.hpp"

namespace weft {

// One rank's view of the line.
class PairLine {
 public:
  struct Entry {
    std::uint8_t location;
    Count word;
  };

  // A flag has the rank's latest step, whether that was published ahead, and which of the last 16 had an
  // entry.
  static constexpr int step_shift = 17;
  static constexpr Count size = 2 * cache_line_size;  // with the line that processors fetch along with it

  PairLine(Byte* memory, int rank)
      : local_(reinterpret_cast<Half*>(memory) + rank % 2),
        remote_(reinterpret_cast<Half*>(memory) + 1 - rank % 2) {}

  Count get_published_step() const { return local_flag_ >> step_shift; }

  // Returns what to wait for before the other rank's `step` can be read, if anything. A rank that is catching
  // up does not touch the line.
  WaitCondition test_published(Count step, int remote_rank) const {
    if (remote_flag_ >= step << step_shift) return {};
    const WaitCondition published{&remote_->flag, step << step_shift, remote_rank};
    return published.is_met() ? WaitCondition() : published;
  }

  // `entry` must be null unless the reader has finished the step before the last.
  void publish(Count step, int lookahead, const Entry* entry) {
    const Count elapsed = std::min<Count>(step - get_published_step(), 16);
    const Count history = (local_flag_ << elapsed & 0xffff) | (entry != nullptr ? 1 : 0);
    const Count flag = local_flag_ = step << step_shift | lookahead << 16 | history;
    Half& half = *local_;
    if (entry != nullptr) {
      half.locations[step & 1] = entry->location;
      half.words[step & 1] = entry->word;
    }
    half.flag.store(flag, std::memory_order_release);
  }

  // Returns the last step that the writer is known to have finished, and stores the entry of `step` if it had
  // one.
  Count read(Count step, Entry& entry, bool& has_entry) {
    const Half& half = *remote_;
    if (remote_flag_ >> step_shift < step) remote_flag_ = half.flag.load(std::memory_order_acquire);
    const Count flag = remote_flag_, latest_step = flag >> step_shift;
    has_entry = (flag >> (latest_step - step) & 1) != 0;
    if (has_entry) entry = {half.locations[step & 1], half.words[step & 1]};
    return latest_step - 1 - (flag >> 16 & 1);
  }

 private:
  struct Half {
    std::atomic<Count> flag;
    Count words[2];
    std::uint8_t locations[2];
  };

  static_assert(2 * sizeof(Half) == cache_line_size);

  Half* local_;
  const Half* remote_;
  Count local_flag_ = 0, remote_flag_ = 0;  // private copies, since reading the line may fetch it once more
};

}  // namespace weft
