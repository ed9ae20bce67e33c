// The object behind an MPI_Op.
#pragma once

#include "datatype/datatype.hpp"
#include "reduce/kernel.hpp"

namespace weft {

class Operation : public Object {
 public:
  // These live as long as the process.
  static const Operation& get_predefined(Operator operator_kind);

  // Finds all their kernels, after which they are immutable.
  static void prepare_for_threads();

  Operator get_operator() const { return operator_; }
  bool is_user() const { return operator_ == Operator::user; }
  bool is_commutative() const { return is_commutative_; }

  // The kernel of a predefined operation. A derived type must consist of one predefined type. Both throw
  // MPI_ERR_OP if the operation is not defined on it.
  ReduceKernel get_kernel(PredefinedType basic_type) const {
    const ReduceKernel& cached = kernels_[static_cast<int>(basic_type)];
    return cached ? cached : find_kernel(basic_type);
  }
  ReduceKernel get_kernel(const Datatype& type) const {
    const ReduceKernel& cached = kernels_[static_cast<int>(type.get_layout().basic_type)];
    return cached && !type.get_layout().has_mixed_types ? cached : find_kernel(type);
  }

  // Runs a user's function, without the lock: inout[i] = in[i] OP inout[i] on `count` elements of `type` in
  // their own layout. `handle` is the API's object for that type.
  virtual void invoke(const Byte* /*in*/, Byte* /*inout*/, Count /*count*/, const Datatype& /*type*/,
                      const Object& /*handle*/) const {}

 protected:
  explicit Operation(bool commutative) : operator_(Operator::user), is_commutative_(commutative) {}

 private:
  explicit Operation(Operator operator_kind);
  ReduceKernel find_kernel(PredefinedType basic_type) const;
  ReduceKernel find_kernel(const Datatype& type) const;

  Operator operator_;
  bool is_commutative_;
  mutable ReduceKernel kernels_[predefined_type_count];  // filled on first use
};

}  // namespace weft
