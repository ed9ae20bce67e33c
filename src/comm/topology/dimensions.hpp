#pragma once

#include <cstdint>
#include <span>

namespace weft {

enum class DimensionRule : std::uint8_t {
  // Under these two, the first and the last size are as close as they can be.
  smallest_maximum,  // then the first size is the smallest, then the second, and so on
  largest_minimum,   // then the last size is the largest, then the one before it, and so on
  // Each prime factor, from the largest down, multiplies the size that is smallest so far.
  greedy,
};

// Replaces the zeroes in `sizes` so that the product is `nodes`. The new sizes do not increase.
void choose_dimensions(int nodes, std::span<int> sizes, DimensionRule rule);

}  // namespace weft
