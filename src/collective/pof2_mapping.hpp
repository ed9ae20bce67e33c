// The one order in which every reduction algorithm combines the ranks' operands, so that all give the same
// bits.
//
// The ranks are mapped to a power of two (pof2) of virtual ranks, which the first ranks share in pairs. Pairs
// are combined first, then adjacent pof2 ranks, then adjacent groups of two, four and so on, always with the
// lower ranks on the left.
#pragma once

#include <bit>

#include "base/array.hpp"
#include "base/copy.hpp"
#include "base/function_ref.hpp"
#include "message/group.hpp"
#include "reduce/reduction.hpp"

namespace weft {

class Pof2Mapping {
 public:
  // The lower rank of a pair is the active one, which acts for both, unless the upper one is `root`.
  explicit Pof2Mapping(int rank_count, int root = 0)
      : size_(static_cast<int>(std::bit_floor<unsigned>(rank_count))),
        pair_count_(rank_count - size_),
        root_(root) {}

  int size() const { return size_; }
  int get_pof2_rank(int rank) const { return rank < 2 * pair_count_ ? rank / 2 : rank - pair_count_; }
  int get_first_rank(int pof2_rank) const { return pof2_rank + std::min(pof2_rank, pair_count_); }
  int get_active_rank(int pof2_rank) const {
    return pof2_rank == get_pof2_rank(root_) ? root_ : get_first_rank(pof2_rank);
  }
  bool is_active(int rank) const { return get_active_rank(get_pof2_rank(rank)) == rank; }
  int get_partner(int rank) const { return rank < 2 * pair_count_ ? rank ^ 1 : no_rank; }

 private:
  int size_, pair_count_, root_;
};

// Combines operands that are all in this address space. `result` may be one of them.
void reduce_operands(const Reduction& reduction, Byte* result, int rank_count,
                     FunctionRef<const Byte*(int rank)> get_operand, Count size);
inline void reduce_operands(const Reduction& reduction, Byte* result, const Byte* const* operands,
                            int rank_count, Count size) {
  if (rank_count == 2) return reduction(result, operands[0], operands[1], size);
  reduce_operands(
      reduction, result, rank_count, [&](int rank) { return operands[rank]; }, size);
}

// The prefix of `rank`: `own_operand`, unless that is null, and the aligned groups of lower ranks from the
// nearest to the farthest, as in recursive doubling. Rank 0 without an operand has no result.
inline void scan_operands(const Reduction& reduction, Byte* result, const Byte* const* operands, int rank,
                          const Byte* own_operand, Count size) {
  const Byte* prefix = own_operand;
  const Array<Byte> sum(rank > 1 ? size : 0);
  for (int end = rank; end > 0; end &= end - 1) {
    const int first = end & (end - 1);
    if (end - first > 1) reduce_operands(reduction, sum.data(), operands + first, end - first, size);
    const Byte* group_total = end - first > 1 ? sum.data() : operands[first];
    prefix != nullptr ? reduction(result, group_total, prefix, size) : copy_bytes(result, group_total, size);
    prefix = result;
  }
  if (prefix != nullptr && prefix != result) copy_bytes(result, prefix, size);
}

}  // namespace weft
