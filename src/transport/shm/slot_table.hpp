// Allocates the slots of an array in shared memory, without a lock.
#pragma once

#include <atomic>
#include <cstdint>

namespace weft {

// Identifies a writer among all processes of its host. It is never 0.
using WriterTag = std::uint64_t;

// Each slot records its owner, so that those of a process that died at any instruction can be reclaimed. All
// zero bytes are the initial state.
template <int capacity>
class SlotTable {
 public:
  static constexpr int no_slot = -1;

  // Claims the first `count` adjacent free slots below `limit`, which keeps the touched pages few. Returns
  // the index of the first, or no_slot.
  int try_claim(int count, int limit, WriterTag owner) {
    for (int end = 1, free_count = 0; end <= limit; ++end) {
      free_count = owners_[end - 1].load(std::memory_order_relaxed) == 0 ? free_count + 1 : 0;
      if (free_count < count) continue;
      if (try_claim_range(end - count, count, owner)) return end - count;
      free_count = 0;
    }
    return no_slot;
  }

  // The next owner's accesses to the slots are ordered after the caller's.
  void release(int first, int count) {
    for (int index = first; index < first + count; ++index)
      owners_[index].store(0, std::memory_order_release);
  }

  // For an owner that will never run again.
  void release_all(WriterTag owner) {
    for (int index = 0; index < capacity; ++index) {
      if (owners_[index].load(std::memory_order_relaxed) == owner) release(index, 1);
    }
  }

 private:
  bool try_claim_range(int first, int count, WriterTag owner) {
    for (int claimed_count = 0; claimed_count < count; ++claimed_count) {
      WriterTag expected = 0;
      if (owners_[first + claimed_count].compare_exchange_strong(expected, owner, std::memory_order_acquire))
        continue;
      release(first, claimed_count);
      return false;
    }
    return true;
  }

  std::atomic<WriterTag> owners_[capacity];
};

}  // namespace weft
