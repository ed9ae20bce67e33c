// The allocations of the batch systems that list their hosts for the launcher. For Slurm, whose own launcher
// knows the allocation, see slurm_allocation.hpp.
#pragma once

#include <string_view>

#include "tools/mpiexec/hosts.hpp"

namespace weft::mpiexec {

// Returns each allocated host once, with its slots, or no hosts outside an allocation. `batch_system` is
// "pbs", "lsf", "sge", "ll" or "cobalt", or empty for the first one that the environment shows.
Hosts read_allocation(std::string_view batch_system);

}  // namespace weft::mpiexec
