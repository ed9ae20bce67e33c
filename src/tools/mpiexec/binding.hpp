// Assigns the CPUs of this machine to ranks.
#pragma once

#include <span>
#include <string>
#include <vector>

#include "job/hardware.hpp"
#include "tools/mpiexec/layout.hpp"
#include "tools/mpiexec/placement.hpp"

namespace weft::mpiexec {

// Returns the launcher's own affinity mask.
const CpuSet& get_allowed_cpus();

// If hwloc's variables select another machine's topology, allows all of its CPUs. Only for a dry run.
void adopt_simulated_topology();

// Returns the number of objects of `level` that have allowed CPUs.
int count_objects(Level level);

// What happens to ranks whose CPUs no option selects.
enum class DefaultBinding { none, equal_blocks };

// Returns the CPUs of each of `ranks`, which are all those of `host`. An empty set means no binding, and so
// does an empty vector. Loads hwloc only if the result depends on the topology.
std::vector<CpuSet> compute_bindings(const Placement& placement, const Layout& layout, const Host& host,
                                     std::span<const int> ranks, DefaultBinding default_binding);

// Returns "is bound to CPUs 0-3,8" or "is not bound" for an element of the result of compute_bindings().
std::string describe_binding(const std::vector<CpuSet>& bindings, std::size_t index);

// Sets the policy of this process, which its children inherit.
void apply_memory_policy(const MemoryPolicy& policy);

}  // namespace weft::mpiexec
