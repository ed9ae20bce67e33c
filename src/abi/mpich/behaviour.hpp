// The behaviour of MPICH 4.0 and 5.0.
#pragma once

#include "abi/behaviour_record.hpp"

namespace weft::api::abi {

inline constexpr Behaviour behaviour = {
    .version_prefix = "MPICH Version: 5.0.2\nMPICH ABI provided by ",
    .has_default_universe_size = false,
    .connect_timeout_seconds = 180,
    .waitall_sets_error_field = true,
    .unset_handler_follows_default = true,
    .handler_can_change_code = true,
    .failure_nulls_outputs = true,
    .view_errors = {.partial_filetype = ErrorClass::arg,
                    .negative_displacement = ErrorClass::io,
                    .decreasing_displacement = ErrorClass::io,
                    .partial_buffer = ErrorClass::io},
    .dimension_rule = DimensionRule::largest_minimum,
    .null_base = NullBase::always,
    // Only a struct of several types is padded.
    .bounds = {.contiguous = {BoundsRule::hull, BoundsRule::zero},
               .vector = {BoundsRule::hull_with_empty_blocks, BoundsRule::zero},
               .indexed = {BoundsRule::hull, BoundsRule::zero},
               .indexed_block = {BoundsRule::hull_with_empty_blocks, BoundsRule::zero},
               .structure = {BoundsRule::padded_hull, BoundsRule::zero},
               .uniform_structure = {BoundsRule::hull, BoundsRule::zero}},
    .has_unnamed_pairs = false,  // mpi4py relies on this
};

}  // namespace weft::api::abi
