// The operations by which the survivors of a failure recover a communicator.
#pragma once

#include <functional>

#include "comm/communicator.hpp"
#include "message/request.hpp"

namespace weft {

// The failed processes of both groups. Later calls only add to the end.
Ref<Group> get_failed_group(Communicator& comm);
// Acknowledges the first `count` of those, or all if there are fewer. Returns how many have been by now.
int acknowledge_failures(Communicator& comm, int count);

// These are collective over the survivors, and return a request that has been started.

// Sets `flag` to the bitwise and of the ranks' flags, or those of the remote group. The request fails, on all
// ranks or on none, if one has not acknowledged a failure that another knows of.
Ref<Request> start_agree(Communicator& comm, int& flag);
// Calls `on_result` with a communicator of the survivors, which is null if a group has none.
Ref<Request> start_shrink(Communicator& comm, std::function<void(Ref<Communicator>)> on_result);

}  // namespace weft
