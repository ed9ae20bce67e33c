// The Slurm allocation that mpiexec runs in, as Slurm's environment variables describe it.
#pragma once

#include <vector>

#include "tools/mpiexec/hosts.hpp"

namespace weft::mpiexec {

// True in a batch script or the shell of salloc, but not in a task that srun has started.
bool is_in_slurm_allocation();

// Returns the count of each node from a variable of the form "72(x2),36". Empty if it is not set.
std::vector<int> read_slurm_counts(const char* variable);

// Returns the nodes of the allocation, with their tasks as slots.
Hosts read_slurm_hosts();

// Returns the allocation's --cpus-per-task, which srun 22.05 and 23.02 do not inherit, or 0 if there is none.
// It is reduced until `rank_count` ranks fit, with `ranks_per_node` on one node. Either count may be 0.
int get_slurm_cpus_per_task(int rank_count, int ranks_per_node);

}  // namespace weft::mpiexec
