// An operation on a type, applied to packed data.
#pragma once

#include "datatype/buffer.hpp"
#include "reduce/operation.hpp"

namespace weft {

// Borrows the operation, the type and its handle.
class Reduction {
 public:
  Reduction(Operator operator_kind, PredefinedType basic_type)
      : Reduction(Operation::get_predefined(operator_kind), Datatype::get_predefined(basic_type), nullptr) {}

  // Throws if the operation is not defined on the type. Only a user's operation needs the type's handle.
  Reduction(const Operation& operation, const Datatype& type, const Object* handle)
      : kernel_(operation.is_user() ? ReduceKernel{} : operation.get_kernel(type)),
        operation_(&operation),
        type_(&type),
        handle_(handle) {}

  const Operation& get_operation() const { return *operation_; }
  const Datatype& get_type() const { return *type_; }
  const Object* get_type_handle() const { return handle_; }

  // The data may be split at multiples of this many bytes.
  Count get_unit_size() const { return kernel_ ? kernel_.element_size : type_->size(); }

  // result = left OP right. `result` is one of the operands, or overlaps neither.
  void operator()(Byte* result, const Byte* left, const Byte* right, Count size) const {
    kernel_ ? kernel_(result, left, right, size) : invoke_user_function(result, left, right, size);
  }

  // inout = in OP inout, on buffers of the type.
  void apply(const Buffer& in, const Buffer& inout) const;

 private:
  void invoke_user_function(Byte* result, const Byte* left, const Byte* right, Count size) const;

  ReduceKernel kernel_;
  const Operation* operation_;
  const Datatype* type_;
  const Object* handle_;
};

}  // namespace weft
