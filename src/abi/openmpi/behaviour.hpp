// The behaviour of Open MPI 4.1 and 5.0.
#pragma once

#include "abi/behaviour_record.hpp"

namespace weft::api::abi {

inline constexpr Behaviour behaviour = {
    .version_prefix = "Open MPI v5.0.11, ABI provided by ",
    .waitall_sets_error_field = true,
    .other_array_calls_set_error_field = true,
    .prefers_world_handler = true,
    .has_errhandler_class = false,
    .view_errors = {.partial_filetype = ErrorClass::arg, .negative_displacement = ErrorClass::io},
    .accepts_aliased_buffers = true,
    .intracomm_has_empty_remote_group = true,
    .dimension_rule = DimensionRule::greedy,
    .null_base = NullBase::if_noncontiguous,
    .empty_allocation_is_null = true,
    // The extent is padded after each block.
    .bounds = {.contiguous = {BoundsRule::incremental, BoundsRule::zero},
               .vector = {BoundsRule::incremental, BoundsRule::incremental},
               .indexed = {BoundsRule::incremental, BoundsRule::zero},
               .indexed_block = {BoundsRule::incremental, BoundsRule::incremental},
               .structure = {BoundsRule::incremental, BoundsRule::incremental},
               .uniform_structure = {BoundsRule::incremental, BoundsRule::incremental}},
    .duplicate_name_prefix = "Dup ",
};

}  // namespace weft::api::abi
