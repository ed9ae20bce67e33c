#include "comm/group_constructors.hpp"

#include "collective/flat/algorithms.hpp"
#include "comm/dynamic/intercomm_builder.hpp"
#include "comm/groups.hpp"

namespace weft {
namespace {

// The members have no communicator yet, so they allgather their context ids with Bruck's algorithm, by tagged
// messages through a channel that contains them all.
Ref<Communicator> create_through_channel(const Channel& channel, const Group& group, int tag) {
  const int rank = group.find_own_rank();
  const int size = group.size();
  if (rank == no_rank) return nullptr;
  const Ref<const Group> members = &group;  // another thread may free its handle while this one waits
  const Ref<Context> context = make<Context>(channel.get_progress());
  std::vector<ContextId> ids(size, context->get_id());
  std::vector<int> ranks(size);
  for (int member = 0; member < size; ++member)
    ranks[member] = channel.get_group().find_rank(group.get_peer_index(member));
  const CompressedArray channel_ranks(std::move(ranks));
  Collective::run_blocking(channel, {rank, size, &channel_ranks}, tag, Subcontext::setup, [&](Collective& c) {
    const Buffer data = Buffer::of(ids);
    return bruck_allgather_packed(c, data.get_address(), Partition(data.size(), size));
  });
  return make<Communicator>(Channel(context, members, ContextIds(ids), rank));
}

}  // namespace

Ref<Communicator> create_from_group(Communicator& parent, const Group& group, int tag) {
  require_subgroup(group, parent.get_group());
  return create_through_channel(parent, group, tag);
}

Ref<Communicator> create_from_group(ProgressContext& progress, const Group& group, std::string_view tag) {
  return create_through_channel(create_direct_channel(progress, &group), group, hash_to_tag(tag));
}

Ref<Communicator> create_from_groups(ProgressContext& progress, const Group& local, int local_leader,
                                     const Group* remote, int remote_leader, std::string_view tag) {
  if (local.size() == 0 || (remote != nullptr && remote->size() == 0)) return nullptr;
  if (local.find_own_rank() == no_rank) fail(ErrorClass::group, "this process is not in local_group");
  require_rank(local_leader, local.size(), "local_leader");
  const Ref<const Group> keep_alive = remote;
  const auto open = [&] {
    if (remote == nullptr) fail(ErrorClass::group, "remote_group is the null group");
    require_rank(remote_leader, remote->size(), "remote_leader");
    return open_leader_channel(create_direct_channel(progress, remote), remote_leader, hash_to_tag(tag),
                               Subcontext::collective);
  };
  return IntercommBuilder(*create_from_group(progress, local, tag), local_leader, open).build();
}

}  // namespace weft
