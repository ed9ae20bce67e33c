// Tells the processes of different jobs how to reach each other.
#pragma once

#include "comm/constructors.hpp"
#include "comm/dynamic/intercomm_builder.hpp"

namespace weft {

// The identity and location of a process.
struct ProcessInfo {
  static ProcessInfo describe_self(const Job& job, const InterContexts& contexts);

  ProcessId process;
  std::array<ContextId, intercomm_context_count> contexts;
  std::uint64_t shm_domain;  // see get_effective_shm_domain
  std::int64_t imitated_node;
  std::int32_t host;  // in its job, which has a segment on each
  std::int32_t local_rank;
  std::int64_t local_rank_count;
};

// Equal for processes that can share memory. Under WEFT_TRANSPORT=fabric, no other process has this one's.
std::uint64_t get_effective_shm_domain();

// Collective. Afterwards every process can send to each one of the other group: through shared memory on the
// same node, and otherwise through the network, which is loaded only then. `rank` is this one's in its group.
void exchange_addresses(IntercommBuilder& builder, const BothGroups<ProcessInfo>& processes, int rank);

}  // namespace weft
