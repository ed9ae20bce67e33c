// Splits communicators by what their processes have in common.
#pragma once

#include "comm/communicator.hpp"

namespace weft {

inline constexpr std::string_view resource_type_key = "mpi_hw_resource_type";

struct Locality {
  enum class Kind {
    nothing,  // this process gets no communicator
    process,
    node,
    job,
    hardware,
    largest_hardware  // the first level that divides the communicator
  };

  // From a value of mpi_hw_resource_type. An unknown value yields `nothing`.
  static Locality from_resource(std::string_view type);

  Kind kind = Kind::nothing;
  int level = 0;  // for `hardware`
};

// Collective. Null for a process whose kind is `nothing`, or that is not bound to one resource of the level.
// After a split by hardware, the result's hint mpi_hw_resource_type names the level.
Ref<Communicator> split_by(Communicator& parent, Locality locality, int key);

// For each level that this machine has, whether this process is confined to one resource of it.
Ref<Info> create_hardware_info();

}  // namespace weft
