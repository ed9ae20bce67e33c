// The packed form of one step's part of a reduction's operand and result.
#pragma once

#include "collective/node/packing.hpp"
#include "collective/operands.hpp"

namespace weft {

// Typed data passes through two chunks of scratch memory, since a rank publishes one step ahead. Offsets are
// in packed bytes.
class OperandChunks {
 public:
  OperandChunks(const Operands& operands, Count chunk_size)
      : operands_(operands),
        chunk_size_(std::min(chunk_size, operands.size)),
        scratch_(operands.is_typed() ? 2 * chunk_size_ : 0) {}

  // Packs at most once for each step.
  const Byte* load_input(Count step, Count offset, Count length) {
    if (operands_.typed_in == nullptr) return operands_.in + offset;
    if (step > loaded_step_) create_cursor(*operands_.typed_in, offset).pack(get_scratch(step), length);
    loaded_step_ = std::max(loaded_step_, step);
    return get_scratch(step);
  }

  // Calls compute(result), where `result` may be what load_input() has returned for this step.
  template <class Compute>
  void store_result(Count step, Count offset, Count length, const Compute& compute) const {
    if (operands_.typed_out == nullptr) return compute(operands_.out + offset);
    compute(get_scratch(step));
    unpack_from_slot(*operands_.typed_out, offset, get_scratch(step), length);
  }

 private:
  Byte* get_scratch(Count step) const { return scratch_.data() + step % 2 * chunk_size_; }

  const Operands& operands_;
  Count chunk_size_, loaded_step_ = -1;
  Array<Byte> scratch_;
};

}  // namespace weft
