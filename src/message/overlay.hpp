// The graph along which news of a fault floods a group. It has a logarithmic degree and diameter, and stays
// connected whichever ranks are gone.
#pragma once

#include "base/count.hpp"

namespace weft {

// Visits the first present rank at or beyond each power-of-two distance, both ways around the ring. A rank
// may be visited more than once.
template <class IsPresent, class Visit>
void for_each_overlay_neighbor(int rank, int size, IsPresent is_present, Visit visit) {
  for (const int direction : {1, -1}) {
    for (Count min_distance = 1; min_distance < size; min_distance *= 2) {
      for (Count distance = min_distance; distance < size; ++distance) {
        const auto neighbor = static_cast<int>((Count{rank} + size + direction * distance) % size);
        if (!is_present(neighbor)) continue;
        visit(neighbor);
        break;
      }
    }
  }
}

}  // namespace weft
