// Predefined operations on data in device memory.
#pragma once

#include <optional>

#include "device/accelerator.hpp"
#include "device/reduce_kernel.hpp"
#include "reduce/reduction.hpp"

namespace weft::device {

class DeviceReduction {
 public:
  // Empty for a user's operation, and for numbers that the kernel lacks, such as long double. `type` is that
  // of an operand: a collective retains only that.
  static std::optional<DeviceReduction> find(const Reduction& reduction, const Datatype& type);

  // Of the operands and the result.
  Count get_alignment() const {
    return format_.shape == ElementFormat::Shape::pair ? 1 : format_.number_size;
  }

  // Like Reduction::operator(), on memory that kernels of `context` can access.
  void run(DeviceContext& context, Byte* result, const Byte* left, const Byte* right, Count size) const;

 private:
  DeviceReduction(Operator operator_kind, ElementFormat format, Count element_size)
      : operator_(operator_kind), format_(format), element_size_(element_size) {}

  Operator operator_;
  ElementFormat format_;
  Count element_size_;
};

// result = left OP right, for buffers of one size, and of any layouts and kinds of memory. `result` is one of
// the operands, or overlaps neither. A kernel runs if at least two of the three are in device memory.
[[gnu::cold]] void combine(const Reduction& reduction, const Buffer& result, const Buffer& left,
                           const Buffer& right);

}  // namespace weft::device
