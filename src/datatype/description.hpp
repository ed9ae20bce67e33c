// The arguments of a type constructor: a tagged union with a member for each combiner.
#pragma once

#include <cstdint>

#include "datatype/predefined_type.hpp"

namespace weft {

class Datatype;

// The values of these enumerations are stored in serialized types: only append.
enum class Combiner : std::uint8_t {
  named,
  dup,
  contiguous,
  vector,
  hvector,
  indexed,
  hindexed,
  indexed_block,
  hindexed_block,
  structure,
  subarray,
  darray,
  resized,
  f90_integer,
  f90_real,
  f90_complex,
  value_index,
};
enum class Order : std::uint8_t { c, fortran };
enum class Distribution : std::uint8_t { none, block, cyclic };

// How a constructor computes lb and ub; implementations differ in this. The hull of some blocks runs from the
// least of their lower bounds to the greatest of their upper bounds. Padding rounds the extent up to the
// strictest alignment. Serialized types store these values, so a rule must never change.
enum class BoundsRule : std::uint8_t {
  standard,                // from the type map: markers take precedence, and otherwise the extent is padded
  zero,                    // both are 0, for a type without data; a struct's own markers take precedence
  hull,                    // of the blocks of positive length; a struct's own markers take precedence
  hull_with_empty_blocks,  // a common block length of 0 counts, as a block of extent 0
  padded_hull,             // like hull, but padded before the markers are applied
  incremental,             // markers take precedence, and otherwise the extent is padded after each block
};

inline constexpr Count default_block_size = -1;  // MPI_DISTRIBUTE_DFLT_DARG
inline constexpr Count unspecified = -1;         // MPI_UNDEFINED as a Fortran precision or range

// A Description borrows its arrays and child types. The Datatype that is created from it owns them.
struct Description {
  struct Contiguous {
    Count count;
  };
  struct Vector {
    Count count, length, stride;
  };
  struct Indexed {
    Count count;
    const Count* lengths;
    const Count* displacements;
  };
  struct IndexedBlock {
    Count count, length;
    const Count* displacements;
  };
  struct Structure {
    Count count;
    const Count* lengths;
    const Count* displacements;
    const Datatype* const* types;
  };
  struct Subarray {
    Count dimension_count;
    const Count* sizes;
    const Count* subsizes;
    const Count* starts;
    Order order;
  };
  struct Darray {
    Count process_count, rank, dimension_count;
    const Count* sizes;
    const Count* distributions;  // each is a Distribution
    const Count* block_sizes;
    const Count* process_grid;
    Order order;
  };
  struct Resized {
    Count lb, extent;
  };
  struct Fortran {
    Count precision, range;
  };
  struct ValueIndex {
    const Datatype* value;
    const Datatype* index;
  };

  Combiner combiner;
  BoundsRule bounds_rule = BoundsRule::standard;
  bool large_count = false;           // built by a large-count call, which changes the form of its contents
  const Datatype* oldtype = nullptr;  // for the combiners that take one child type
  union {
    PredefinedType named;
    Contiguous contiguous;
    Vector vector;               // and hvector
    Indexed indexed;             // and hindexed
    IndexedBlock indexed_block;  // and hindexed_block
    Structure structure;
    Subarray subarray;
    Darray darray;
    Resized resized;
    Fortran fortran;  // the three f90 combiners
    ValueIndex value_index;
  };
};

// Whether `combiner` is one of `combiners`, in a single test.
template <Combiner... combiners>
constexpr bool is_one_of(Combiner combiner) {
  return (((1U << static_cast<int>(combiners)) | ...) >> static_cast<int>(combiner) & 1U) != 0;
}

// Calls visit(array, length) with a reference to each of the description's pointers to numbers.
template <class AnyDescription, class Visit>
void for_each_array(AnyDescription& d, Visit visit) {
  const auto each = [&](Count length, auto&... arrays) { (visit(arrays, length), ...); };
  switch (d.combiner) {
    case Combiner::indexed:
    case Combiner::hindexed: return each(d.indexed.count, d.indexed.lengths, d.indexed.displacements);
    case Combiner::indexed_block:
    case Combiner::hindexed_block: return each(d.indexed_block.count, d.indexed_block.displacements);
    case Combiner::structure: return each(d.structure.count, d.structure.lengths, d.structure.displacements);
    case Combiner::subarray:
      return each(d.subarray.dimension_count, d.subarray.sizes, d.subarray.subsizes, d.subarray.starts);
    case Combiner::darray:
      return each(d.darray.dimension_count, d.darray.sizes, d.darray.distributions, d.darray.block_sizes,
                  d.darray.process_grid);
    default: return;
  }
}

// Calls visit(type) for each child type, in the order of MPI_Type_get_contents.
template <class Visit>
[[gnu::always_inline]] inline void for_each_child(const Description& d, Visit visit) {
  if (d.combiner == Combiner::structure) {
    for (Count i = 0; i < d.structure.count; ++i) visit(*d.structure.types[i]);
  } else if (d.combiner == Combiner::value_index) {
    visit(*d.value_index.value);
    visit(*d.value_index.index);
  } else if (d.oldtype != nullptr) {
    visit(*d.oldtype);
  }
}

}  // namespace weft
