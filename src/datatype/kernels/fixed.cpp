// Runs of one width: strided, gathered, or in two nested loops.
#include <algorithm>
#include <bit>

#include "base/simd.hpp"
#include "base/tuning.hpp"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "datatype/kernels/fixed.cpp"
#include <hwy/foreach_target.h>

#include "datatype/kernels/loops-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace weft::HWY_NAMESPACE {
namespace {

using Tuning = TuningProfile::Datatypes;

template <Count width>
struct FixedCopy {
  explicit FixedCopy(Count) {}
  static constexpr Count size = width;
  HWY_INLINE void operator()(Byte* to, const Byte* from) const { copy_fixed<width>(to, from); }
};

template <Count head, Count tail = head>
struct HeadTailCopy {
  explicit HeadTailCopy(Count bytes) : size(bytes) {}
  HWY_INLINE void operator()(Byte* to, const Byte* from) const {
    copy_head_and_tail<head, tail>(to, from, size);
  }
  Count size;
};

// Packs with one move of twice the head's width, whose overrun the next item overwrites.
template <Count head, Count tail>
struct OverrunCopy : HeadTailCopy<head, tail> {
  static constexpr Count exact_tail_count = 1;
  using HeadTailCopy<head, tail>::HeadTailCopy;
};

// For a long loop with one run in each of its cache lines. A hardware prefetcher follows each instruction's
// stride only up to a limit, which an unrolled loop exceeds.
template <Count width>
struct PrefetchingCopy : FixedCopy<width> {
  using FixedCopy<width>::FixedCopy;
};

template <Direction direction, Count width>
HWY_INLINE void move_four(PrefetchingCopy<width> copy, const StridedAddresses& addresses, Byte* packed) {
  StridedAddresses ahead = addresses;
  ahead.advance(Tuning::prefetch_distance);
#pragma GCC unroll 4
  for (Count i = 0; i < 4; ++i) {
    __builtin_prefetch(ahead[i]);
    move_one<direction>(copy, addresses[i], packed + i * width);
  }
}

// Narrow items share a load, which leaves the core free for stores.
template <Direction direction, Count width, class Addresses>
requires(direction == Direction::unpack && width <= 2 &&
         std::endian::native == std::endian::little) HWY_INLINE
    void move_four(FixedCopy<width>, const Addresses& addresses, Byte* packed) {
  hwy::UnsignedFromSize<4 * width> items;
  std::memcpy(&items, packed, sizeof items);
#pragma GCC unroll 4
  for (Count i = 0; i < 4; ++i, items >>= 8 * width) {
    const auto item = static_cast<hwy::UnsignedFromSize<width>>(items);
    std::memcpy(addresses[i], &item, width);
  }
}

#if WEFT_VECTORS
template <Direction direction, Count head, Count tail, class Addresses>
HWY_INLINE void move_four(OverrunCopy<head, tail> copy, const Addresses& addresses, Byte* packed) {
#pragma GCC unroll 4
  for (Count i = 0; i < 4; ++i) copy_with_overrun<2 * head>(packed + i * copy.size, addresses[i]);
}

// Two items share a store.
template <Direction direction, class Addresses>
requires(direction == Direction::pack && vector_size == 32) HWY_INLINE
    void move_four(FixedCopy<16>, const Addresses& addresses, Byte* packed) {
  store(VectorTag(), packed, load_blocks(addresses[0], addresses[1]));
  store(VectorTag(), packed + 32, load_blocks(addresses[2], addresses[3]));
}
#endif

// The overrun must be read from a gap that is smaller than a page.
template <Count head, Count tail = head>
void use_copy_with_overrun(PlanNode& node) {
  use_copy<HeadTailCopy<head, tail>>(node);
#if WEFT_VECTORS
  const PlanNode& inner = get_innermost_node(node);
  if (inner.has_small_gaps || (inner.stride >= inner.item.size && inner.stride <= min_page_size)) {
    node.get_kernel(Direction::pack) = select_kernel<OverrunCopy<head, tail>, Direction::pack>(node);
  }
#endif
}

template <Count width>
void use_word_copy(PlanNode& node) {
  const PlanNode& inner = get_innermost_node(node);
  if (node.runs < Tuning::min_prefetched_run_count || inner.count < 4 * Tuning::prefetch_distance ||
      inner.stride < Tuning::min_prefetched_stride || inner.stride > Tuning::max_prefetched_stride)
    return use_copy<FixedCopy<width>>(node);
  if (node.item.is_run())
    return set_kernels<OneLevel<PrefetchingCopy<width>, StridedAddresses>>(node, "strided");
  is_transpose(node) ? use_copy<FixedCopy<width>>(node)
                     : set_kernels<TwoLevels<PrefetchingCopy<width>>>(node, "rows");
}

void use_fixed_width(PlanNode& node) {
  const Count size = get_innermost_node(node).item.size;
  switch (size) {
    case 1: return use_copy<FixedCopy<1>>(node);
    case 2: return use_copy<FixedCopy<2>>(node);
    case 4: return use_word_copy<4>(node);
    case 8: return use_word_copy<8>(node);
    case 16: return use_word_copy<16>(node);
    case 32: return use_copy<FixedCopy<32>>(node);
    default: break;
  }
  if (size < 4) return use_copy_with_overrun<2, 1>(node);
  if (size < 8) return use_copy_with_overrun<4>(node);
  if (size < 16) return use_copy_with_overrun<8>(node);
  if (size <= 24) return use_copy_with_overrun<16, 8>(node);
  if (size < 32) return use_copy_with_overrun<16>(node);
  if (size <= 48) return use_copy<HeadTailCopy<32, 16>>(node);
  if (size <= 64) return use_copy<HeadTailCopy<32>>(node);
  if (size <= 96) return use_copy<HeadTailCopy<64, 32>>(node);
  use_copy<LongCopy<32>>(node);
}

}  // namespace
}  // namespace weft::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
void weft::use_fixed_width_kernels(PlanNode& node) { WEFT_DISPATCH(use_fixed_width)(node); }
#endif
