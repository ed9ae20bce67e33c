#include "io/coverage.hpp"

#include <algorithm>
#include <bit>
#include <numeric>

namespace weft::io {

void Coverage::reset(Range range) {
  origin_ = range.begin;
  end_ = range.end;
  bits_.assign(divide_up(range.size(), word_bits), 0);
}

void Coverage::add_runs(const StridedRun& strided_run) {
  const Count start = strided_run.offset - origin_;
  const Count stride = strided_run.stride;
  const auto mark_runs = [&](Word* words, Count low, Count high, Count shift) {
    for (Count run = std::max<Count>(low - start, 0) / stride; run < strided_run.count; ++run) {
      const Count begin = start + run * stride;
      if (begin >= high) break;
      const Count end = std::min(begin + strided_run.length, high);
      if (end > low) mark(words, std::max(begin, low) - shift, end - shift);
    }
  };

  // The bits of closely spaced runs repeat every few words, so they are set one period at a time.
  constexpr Count max_pattern_words = 256, min_pattern_words = 32;
  const Count period = round_up(min_pattern_words, stride / std::gcd(stride, word_bits));
  const Count first = divide_up(start, word_bits);
  const Count pattern_count = ((strided_run.end() - origin_) / word_bits - first) / period;
  if (period > max_pattern_words || pattern_count < 2) return mark_runs(bits_.data(), 0, max_count, 0);

  Word pattern[max_pattern_words] = {};
  mark_runs(pattern, first * word_bits, (first + period) * word_bits, first * word_bits);
  for (Count i = 0; i < pattern_count; ++i) {
    Word* words = &bits_[first + i * period];
    for (Count j = 0; j < period; ++j) words[j] |= pattern[j];
  }
  mark_runs(bits_.data(), 0, first * word_bits, 0);
  mark_runs(bits_.data(), (first + pattern_count * period) * word_bits, max_count, 0);
}

// Returns the first offset at or after `offset` whose bit differs from `skipped_bits`, or else the end.
Count Coverage::find(Count offset, Word skipped_bits) const {
  if (offset >= end_) return end_;
  size_t index = (offset - origin_) / word_bits;
  Word bits = (bits_[index] ^ skipped_bits) & ~Word{0} << (offset - origin_) % word_bits;
  while (bits == 0) {
    if (++index == bits_.size()) return end_;
    bits = bits_[index] ^ skipped_bits;
  }
  return std::min(end_, origin_ + static_cast<Count>(index) * word_bits + std::countr_zero(bits));
}

}  // namespace weft::io
