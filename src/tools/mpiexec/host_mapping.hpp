// The algorithms that distribute and number ranks over a list of hosts.
#pragma once

#include <vector>

#include "tools/mpiexec/hosts.hpp"
#include "tools/mpiexec/placement.hpp"

namespace weft::mpiexec {

// Returns the index in `hosts` for each rank. Ranks beyond the slots wrap around, up to each `max_slots`.
// When hosts are filled in order, those without slots get equal shares of the ranks.
std::vector<int> map_ranks_to_hosts(const Hosts& hosts, int rank_count, const Placement& placement);

// True if the placement visits a host more than once, or counts the ranks of each.
bool needs_distinct_hosts(const Placement& placement);

}  // namespace weft::mpiexec
