// The choices that the standard leaves open, or that an implementation makes against it, where a program can
// observe them. Each ABI's behaviour.hpp has one record. The defaults follow the standard.
#pragma once

#include <optional>
#include <string_view>

#include "base/error.hpp"
#include "comm/topology/dimensions.hpp"
#include "datatype/bounds_policy.hpp"
#include "io/view_errors.hpp"

namespace weft::api::abi {

// Which windows that MPI allocates give a null base to a rank of size 0.
enum class NullBase : std::uint8_t { never, if_noncontiguous, always };

struct Behaviour {
  // What MPI_Get_library_version returns before Weft's own name.
  std::string_view version_prefix = {};

  // Whether MPI_UNIVERSE_SIZE is the host's processor count, or else unset, if the launcher gives none.
  bool has_default_universe_size = true;
  // For MPI_Comm_connect without the info key `timeout`.
  std::optional<int> connect_timeout_seconds = std::nullopt;

  // Whether MPI_ERROR is set in an array of statuses even if no request fails.
  bool waitall_sets_error_field = false;
  bool other_array_calls_set_error_field = false;

  // Whether an error without an object tries the handler of MPI_COMM_WORLD before that of MPI_COMM_SELF.
  bool prefers_world_handler = false;
  // Whether a communicator or window that never had a handler is treated like no object.
  bool unset_handler_follows_default = false;
  // Whether a call returns the code that a user's handler leaves in its argument.
  bool handler_can_change_code = false;
  // Whether a failed call sets the handles that it would have returned to null. Requests are exempt.
  bool failure_nulls_outputs = false;
  // Whether the ABI's programs know MPI_ERR_ERRHANDLER. If not, they get MPI_ERR_ARG.
  bool has_errhandler_class = true;
  io::ViewErrorClasses view_errors = {};

  // Whether collectives treat a send buffer that is also the receive buffer as MPI_IN_PLACE.
  bool accepts_aliased_buffers = false;
  // Whether MPI_Comm_remote_size of an intracommunicator is 0, or else its size.
  bool intracomm_has_empty_remote_group = false;
  DimensionRule dimension_rule = DimensionRule::smallest_maximum;

  NullBase null_base = NullBase::never;
  bool empty_allocation_is_null = false;  // in MPI_Alloc_mem

  BoundsPolicy bounds = {};
  // Whether MPI_Type_get_value_index creates a pair that has no name, or else returns MPI_DATATYPE_NULL.
  bool has_unnamed_pairs = true;
  // If not empty, MPI_Type_dup names the new type with this and the name of the old one.
  std::string_view duplicate_name_prefix = {};
};

}  // namespace weft::api::abi
