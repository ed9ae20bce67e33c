#include "datatype/fields.hpp"

#include <iterator>

namespace weft {
namespace {

using enum Field::Role;

void visit_order(Order& value, FieldVisitor& visitor) {
  auto code = static_cast<Count>(value);
  visitor.visit_number({"order", order}, code);
  value = static_cast<Order>(code);
}

void visit(Description::Subarray& array, FieldVisitor& visitor) {
  visitor.visit_number({"ndims", integer}, array.dimension_count);
  visitor.visit_list({"sizes", count}, array.sizes, array.dimension_count);
  visitor.visit_list({"subsizes", count}, array.subsizes, array.dimension_count);
  visitor.visit_list({"starts", count}, array.starts, array.dimension_count);
  visit_order(array.order, visitor);
}

void visit(Description::Darray& array, FieldVisitor& visitor) {
  visitor.visit_number({"size", integer}, array.process_count);
  visitor.visit_number({"rank", integer}, array.rank);
  visitor.visit_number({"ndims", integer}, array.dimension_count);
  visitor.visit_list({"gsizes", count}, array.sizes, array.dimension_count);
  visitor.visit_list({"distribs", distribution}, array.distributions, array.dimension_count);
  visitor.visit_list({"dargs", darg}, array.block_sizes, array.dimension_count);
  visitor.visit_list({"psizes", integer}, array.process_grid, array.dimension_count);
  visit_order(array.order, visitor);
}

}  // namespace

void visit_fields(Description& d, FieldVisitor& visitor) {
  const auto get_displacement_role = [&](Combiner combiner) {
    return d.combiner == combiner ? count : address;
  };
  const auto visit_blocks = [&](auto& blocks) {
    visitor.visit_number({"count", count}, blocks.count);
    visitor.visit_list({"blocklengths", count}, blocks.lengths, blocks.count);
    visitor.visit_list({"displacements", get_displacement_role(Combiner::indexed)}, blocks.displacements,
                       blocks.count);
  };
  switch (d.combiner) {
    case Combiner::named:
    case Combiner::dup:
    case Combiner::value_index: return;
    case Combiner::contiguous: return visitor.visit_number({"count", count}, d.contiguous.count);
    case Combiner::vector:
    case Combiner::hvector:
      visitor.visit_number({"count", count}, d.vector.count);
      visitor.visit_number({"blocklength", count}, d.vector.length);
      return visitor.visit_number({"stride", get_displacement_role(Combiner::vector)}, d.vector.stride);
    case Combiner::indexed:
    case Combiner::hindexed: return visit_blocks(d.indexed);
    case Combiner::structure: return visit_blocks(d.structure);
    case Combiner::indexed_block:
    case Combiner::hindexed_block:
      visitor.visit_number({"count", count}, d.indexed_block.count);
      visitor.visit_number({"blocklength", count}, d.indexed_block.length);
      return visitor.visit_list({"displacements", get_displacement_role(Combiner::indexed_block)},
                                d.indexed_block.displacements, d.indexed_block.count);
    case Combiner::subarray: return visit(d.subarray, visitor);
    case Combiner::darray: return visit(d.darray, visitor);
    case Combiner::resized:
      visitor.visit_number({"lb", address}, d.resized.lb);
      return visitor.visit_number({"extent", address}, d.resized.extent);
    case Combiner::f90_real:
    case Combiner::f90_complex:
      visitor.visit_number({"p", fortran_limit}, d.fortran.precision);
      [[fallthrough]];
    case Combiner::f90_integer: return visitor.visit_number({"r", fortran_limit}, d.fortran.range);
  }
}

const char* get_combiner_name(Combiner combiner) {
  static constexpr const char* names[] = {
      "named",    "dup",           "contiguous",     "vector",      "hvector",    "indexed",
      "hindexed", "indexed_block", "hindexed_block", "struct",      "subarray",   "darray",
      "resized",  "f90_integer",   "f90_real",       "f90_complex", "value_index"};
  static_assert(std::size(names) == static_cast<size_t>(Combiner::value_index) + 1);
  return names[static_cast<int>(combiner)];
}

}  // namespace weft
