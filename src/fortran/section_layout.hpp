// The memory layout of a Fortran array section.
#pragma once

#include "fortran/element_spacing.hpp"

namespace weft::fortran {

// An array as at least one loop over contiguous blocks. An array of assumed size has a `size` of 0.
struct SectionLayout {
  struct Loop {
    MPI_Count count, stride;
  };

  SectionLayout(const Descriptor& array, ElementSpacing spacing);

  bool is_contiguous() const { return size <= block_size; }

  // A committed type for the first `count` items of `type`, which tiles a block `items_per_block` times.
  MPI_Datatype create_datatype(MPI_Count count, MPI_Datatype type, MPI_Count items_per_block) const;

  char* base;
  MPI_Count element_size, block_size, size;  // in bytes
  int depth = 0;
  Loop loops[Descriptor::max_rank];  // innermost first
};

}  // namespace weft::fortran
