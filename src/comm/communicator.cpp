#include "comm/communicator.hpp"

#include "comm/constructors.hpp"
#include "comm/fault/fault_state.hpp"

namespace weft {

Communicator::Communicator(Channel channel, Ref<Communicator> local, Ref<Communicator> both_groups)
    : CollectiveComm(std::move(channel)), local_(std::move(local)), union_(std::move(both_groups)) {
  get_context().group = &get_group();
  get_context().label = &name;
  for (const Communicator* part : {this, &get_local_comm(), &get_union_comm()})
    part->get_context().owner = this;
  FaultState::on_communicator_change(*this);
}

Communicator::~Communicator() {
  if (get_context().owner == this) FaultState::on_communicator_free(*this);
  for (const Communicator* part : {this, &get_local_comm(), &get_union_comm()})
    part->get_context().owner = nullptr;
  get_context().group = nullptr;
  get_context().label = nullptr;
}

// This rank may not take part in later collectives, or in later steps of the same call, so no other rank may
// wait in those. The parts of an intercommunicator count their tags apart, so there all are revoked.
void Communicator::on_collective_failure(int tag) {
  auto* whole = static_cast<Communicator*>(get_context().owner);
  if (whole == nullptr || whole->get_union_comm().get_context().get_failed_ranks().empty()) return;
  const int first_tag = whole->is_inter() ? 0 : tag % 2 == 0 ? tag : get_next_blocking_tag();
  FaultState::get(*whole).revoke({.is_total = false, .first_tag = first_tag});
}

Ref<Communicator> Communicator::create_world(ProgressContext& progress) {
  const Job& job = progress.get_job();
  Context& context = progress.get_world_context();
  return make<Communicator>(Channel(&context, make<Group>(progress.get_peers(), 0, job.size()),
                                    {context.get_id()}, job.get_rank()));
}

Ref<Communicator> Communicator::create_self(ProgressContext& progress) {
  const Ref<Context> context = make<Context>(progress);
  const Ref<Group> group = make<Group>(progress.get_primary().get_peers(), progress.get_job().get_rank(), 1);
  return make<Communicator>(Channel(context, group, {context->get_id()}, 0));
}

ProgressContext& Communicator::select_child_progress() {
  return is_inter() || get_group().has_foreign_peers() ? get_progress().get_primary()
                                                       : get_progress().select_for_child(child_count_++);
}

Ref<Communicator> Communicator::clone_in(ProgressContext& progress) {
  Ref<Communicator> duplicate = create_unbound_like(*this, progress);
  exchange_context_ids(*duplicate, get_union_comm());
  return duplicate;
}

}  // namespace weft
