#include "collective/pof2_mapping.hpp"

#include "base/copy.hpp"
#include "base/tuning.hpp"

namespace weft {
namespace {

// Reduces one chunk of every operand.
struct ChunkReducer {
  // Returns the result of `count` pof2 ranks, which is in `target` or is an operand. Each level of the
  // recursion uses two chunks of `scratch`.
  const Byte* reduce_subtree(int first, int count, Byte* target, Byte* scratch) const {
    if (count > 1) {
      const Byte* left = reduce_subtree(first, count / 2, scratch, scratch + size);
      const Byte* right = reduce_subtree(first + count / 2, count / 2, scratch + size, scratch + 2 * size);
      reduction(target, left, right, size);
      return target;
    }
    const int rank = mapping.get_first_rank(first);
    if (mapping.get_partner(rank) == no_rank) return get_operand(rank) + offset;
    reduction(target, get_operand(rank) + offset, get_operand(rank + 1) + offset, size);
    return target;
  }

  const Reduction& reduction;
  Pof2Mapping mapping;
  FunctionRef<const Byte*(int)> get_operand;
  Count offset, size;
};

}  // namespace

void reduce_operands(const Reduction& reduction, Byte* result, int rank_count,
                     FunctionRef<const Byte*(int)> get_operand, Count size) {
  if (rank_count == 2) return reduction(result, get_operand(0), get_operand(1), size);
  if (rank_count == 1) return result != get_operand(0) ? copy_bytes(result, get_operand(0), size) : void();
  constexpr Count preferred_size = TuningProfile::Collective::reduce_chunk_size;
  const Pof2Mapping mapping(rank_count);
  const Count chunk_size =
      size <= preferred_size ? size : round_up(preferred_size, reduction.get_unit_size());
  const Array<Byte> scratch(chunk_size * 2 * std::countr_zero<unsigned>(mapping.size()));
  for (Count offset = 0; offset < size; offset += chunk_size) {
    const ChunkReducer reducer{reduction, mapping, get_operand, offset, std::min(chunk_size, size - offset)};
    reducer.reduce_subtree(0, mapping.size(), result + offset, scratch.data());
  }
}

}  // namespace weft
