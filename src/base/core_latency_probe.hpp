// Measures whether another core is so distant that data reaches it faster through memory than between caches.
//
// A plain store must first fetch its line from the core that last read it. Between cores that share no cache,
// that takes as long as a memory access, and non-temporal stores, which skip the fetch, move data twice as
// fast. Between near cores they are slower. A hypervisor migrates virtual cores without notice, so the
// topology that the kernel reports cannot replace the measurement.
#pragma once

#include <atomic>

#include "base/count.hpp"

namespace weft {

class CoreLatencyProbe {
 public:
  CoreLatencyProbe();

  bool is_far() const { return is_far_; }

  // Loads a counter that the other core writes. The load is a latency sample if the value differs from
  // `previous`.
  Count load_and_sample(const std::atomic<Count>& counter, Count previous);

 private:
  bool is_enabled_;
  bool is_far_;
  int hysteresis_count_ = 0;  // consecutive samples that disagree with is_far_
};

}  // namespace weft
