// Accumulates and atomics on memory that this process maps. Every access method ends here.
#pragma once

#include "datatype/cursor.hpp"
#include "reduce/operation.hpp"
#include "rma/accumulate_lock.hpp"

namespace weft::rma {

inline constexpr Count max_element_size = 32;

// A predefined operation on one predefined type.
struct AccumulateOp {
  AccumulateOp() = default;

  // Throws if `operation` is not defined on `type`.
  AccumulateOp(const Operation& operation, const Datatype& type)
      : kernel(operation.get_kernel(type)),
        op(operation.get_operator()),
        element_type(type.get_layout().basic_type) {}

  // Whether `type` is one element of a predefined type. A derived pair is not.
  bool is_single_element(const Datatype& type) const {
    return type.size() == kernel.element_size && type.size() > 0 && !type.get_layout().has_mixed_types;
  }

  ReduceKernel kernel;
  Operator op = Operator::no_op;
  PredefinedType element_type = PredefinedType::byte;
};

// For the target arguments of a call. With a `count` of 0, any predefined operation is accepted.
[[gnu::always_inline]] inline AccumulateOp select_accumulate_op(const Operation& operation, Count count,
                                                                const Datatype& type) {
  if (operation.is_user())
    fail(ErrorClass::op, "op is user-defined, but only predefined operations may be used");
  return count > 0 ? AccumulateOp(operation, type) : AccumulateOp();
}

// In the functions below, operands and results are packed. A result is the target's previous value, and may
// be null. Operands are not read for no_op.

// For one contiguous element. `result` may be the same memory as an operand.
void accumulate_element(const AccumulateLock& lock, const AccumulateOp& op, Byte* target, const Byte* operand,
                        Byte* result);
void compare_and_swap(const AccumulateLock& lock, Count size, Byte* target, const Byte* operand,
                      const Byte* expected, Byte* result);

// For the next `size` bytes of `target`, which are whole elements.
void accumulate(const AccumulateLock& lock, const AccumulateOp& op, Cursor& target, const Byte* operands,
                Byte* result, Count size);

// For the first `size` bytes of three buffers of any layout.
void accumulate(const AccumulateLock& lock, const AccumulateOp& op, const Buffer& target,
                const Buffer& operands, const Buffer* result, Count size);

// Whether the first `size` bytes of `target` are all of it, are in device memory, and repay a kernel.
inline bool should_accumulate_on_device(const AccumulateOp& op, const Buffer& target, Count size) {
  return target.get_memory_kind() == MemoryKind::device && size == target.size() &&
         size > op.kernel.element_size;
}

// It needs no lock, since only the owner of device memory accumulates into it.
void accumulate_on_device(const AccumulateOp& op, const Buffer& target, const Buffer& operands,
                          const Buffer* result);

}  // namespace weft::rma
