// How the leaders of two groups communicate while the groups have no communicator in common.
#pragma once

#include <string>

#include "base/unique_fd.hpp"
#include "message/channel.hpp"

namespace weft {

class LeaderChannel : public Object {
 public:
  // Both leaders call this, and each receives the other's data.
  virtual std::string exchange(std::string_view data) = 0;
};

// By messages to a rank of the channel, which may be a temporary.
Ref<LeaderChannel> open_leader_channel(const Channel& channel, int rank, int tag, Subcontext subcontext);

// Over a connected stream socket, from which it reads only what the other leader's channel wrote.
Ref<LeaderChannel> open_leader_channel(ProgressContext& progress, UniqueFd socket);

// Reaches processes in the direct context. `rank` is this process's, if it is in the group.
Channel create_direct_channel(ProgressContext& progress, Ref<const Group> group, int rank = 0);

// A tag for that context.
int hash_to_tag(std::string_view name);

// Makes progress until the descriptor has one of the poll events, or an error.
void wait_for_descriptor(ProgressContext& progress, int descriptor, short events, const char* description);
bool is_descriptor_ready(int descriptor, short events);

}  // namespace weft
