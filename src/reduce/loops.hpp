// Kernel lookup. Each function returns null for an unsupported combination.
#pragma once

#include "reduce/kernel.hpp"

namespace weft {

// For the numbers that fit a vector's lane.
ReduceKernel::Loop find_vector_loop(Operator operator_kind, NumberFormat number, bool complex);

// For the others.
ReduceKernel::Loop find_scalar_loop(Operator operator_kind, NumberFormat number, bool complex);

ReduceKernel::Loop find_location_loop(Operator operator_kind, NumberFormat value, NumberFormat index);

}  // namespace weft
