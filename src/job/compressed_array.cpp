#include "job/compressed_array.hpp"

#include <algorithm>
#include <bit>
#include <iterator>

namespace weft {

std::int64_t CompressedArray::Run::get_value(int index) const {
  const int offset = index - first_index;
  return first_value + std::int64_t{offset % row_length} * column_stride +
         std::int64_t{offset / row_length} * row_stride;
}

// Completes the run that starts at run.first_index, and returns its end.
int CompressedArray::find_run(const std::vector<int>& values, Run& run) {
  const int first = run.first_index, size = static_cast<int>(values.size());
  const auto get_stride = [&](int index) { return index < size ? values[index] - values[first] : 0; };
  const auto find_mismatch = [&](int index) {
    while (index < size && values[index] == run.get_value(index)) ++index;
    return index;
  };
  run = {first, size, values[first], get_stride(first + 1), 0};
  const int row_end = find_mismatch(first);
  run.row_length = row_end - first;
  run.row_stride = get_stride(row_end);
  const int end = find_mismatch(row_end), row_count = (end - first) / run.row_length;
  if (end == size) return end;
  // A short first row also matches the start of a longer one, and would misalign all later runs.
  return row_count > 2 ? first + row_count * run.row_length : row_end;
}

void CompressedArray::compress(const std::vector<int>& values) {
  bit_width_ = static_cast<int>(std::bit_width<unsigned>(std::ranges::max(values)));
  const size_t word_count = values.size() * bit_width_ / 32 + 2;  // decode() loads two words
  const size_t max_run_count = std::max<size_t>(word_count * sizeof(std::uint32_t) / sizeof(Run), 1);
  std::vector<Run> runs;
  int end = 0;
  while (end < size_ && runs.size() < max_run_count) {
    runs.emplace_back().first_index = end;
    end = find_run(values, runs.back());
  }
  if (end == size_) return runs_.assign(runs.begin(), runs.end());

  packed_words_.resize(word_count);
  for (size_t index = 0; index < values.size(); ++index) {
    const size_t position = index * bit_width_;
    const std::uint64_t bits = static_cast<std::uint64_t>(values[index]) << position % 32;
    packed_words_[position / 32] |= static_cast<std::uint32_t>(bits);
    packed_words_[position / 32 + 1] |= static_cast<std::uint32_t>(bits >> 32);
  }
}

int CompressedArray::decode(int index) const {
  if (!runs_.empty()) {
    const auto next_run = std::ranges::upper_bound(runs_, index, {}, &Run::first_index);
    return static_cast<int>(std::prev(next_run)->get_value(index));
  }
  const size_t position = static_cast<size_t>(index) * bit_width_;
  const std::uint64_t bits = packed_words_[position / 32] | std::uint64_t{packed_words_[position / 32 + 1]}
                                                                << 32;
  return static_cast<int>(bits >> position % 32 & ((std::uint64_t{1} << bit_width_) - 1));
}

}  // namespace weft
