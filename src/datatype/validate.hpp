#pragma once

#include "datatype/description.hpp"

namespace weft {

// Throws unless the arguments are ones that the standard allows. Messages use the standard's names for them.
void validate(const Description& description);

// Whether MPI_MINLOC and MPI_MAXLOC can work on pairs of these: a named real or integer, and a named integer.
bool is_valid_pair(const Datatype& value, const Datatype& index);

// The pair of these two that has a name, or null. Pairs of complex numbers hold no index, and do not count.
const Datatype* find_named_pair(const Datatype& value, const Datatype& index);

}  // namespace weft
