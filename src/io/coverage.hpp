// A bitmap of the bytes of a collective buffer that clients have supplied. Only those may be written.
#pragma once

#include <vector>

#include "datatype/runs.hpp"
#include "io/range.hpp"

namespace weft::io {

class Coverage {
 public:
  // Clears the bitmap. `range` must contain every strided run that will be added.
  void reset(Range range);

  void add(const StridedRun& strided_run) {
    if (strided_run.count == 1)
      return mark(bits_.data(), strided_run.offset - origin_, strided_run.end() - origin_);
    add_runs(strided_run);
  }

  // The first run that starts at `offset` or later. Empty if there is none.
  Range find_run(Count offset) const {
    const Count begin = find(offset, 0);
    return {begin, find(begin, ~Word{0})};
  }

 private:
  using Word = std::uint64_t;
  static constexpr Count word_bits = 64;

  // Sets the bits [begin, end), which must not be empty.
  static void mark(Word* words, size_t begin, size_t end) {
    Word* word = words + begin / word_bits;
    Word* const last = words + (end - 1) / word_bits;
    Word bits = ~Word{0} << begin % word_bits;
    for (; word != last; bits = ~Word{0}) *word++ |= bits;
    *word |= bits & ~Word{0} >> -end % word_bits;
  }

  void add_runs(const StridedRun& strided_run);
  Count find(Count offset, Word skipped_bits) const;

  Count origin_ = 0, end_ = 0;
  std::vector<Word> bits_;
};

}  // namespace weft::io
