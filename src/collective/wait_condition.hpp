// What a collective waits for in shared memory.
#pragma once

#include <atomic>

#include "base/count.hpp"

namespace weft {

// Holds once a counter, which `rank` advances, has reached `min_value`. An empty condition always holds.
struct WaitCondition {
  static constexpr int any_rank = -2;  // whichever is the last to arrive advances it

  explicit operator bool() const { return counter != nullptr; }
  bool is_met() const { return counter == nullptr || counter->load(std::memory_order_acquire) >= min_value; }

  const std::atomic<Count>* counter = nullptr;
  Count min_value = 0;
  int rank = 0;
};

}  // namespace weft
