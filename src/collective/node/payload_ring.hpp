// How one rank of more than two allocates its payloads in its part of a shared buffer.
#pragma once

#include <algorithm>
#include <array>

#include "base/count.hpp"

namespace weft {

// A payload takes consecutive units of a ring. So the same memory holds three large payloads, or lets a rank
// run many steps ahead with smaller ones.
class PayloadRing {
 public:
  static constexpr Count unit_size = 12 << 10, unit_count = 15, size = unit_count * unit_size;
  static constexpr Count max_payload_size = size / 3;  // so that two in a row never overlap

  // The last step that used any of the memory that allocate() would return.
  Count get_last_step(Count payload_size) const {
    const auto* first = last_steps_.begin() + find_first_unit(payload_size);
    return *std::max_element(first, first + divide_up(payload_size, unit_size));
  }

  // Returns the first unit.
  int allocate(Count payload_size, Count step) {
    const Count first = find_first_unit(payload_size);
    next_unit_ = first + divide_up(payload_size, unit_size);
    std::fill(last_steps_.begin() + first, last_steps_.begin() + next_unit_, step);
    return static_cast<int>(first);
  }

 private:
  Count find_first_unit(Count payload_size) const {
    return next_unit_ * unit_size + payload_size <= size ? next_unit_ : 0;
  }

  Count next_unit_ = 0;
  std::array<Count, unit_count> last_steps_{};
};

}  // namespace weft
