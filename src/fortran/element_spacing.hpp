// Interprets the `span` of a descriptor.
//
// A span above the declared element size has one of three causes, which the descriptor does not distinguish:
// a pointer to a component of an array, a polymorphic array, or an uninitialized value.
#pragma once

#include <optional>

#include "fortran/descriptor.hpp"
#include "mpi.h"

namespace weft::fortran {

struct ElementSpacing {
  std::ptrdiff_t size, distance;  // in bytes
};

// Returns nothing if the cause cannot be determined. The call accesses at least `count` items of `type`.
std::optional<ElementSpacing> find_element_spacing(const Descriptor& array, MPI_Count count,
                                                   MPI_Datatype type);

}  // namespace weft::fortran
