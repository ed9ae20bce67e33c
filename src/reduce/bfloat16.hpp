// The bfloat16 format: the upper half of a float. Arithmetic converts to float, which has enough more digits
// that rounding twice gives the correctly rounded sum or product.
#pragma once

#include <bit>
#include <cstdint>

namespace weft {

// Its conversions are implicit, like those of the built-in floating types.
class BFloat16 {
 public:
  BFloat16() = default;
  BFloat16(float value) : bits_(round_to_nearest_even(std::bit_cast<std::uint32_t>(value))) {}
  operator float() const { return std::bit_cast<float>(std::uint32_t{bits_} << 16); }

 private:
  static std::uint16_t round_to_nearest_even(std::uint32_t bits) {
    constexpr std::uint32_t magnitude_mask = 0x7fffffff, infinity = 0x7f800000, quiet_bit = 0x00400000;
    const bool is_nan = (bits & magnitude_mask) > infinity;
    return (is_nan ? bits | quiet_bit : bits + 0x7fff + (bits >> 16 & 1)) >> 16;
  }

  std::uint16_t bits_;
};

}  // namespace weft
