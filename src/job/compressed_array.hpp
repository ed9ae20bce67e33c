// An immutable array of nonnegative integers with an entry for each rank or node, such as the ranks' hosts.
//
// A long array is stored in the smaller of two encodings. *Runs* describe block, cyclic and strided patterns
// in constant memory. *Bit packing* gives every entry the width of the largest.
#pragma once

#include <cstdint>
#include <vector>

namespace weft {

// Tables of up to this many entries are small, and are stored as they are, so that a lookup is one load.
inline constexpr int max_uncompressed_size = 1024;

class CompressedArray {
 public:
  CompressedArray() = default;
  explicit CompressedArray(std::vector<int> values) : size_(static_cast<int>(values.size())) {
    size_ <= max_uncompressed_size ? values_.swap(values) : compress(values);
  }

  int size() const { return size_; }
  bool empty() const { return size_ == 0; }
  int operator[](int index) const { return size_ <= max_uncompressed_size ? values_[index] : decode(index); }

  // The first index in [first, end) whose entry does not satisfy `predicate`, or `end`. The entries that do
  // must come first.
  template <class Predicate>
  int find_partition_point(int first, int end, const Predicate& predicate) const {
    while (first < end) {
      const int middle = first + (end - first) / 2;
      predicate((*this)[middle]) ? first = middle + 1 : end = middle;
    }
    return first;
  }

 private:
  // Consecutive entries that form the rows of a matrix, with a constant difference in each direction.
  struct Run {
    int first_index, row_length;
    int first_value, column_stride, row_stride;

    std::int64_t get_value(int index) const;
  };

  static int find_run(const std::vector<int>& values, Run& run);
  void compress(const std::vector<int>& values);
  int decode(int index) const;

  int size_ = 0, bit_width_ = 0;
  std::vector<int> values_;
  std::vector<Run> runs_;
  std::vector<std::uint32_t> packed_words_;
};

}  // namespace weft
