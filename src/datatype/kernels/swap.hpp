// Changes of byte order.
#pragma once

#include <cstdint>

#include "base/count.hpp"

namespace weft {

template <class Word>
Word swap_bytes(Word word) {
  if constexpr (sizeof word == 1) return word;
  if constexpr (sizeof word == 2) return __builtin_bswap16(word);
  if constexpr (sizeof word == 4) return __builtin_bswap32(word);
  if constexpr (sizeof word == 8) return __builtin_bswap64(word);
  if constexpr (sizeof word == 16)
    return __uint128_t{swap_bytes<std::uint64_t>(word)} << 64 | swap_bytes<std::uint64_t>(word >> 64);
}

// Copies `count` words, and reverses the bytes of each.
using SwapKernel = void (*)(const Byte* from, Byte* to, Count count);

// For words of 1, 2, 4, 8 or 16 bytes.
SwapKernel select_swap_kernel(Count width);

}  // namespace weft
