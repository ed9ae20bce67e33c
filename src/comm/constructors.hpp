// New communicators from old ones. Each process picks its own contexts, and one allgather makes them known.
#pragma once

#include <array>
#include <optional>

#include "comm/communicator.hpp"
#include "message/request.hpp"

namespace weft {

// Of an intercommunicator itself, of its get_local_comm(), and of its get_union_comm().
inline constexpr size_t intercomm_context_count = 3;
using InterContexts = std::array<Ref<Context>, intercomm_context_count>;
InterContexts create_inter_contexts(ProgressContext& progress);

// The size of the group that comes first in inter.get_union_comm().
int get_first_group_size(Communicator& inter);

// An unbound communicator has its groups and can receive, but cannot send until it has the other ranks'
// context ids.
Ref<Communicator> create_unbound_like(Communicator& original, ProgressContext& progress);

// An unbound intercommunicator between the first `first_size` ranks of a group and the rest.
Ref<Communicator> create_unbound_intercomm(const InterContexts& contexts, const Group& both_groups,
                                           int first_size);

// For an intercommunicator. `all_ids` holds the context ids of each rank of unbound.get_union_comm(), in rank
// order.
void bind_context_ids(Communicator& unbound, const ContextId* all_ids);

// These gather the ids first. `comm` has the processes of unbound.get_union_comm(), in the same order.
void exchange_context_ids(Communicator& unbound, CollectiveComm& comm);
Ref<Request> create_id_exchange(Communicator& unbound, CollectiveComm& comm);

// These are collective, and return null on a process that is not a member.

// On an intercommunicator, a color that only one group uses yields null.
Ref<Communicator> split(Communicator& parent, std::optional<int> color, int key);

// `group` is part of the parent's local group. On an intracommunicator, ranks may name disjoint groups.
Ref<Communicator> create(Communicator& parent, const Group& group);

Ref<Communicator> create_from_first_ranks(Communicator& parent, int size);

// The group that passes `high` comes last.
Ref<Communicator> merge(Communicator& inter, bool high);

}  // namespace weft
