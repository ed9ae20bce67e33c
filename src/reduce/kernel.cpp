#include "reduce/kernel.hpp"

#include "base/copy.hpp"
#include "reduce/loops.hpp"

namespace weft {
namespace {

using enum Operator;

// Programs expect characters to count as small integers, and every integer to have a truth value.
bool is_integer(const PredefinedTypeInfo& type) {
  return type.family == TypeFamily::c_integer || type.family == TypeFamily::fortran_integer ||
         type.family == TypeFamily::multi_language || (type.family == TypeFamily::text && type.size == 1);
}

bool is_ordered(const PredefinedTypeInfo& type) {
  return is_integer(type) || type.family == TypeFamily::floating;
}

bool is_defined_on(const PredefinedTypeInfo& type, Operator operator_kind) {
  switch (operator_kind) {
    case sum:
    case prod: return is_ordered(type) || type.family == TypeFamily::complex;
    case max:
    case min: return is_ordered(type);
    case land:
    case lor:
    case lxor: return is_integer(type) || type.family == TypeFamily::logical;
    case band:
    case bor:
    case bxor: return is_integer(type) || type.family == TypeFamily::byte;
    default: return false;
  }
}

template <bool selects_right>
void copy_operand(const ReduceKernel&, Byte* result, const Byte* left, const Byte* right, Count size) {
  const Byte* chosen = selects_right ? right : left;
  if (result != chosen) copy_bytes(result, chosen, size);
}

ReduceKernel::Loop find_copy_loop(Operator operator_kind) {
  return operator_kind == replace ? copy_operand<true>
         : operator_kind == no_op ? copy_operand<false>
                                  : nullptr;
}

}  // namespace

const char* get_operator_name(Operator operator_kind) {
  static constexpr const char* names[] = {"MPI_SUM",     "MPI_PROD",  "MPI_MAX",         "MPI_MIN",
                                          "MPI_LAND",    "MPI_LOR",   "MPI_LXOR",        "MPI_BAND",
                                          "MPI_BOR",     "MPI_BXOR",  "MPI_MAXLOC",      "MPI_MINLOC",
                                          "MPI_REPLACE", "MPI_NO_OP", "a user operation"};
  return names[static_cast<int>(operator_kind)];
}

ReduceKernel find_reduce_kernel(Operator operator_kind, PredefinedType basic_type) {
  const PredefinedTypeInfo& type = get_type_info(basic_type);
  if (type.family == TypeFamily::pair) return find_reduce_kernel(operator_kind, type.value, type.index);
  ReduceKernel kernel{find_copy_loop(operator_kind), static_cast<std::int32_t>(type.size)};
  if (!is_defined_on(type, operator_kind)) return kernel;
  const bool complex = type.family == TypeFamily::complex;
  kernel.loop = find_vector_loop(operator_kind, type.number_format, complex);
  if (!kernel) kernel.loop = find_scalar_loop(operator_kind, type.number_format, complex);
  return kernel;
}

ReduceKernel find_reduce_kernel(Operator operator_kind, PredefinedType value, PredefinedType index) {
  const PredefinedTypeInfo &first = get_type_info(value), &second = get_type_info(index);
  ReduceKernel kernel{find_copy_loop(operator_kind), static_cast<std::int32_t>(first.size + second.size),
                      second.number_format};
  if ((operator_kind == maxloc || operator_kind == minloc) && is_ordered(first) && is_ordered(second))
    kernel.loop = find_location_loop(operator_kind, first.number_format, second.number_format);
  return kernel;
}

}  // namespace weft
