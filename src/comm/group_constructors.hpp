// Constructors that are collective over a group alone, or over two that have no communicator in common.
#pragma once

#include "comm/communicator.hpp"

namespace weft {

// These two return null on a process that is not in the group, without waiting. The tag distinguishes the
// calls that threads make at the same time.
Ref<Communicator> create_from_group(Communicator& parent, const Group& group, int tag);
Ref<Communicator> create_from_group(ProgressContext& progress, const Group& group, std::string_view tag);

// An intercommunicator. The leaders are ranks of their own groups, and only the leader needs `remote`.
Ref<Communicator> create_from_groups(ProgressContext& progress, const Group& local, int local_leader,
                                     const Group* remote, int remote_leader, std::string_view tag);

}  // namespace weft
