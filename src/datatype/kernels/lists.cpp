#include "datatype/kernels/lists.hpp"

#include <algorithm>
#include <utility>

#define WEFT_WIDE_VECTORS  // AVX-512 has the minimum and maximum of 64-bit numbers
#include "base/simd.hpp"
#include "base/tuning.hpp"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "datatype/kernels/lists.cpp"
#include <hwy/foreach_target.h>

#include "datatype/kernels/moves-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace weft::HWY_NAMESPACE {
namespace {

// Since the offsets and sizes of a list fit 32 bits, the low halves of the numbers are enough to find them.
using Bits = std::uint32_t;

#if WEFT_VECTORS
using WordsTag = hn::CappedTag<Count, 8>;
using HalvesTag = hn::Repartition<Bits, WordsTag>;

// A shorter list does not repay the reduction of the lanes.
HWY_INLINE bool should_vectorize(Count count) {
  return count >= TuningProfile::Datatypes::min_vectorized_list_length;
}

HWY_INLINE hn::Vec<HalvesTag> load_low_halves(const Count* from) {
  const auto first = hn::BitCast(HalvesTag(), hn::LoadU(WordsTag(), from));
  const auto second = hn::BitCast(HalvesTag(), hn::LoadU(WordsTag(), from + hn::MaxLanes(WordsTag())));
  return hn::ConcatEven(HalvesTag(), second, first);
}

// The bitwise or of all lanes.
template <class Tag>
HWY_INLINE hn::TFromD<Tag> combine_bits(Tag /*tag*/, hn::Vec<Tag> vector) {
  if constexpr (hn::MaxLanes(Tag()) == 1) {
    return hn::GetLane(vector);
  } else {
    const hn::Half<Tag> half;
    return combine_bits(half, hn::Or(hn::LowerHalf(half, vector), hn::UpperHalf(half, vector)));
  }
}
#endif

void widen(const int* numbers, Count count, Count* widened) {
  Count i = 0;
#if WEFT_VECTORS
  const WordsTag words;
  constexpr Count lanes = hn::MaxLanes(words);
  for (; i + lanes <= count; i += lanes)
    hn::StoreU(hn::PromoteTo(words, hn::LoadU(hn::Rebind<std::int32_t, WordsTag>(), numbers + i)), words,
               widened + i);
#endif
  for (; i < count; ++i) widened[i] = numbers[i];
}

MinMax scan_min_max(const Count* numbers, Count count) {
  MinMax found{numbers[0], numbers[0]};
  Count i = 0;
#if WEFT_VECTORS
  if (should_vectorize(count)) {
    const WordsTag words;
    constexpr Count lanes = hn::MaxLanes(words);
    auto min_value = hn::Set(words, numbers[0]), max_value = min_value;
    for (; i + 2 * lanes <= count; i += 2 * lanes) {
      const auto a = hn::LoadU(words, numbers + i), b = hn::LoadU(words, numbers + i + lanes);
      min_value = hn::Min(min_value, hn::Min(a, b));
      max_value = hn::Max(max_value, hn::Max(a, b));
    }
    found = {hn::GetLane(hn::MinOfLanes(words, min_value)), hn::GetLane(hn::MaxOfLanes(words, max_value))};
  }
#endif
  for (; i < count; ++i)
    found = {std::min(found.min_value, numbers[i]), std::max(found.max_value, numbers[i])};
  return found;
}

std::optional<BlockRange> scan_blocks(const Count* positions, const Count* lengths, Count count,
                                      Count scale) {
  // With these limits on the positions and on the other numbers, nothing overflows.
  constexpr Count position_bias = Count{1} << 60;
  constexpr int max_bit_count = 30;
  BlockRange range{max_count, -max_count, 0};
  std::uint64_t position_bits = 0, other_bits = count | scale;
  Count i = 0;
#if WEFT_VECTORS
  if (should_vectorize(count)) {
    const WordsTag words;
    const HalvesTag halves;
    constexpr Count lanes = hn::MaxLanes(words);
    const auto no_position = hn::Set(words, max_count), no_end = hn::Set(words, -max_count);
    auto min_position = no_position, max_end = no_end;
    auto total_length = hn::Zero(words), all_positions = hn::Zero(words), all_lengths = hn::Zero(words);
    for (; i + lanes <= count; i += lanes) {
      const auto position = hn::LoadU(words, positions + i), length = hn::LoadU(words, lengths + i);
      const auto span = hn::MulEven(hn::BitCast(halves, length), hn::Set(halves, static_cast<Bits>(scale)));
      const auto is_empty = length == hn::Zero(words);
      min_position = hn::Min(min_position, hn::IfThenElse(is_empty, no_position, position));
      max_end = hn::Max(max_end, hn::IfThenElse(is_empty, no_end, position + hn::BitCast(words, span)));
      total_length = total_length + length;
      all_positions = hn::Or(all_positions, position + hn::Set(words, position_bias));
      all_lengths = hn::Or(all_lengths, length);
    }
    range = {hn::GetLane(hn::MinOfLanes(words, min_position)), hn::GetLane(hn::MaxOfLanes(words, max_end)),
             hn::GetLane(hn::SumOfLanes(words, total_length))};
    position_bits = combine_bits(words, all_positions);
    other_bits |= combine_bits(words, all_lengths);
  }
#endif
  const auto may_overflow = [&] {
    return position_bits >= 2 * position_bias || other_bits >> max_bit_count != 0;
  };
  for (; i < count; ++i) {
    position_bits |= static_cast<std::uint64_t>(positions[i]) + position_bias;
    other_bits |= lengths[i];
    if (may_overflow()) break;
    if (lengths[i] == 0) continue;
    range = {std::min(range.min_position, positions[i]),
             std::max(range.max_end, positions[i] + lengths[i] * scale), range.total_length + lengths[i]};
  }
  if (may_overflow() || range.total_length == 0) return std::nullopt;
  return range;
}

GapSummary compute_offsets(const Count* positions, Count unit, Count size, Array<Offset32>& offsets) {
  Bits* const out = reinterpret_cast<Bits*>(offsets.data());
  const Count count = offsets.size();
  const auto scale = static_cast<Bits>(unit);
  const Bits origin = static_cast<Bits>(positions[0]) * scale;
  Count i = 1, empty = 0;
  Bits gap_bits = 0;
  out[0] = 0;
#if WEFT_VECTORS
  if (should_vectorize(count)) {
    const HalvesTag halves;
    constexpr Count lanes = hn::MaxLanes(halves);
    const auto distances = [&](const Count* from) HWY_ATTR {
      return load_low_halves(from) * hn::Set(halves, scale) - hn::Set(halves, origin);
    };
    auto all_gaps = hn::Zero(halves);
    for (; i + lanes <= count; i += lanes) {
      const auto at = distances(positions + i);
      const auto gaps = at - distances(positions + i - 1) - hn::Set(halves, static_cast<Bits>(size));
      hn::StoreU(at, halves, out + i);
      all_gaps = hn::Or(all_gaps, gaps);
      empty += static_cast<Count>(hn::CountTrue(halves, gaps == hn::Zero(halves)));
    }
    gap_bits = hn::GetLane(hn::MaxOfLanes(halves, all_gaps));
  }
#endif
  for (; i < count; ++i) {
    out[i] = static_cast<Bits>(positions[i]) * scale - origin;
    const Bits gap = out[i] - out[i - 1] - static_cast<Bits>(size);
    gap_bits |= gap;
    empty += gap == 0 ? 1 : 0;
  }
  return {empty, gap_bits < min_page_size};
}

// The sizes are stored first, and then summed in place.
std::optional<RunSummary> compute_runs(const Blocks& blocks, Count element_size, Array<Offset32>& offsets,
                                       Array<Offset32>& starts) {
  const Count *positions = blocks.positions, *lengths = blocks.lengths;
  Bits* const offset_of = reinterpret_cast<Bits*>(offsets.data());
  Bits* const size_of = reinterpret_cast<Bits*>(starts.data());
  const Count count = blocks.count;
  const auto unit = static_cast<Bits>(blocks.unit), scale = static_cast<Bits>(element_size);
  const Bits origin = static_cast<Bits>(positions[0]) * unit;
  Bits gap_bits = 0, size_bits = 0, max_size = 0;
  Count i = 0;
#if WEFT_VECTORS
  if (should_vectorize(count)) {
    const HalvesTag halves;
    constexpr Count lanes = hn::MaxLanes(halves);
    auto all_gaps = hn::Zero(halves), all_sizes = all_gaps, max_sizes = all_gaps;
    for (; i + lanes < count; i += lanes) {
      const auto at = load_low_halves(positions + i) * hn::Set(halves, unit);
      const auto sizes = load_low_halves(lengths + i) * hn::Set(halves, scale);
      const auto gaps = load_low_halves(positions + i + 1) * hn::Set(halves, unit) - at - sizes;
      if (!hn::AllFalse(halves, hn::Min(gaps, sizes) == hn::Zero(halves))) return std::nullopt;
      hn::StoreU(at - hn::Set(halves, origin), halves, offset_of + i);
      hn::StoreU(sizes, halves, size_of + i);
      all_gaps = hn::Or(all_gaps, gaps), all_sizes = hn::Or(all_sizes, sizes);
      max_sizes = hn::Max(max_sizes, sizes);
    }
    gap_bits = combine_bits(halves, all_gaps), size_bits = combine_bits(halves, all_sizes);
    max_size = hn::GetLane(hn::MaxOfLanes(halves, max_sizes));
  }
#endif
  for (; i < count; ++i) {
    const Bits at = static_cast<Bits>(positions[i]) * unit, size = static_cast<Bits>(lengths[i]) * scale;
    const Bits gap = i + 1 < count ? static_cast<Bits>(positions[i + 1]) * unit - at - size : 1;
    if (gap == 0 || size == 0) return std::nullopt;
    offset_of[i] = at - origin, size_of[i] = size;
    gap_bits |= gap, size_bits |= size;
    max_size = std::max(max_size, size);
  }
  Bits total_size = 0;
#pragma GCC unroll 4
  for (i = 0; i < count; ++i) total_size += std::exchange(size_of[i], total_size);
  size_of[count] = total_size;
  return RunSummary{static_cast<Offset32>(max_size), static_cast<Offset32>(size_bits),
                    gap_bits < min_page_size};
}

}  // namespace
}  // namespace weft::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace weft {

void widen_numbers(const int* numbers, Count count, Count* widened) {
  WEFT_DISPATCH(widen)(numbers, count, widened);
}

MinMax find_min_max(const Count* numbers, Count count) { return WEFT_DISPATCH(scan_min_max)(numbers, count); }

std::optional<BlockRange> find_block_range(const Count* positions, const Count* lengths, Count count,
                                           Count scale) {
  return WEFT_DISPATCH(scan_blocks)(positions, lengths, count, scale);
}

std::optional<RunSummary> compute_separate_runs(const Blocks& blocks, Count element_size,
                                                Array<Offset32>& offsets, Array<Offset32>& starts) {
  return WEFT_DISPATCH(compute_runs)(blocks, element_size, offsets, starts);
}

GapSummary compute_offsets32(const Count* positions, Count unit, Count size, Array<Offset32>& offsets) {
  return WEFT_DISPATCH(compute_offsets)(positions, unit, size, offsets);
}

}  // namespace weft
#endif
