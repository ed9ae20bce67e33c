#include "datatype/kernels/swap.hpp"

#include <array>

#include "base/simd.hpp"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "datatype/kernels/swap.cpp"
#include <hwy/foreach_target.h>

#include "datatype/kernels/moves-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace weft::HWY_NAMESPACE {
namespace {

template <class Word>
void swap_words(const Byte* from, Byte* to, Count count) {
  constexpr Count width = sizeof(Word);
  const Count size = count * width;
#if WEFT_VECTORS
  if (size >= vector_size) {
    alignas(16) static constexpr auto order = [] {
      std::array<std::uint8_t, 16> addresses{};
      for (int i = 0; i < 16; ++i) addresses[i] = i ^ (width - 1);
      return addresses;
    }();
    const auto indices = hn::LoadDup128(VectorTag(), order.data());
    const auto swap_at = [&](Count at) HWY_ATTR {
      store(VectorTag(), to + at, hn::TableLookupBytes(load(VectorTag(), from + at), indices));
    };
#pragma GCC unroll 2
    for (Count at = 0; at < size - vector_size; at += vector_size) swap_at(at);
    return swap_at(size - vector_size);
  }
#endif
  for (Count at = 0; at < size; at += width) {
    Word word;
    std::memcpy(&word, from + at, width);
    word = swap_bytes(word);
    std::memcpy(to + at, &word, width);
  }
}

SwapKernel select_kernel(Count width) {
  switch (width) {
    case 1: return swap_words<std::uint8_t>;
    case 2: return swap_words<std::uint16_t>;
    case 4: return swap_words<std::uint32_t>;
    case 8: return swap_words<std::uint64_t>;
    default: return swap_words<__uint128_t>;
  }
}

}  // namespace
}  // namespace weft::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace weft {

SwapKernel select_swap_kernel(Count width) { return WEFT_DISPATCH(select_kernel)(width); }

}  // namespace weft
#endif
