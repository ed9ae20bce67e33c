#include "comm/fault/recovery.hpp"

#include <algorithm>

#include "comm/constructors.hpp"
#include "comm/fault/fault_state.hpp"
#include "comm/groups.hpp"

namespace weft {
namespace {

Context& get_union_context(Communicator& comm) { return comm.get_union_comm().get_context(); }

std::span<const int> get_acked_ranks(Context& context) {
  return std::span(context.get_failed_ranks()).first(context.get_acked_count());
}

Ref<Communicator> create_shrunken(Communicator& parent, const InterContexts& contexts,
                                  const AgreementValue& decision) {
  std::map<Count, const AgreementValue::Member*> members;
  for (const AgreementValue::Member& member : decision.members) members[member.rank] = &member;
  for (const Count rank : decision.failed_ranks) members.erase(rank);
  std::vector<int> ranks;
  std::vector<ContextId> ids;
  for (const auto& [rank, member] : members) {
    ranks.push_back(static_cast<int>(rank));
    std::copy_n(member->context_ids.begin(), parent.is_inter() ? intercomm_context_count : 1,
                std::back_inserter(ids));
  }
  const Ref<Group> group = create_subgroup(parent.get_union_comm().get_group(), ranks);
  if (group->find_own_rank() == no_rank)
    fail(ErrorClass::proc_aborted, "the other ranks count this one as failed");
  if (!parent.is_inter())
    return make<Communicator>(Channel(contexts[0], group, ContextIds(ids), group->find_own_rank()));
  const auto first_size =
      static_cast<int>(std::ranges::lower_bound(ranks, get_first_group_size(parent)) - ranks.begin());
  if (first_size == 0 || first_size == group->size()) return nullptr;
  Ref<Communicator> inter = create_unbound_intercomm(contexts, *group, first_size);
  bind_context_ids(*inter, ids.data());
  return inter;
}

}  // namespace

Ref<Group> get_failed_group(Communicator& comm) {
  return create_subgroup(comm.get_union_comm().get_group(), get_union_context(comm).get_failed_ranks());
}

int acknowledge_failures(Communicator& comm, int count) {
  Context& context = get_union_context(comm);
  count = std::clamp(count, context.get_acked_count(), static_cast<int>(context.get_failed_ranks().size()));
  context.set_acked_count(count);
  if (comm.is_inter()) {
    const auto is_remote = [&](int rank) {
      return comm.get_group().find_rank(context.group->get_peer_index(rank)) != no_rank;
    };
    comm.get_context().set_acked_count(
        static_cast<int>(std::ranges::count_if(get_acked_ranks(context), is_remote)));
  }
  return count;
}

Ref<Request> start_agree(Communicator& comm, int& flag) {
  const int own_side = comm.is_inter() && comm.get_union_comm().get_rank() != comm.get_rank() ? 1 : 0;
  const int result_side = comm.is_inter() ? 1 - own_side : 0;
  AgreementValue contribution;
  contribution.flags[own_side] = flag;
  std::ranges::copy(get_acked_ranks(get_union_context(comm)), std::back_inserter(contribution.acked_ranks));
  std::ranges::sort(contribution.acked_ranks);
  return FaultState::get(comm).start_agreement(std::move(contribution), [&flag, result_side](
                                                                            const AgreementValue& decision) {
    flag = static_cast<int>(decision.flags[result_side]);
    for (const Count rank : decision.failed_ranks) {
      if (!std::ranges::binary_search(decision.acked_ranks, rank))
        fail(ErrorClass::proc_aborted, "rank {} has failed, and not every rank has acknowledged that", rank);
    }
  });
}

// One agreement settles both who survives and the ids of their new contexts.
Ref<Request> start_shrink(Communicator& comm, std::function<void(Ref<Communicator>)> on_result) {
  const InterContexts contexts = comm.is_inter() ? create_inter_contexts(comm.get_progress())
                                                 : InterContexts{make<Context>(comm.get_progress())};
  AgreementValue::Member self{comm.get_union_comm().get_rank(), {}};
  for (size_t part = 0; part < contexts.size() && contexts[part]; ++part)
    self.context_ids[part] = contexts[part]->get_id();
  return FaultState::get(comm).start_agreement(
      {.members = {self}},
      [parent = Ref(&comm), contexts, on_result = std::move(on_result)](const AgreementValue& decision) {
        on_result(create_shrunken(*parent, contexts, decision));
      });
}

}  // namespace weft
