#include "comm/constructors.hpp"

#include <algorithm>

#include "collective/allgather_table.hpp"
#include "collective/blocking.hpp"
#include "comm/fault/fault_state.hpp"
#include "comm/groups.hpp"

namespace weft {
namespace {

Channel create_unbound_channel(Ref<Context> context, Ref<const Group> group, int rank) {
  return {std::move(context), std::move(group), {}, rank};
}

Ref<Communicator> create_unbound_inter(const InterContexts& contexts, Ref<const Group> local,
                                       Ref<const Group> remote, Ref<const Group> both_groups) {
  const int rank = local->find_own_rank(), rank_in_both = both_groups->find_own_rank();
  return make<Communicator>(
      create_unbound_channel(contexts[0], std::move(remote), rank),
      make<Communicator>(create_unbound_channel(contexts[1], std::move(local), rank)),
      make<Communicator>(create_unbound_channel(contexts[2], std::move(both_groups), rank_in_both)));
}

// The channels that have a context, in the order of InterContexts.
std::array<Channel*, intercomm_context_count> get_channels(Communicator& unbound) {
  return {&unbound, &unbound.get_local_comm(), &unbound.get_union_comm()};
}

Schedule allgather_intercomm_ids(Collective& c, Communicator& unbound) {
  constexpr size_t width = intercomm_context_count;
  const Array<ContextId> ids(Count{width} * c.size());
  for (size_t part = 0; part < width; ++part)
    ids.data()[c.get_rank() * width + part] = get_channels(unbound)[part]->get_context().get_id();
  co_await allgather(c, Buffer::bytes(ids.data(), ids.size() * Count{sizeof(ContextId)}));
  c.require_valid_data();
  bind_context_ids(unbound, ids.data());
}

void bind_intracomm(Communicator& unbound, ContextIds ids) {
  unbound.bind(std::move(ids));
  FaultState::on_communicator_change(unbound);
}

Schedule allgather_context_ids(Collective& c, Communicator& unbound) {
  if (unbound.is_inter()) return allgather_intercomm_ids(c, unbound);
  return allgather_table(c, unbound.get_context().get_id(),
                         [&unbound](ContextIds ids) { bind_intracomm(unbound, std::move(ids)); });
}

// allgather_value() in pooled memory.
template <class Trivial>
Array<Trivial> allgather_array(CollectiveComm& comm, const Trivial& value) {
  Array<Trivial> all(comm.size());
  all[comm.get_rank()] = value;
  allgather(comm, Buffer::bytes(all.data(), all.size() * Count{sizeof(Trivial)}));
  return all;
}

// The ranks of `comm` below `first_size` stay ahead of the others, whatever their keys.
Ref<Communicator> split_intracomm(Communicator& comm, std::optional<int> color, int key, int& first_size) {
  struct SplitEntry {
    int color, key;
    ContextId context;  // 0 for a rank that passed no color
  };
  ProgressContext& progress = comm.select_child_progress();
  const Ref<Context> context = color ? make<Context>(progress) : nullptr;
  const Array<SplitEntry> entries =
      allgather_array(comm, SplitEntry{color.value_or(0), key, context ? context->get_id() : 0});
  if (!color) return nullptr;

  const auto is_member = [&](const SplitEntry& entry) { return entry.context != 0 && entry.color == *color; };
  std::vector<int> members;
  members.reserve(std::ranges::count_if(entries, is_member));
  for (int rank = 0; rank < comm.size(); ++rank) {
    if (is_member(entries[rank])) members.push_back(rank);
  }
  const auto second_group = std::lower_bound(members.begin(), members.end(), first_size);
  const auto by_key = [&](int a, int b) {
    return std::pair(entries[a].key, a) < std::pair(entries[b].key, b);
  };
  std::sort(members.begin(), second_group, by_key);
  std::sort(second_group, members.end(), by_key);
  first_size = static_cast<int>(second_group - members.begin());

  const Array<ContextId> ids(std::ssize(members));
  std::ranges::transform(members, ids.begin(), [&](int rank) { return entries[rank].context; });
  const auto rank =
      static_cast<int>(std::find(members.begin(), members.end(), comm.get_rank()) - members.begin());
  return make<Communicator>(
      Channel(context, create_subgroup(comm.get_group(), std::move(members)), ContextIds(ids), rank));
}

}  // namespace

int get_first_group_size(Communicator& inter) {
  return inter.get_union_comm().get_rank() == inter.get_rank() ? inter.get_local_comm().size() : inter.size();
}

InterContexts create_inter_contexts(ProgressContext& progress) {
  return {make<Context>(progress), make<Context>(progress), make<Context>(progress)};
}

Ref<Communicator> create_unbound_like(Communicator& original, ProgressContext& progress) {
  if (!original.is_inter())
    return make<Communicator>(
        create_unbound_channel(make<Context>(progress), &original.get_group(), original.get_rank()));
  return create_unbound_inter(create_inter_contexts(progress), &original.get_local_comm().get_group(),
                              &original.get_group(), &original.get_union_comm().get_group());
}

Ref<Communicator> create_unbound_intercomm(const InterContexts& contexts, const Group& both_groups,
                                           int first_size) {
  Ref<const Group> local = slice(both_groups, 0, first_size);
  Ref<const Group> remote = slice(both_groups, first_size, both_groups.size() - first_size);
  if (both_groups.find_own_rank() >= first_size) std::swap(local, remote);
  return create_unbound_inter(contexts, std::move(local), std::move(remote), &both_groups);
}

void bind_context_ids(Communicator& unbound, const ContextId* all_ids) {
  constexpr size_t width = intercomm_context_count;
  for (size_t part = 0; part < width; ++part) {
    Channel& channel = *get_channels(unbound)[part];
    const int first = unbound.get_union_comm().get_group().find_rank(channel.get_group().get_peer_index(0));
    std::vector<ContextId> ids(channel.size());
    for (size_t rank = 0; rank < ids.size(); ++rank) ids[rank] = all_ids[(first + rank) * width + part];
    channel.bind(ContextIds(ids));
  }
  FaultState::on_communicator_change(unbound);
}

void exchange_context_ids(Communicator& unbound, CollectiveComm& comm) {
  if (!unbound.is_inter() && comm.size() <= max_uncompressed_size)
    return bind_intracomm(unbound, ContextIds(allgather_array(comm, unbound.get_context().get_id())));
  Collective::run_blocking(comm, [&](Collective& c) { return allgather_context_ids(c, unbound); });
}

Ref<Request> create_id_exchange(Communicator& unbound, CollectiveComm& comm) {
  return Collective::create_request(
      comm, [unbound = Ref(&unbound)](Collective& c) { return allgather_context_ids(c, *unbound); });
}

Ref<Communicator> split(Communicator& parent, std::optional<int> color, int key) {
  int first_size = parent.is_inter() ? get_first_group_size(parent) : 0;
  Ref<Communicator> part = split_intracomm(parent.get_union_comm(), color, key, first_size);
  if (!part || !parent.is_inter()) return part;
  if (first_size == 0 || first_size == part->size()) return nullptr;
  Ref<Communicator> inter =
      create_unbound_intercomm(create_inter_contexts(parent.get_progress()), part->get_group(), first_size);
  exchange_context_ids(*inter, *part);
  return inter;
}

Ref<Communicator> create(Communicator& parent, const Group& group) {
  require_subgroup(group, parent.get_local_comm().get_group());
  const int rank = group.find_own_rank();
  if (rank == no_rank) return split(parent, std::nullopt, 0);
  return split(parent, parent.is_inter() ? 0 : parent.get_group().find_rank(group.get_peer_index(0)), rank);
}

Ref<Communicator> create_from_first_ranks(Communicator& parent, int size) {
  if (size == parent.size()) return parent.clone();
  return split(parent, parent.get_rank() < size ? std::optional(0) : std::nullopt, 0);
}

Ref<Communicator> merge(Communicator& inter, bool high) {
  return split(inter.get_union_comm(), 0, high ? 1 : 0);
}

}  // namespace weft
