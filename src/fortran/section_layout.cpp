#include "fortran/section_layout.hpp"

namespace weft::fortran {
namespace {

// The first `count` items of the innermost `depth` loops: whole iterations of the outermost, then the
// remainder.
MPI_Datatype create_prefix_type(const SectionLayout& layout, int depth, MPI_Count count, MPI_Datatype type,
                                MPI_Count items_per_block) {
  MPI_Datatype result = MPI_DATATYPE_NULL;
  if (depth == 0) {
    PMPI_Type_contiguous_c(count, type, &result);
    return result;
  }
  MPI_Count items_per_iteration = items_per_block;
  for (int i = 0; i < depth - 1; ++i) items_per_iteration *= layout.loops[i].count;
  const MPI_Count stride = layout.loops[depth - 1].stride, iteration_count = count / items_per_iteration,
                  remainder = count % items_per_iteration;

  MPI_Datatype iteration_type =
      create_prefix_type(layout, depth - 1, items_per_iteration, type, items_per_block);
  PMPI_Type_create_hvector_c(iteration_count, 1, stride, iteration_type, &result);
  PMPI_Type_free(&iteration_type);
  if (remainder == 0) return result;

  MPI_Datatype parts[] = {result, create_prefix_type(layout, depth - 1, remainder, type, items_per_block)};
  const MPI_Count lengths[] = {1, 1}, displacements[] = {0, iteration_count * stride};
  PMPI_Type_create_struct_c(2, lengths, displacements, parts, &result);
  for (MPI_Datatype& part : parts) PMPI_Type_free(&part);
  return result;
}

}  // namespace

SectionLayout::SectionLayout(const Descriptor& array, ElementSpacing spacing)
    : base(static_cast<char*>(array.base)),
      element_size(spacing.size),
      block_size(element_size),
      size(element_size) {
  for (int i = 0; i < array.rank; ++i) {
    const Loop loop{array.dimensions[i].get_extent(), array.dimensions[i].get_stride() * spacing.distance};
    if (loop.count <= 0) {
      size = block_size = depth = 0;
      break;
    }
    size *= loop.count;
    if (depth == 0 && loop.stride == block_size) {
      block_size *= loop.count;
    } else if (loop.count > 1) {
      loops[depth++] = loop;
    }
  }
  if (depth == 0) loops[depth++] = {1, block_size};
}

MPI_Datatype SectionLayout::create_datatype(MPI_Count count, MPI_Datatype type,
                                            MPI_Count items_per_block) const {
  MPI_Datatype result = create_prefix_type(*this, depth, count, type, items_per_block);
  PMPI_Type_commit(&result);
  return result;
}

}  // namespace weft::fortran
