#include "comm/fault/collective_revoker.hpp"

#include <algorithm>

#include "comm/fault/fault_state.hpp"

namespace weft {
namespace {

// A task, since a revocation completes requests, which its callers may be scanning.
class CollectiveRevoker final : private PeerObserver, private Task {
 public:
  void start(ProgressContext& primary) {
    if (std::exchange(primary_, &primary) != nullptr) return;
    primary.add_observer(*this);
    primary.schedule(*this);
  }

  void reset() {
    if (std::exchange(primary_, nullptr) != nullptr) PeerObserver::unlink();
  }

  void on_communicator_bound(Communicator& comm) {
    if (primary_ != nullptr && has_any_peer(comm, get_failed_peers())) primary_->schedule(*this);
  }

 private:
  // The primary context learns of every death, and a process has the same index in all contexts.
  std::vector<int> get_failed_peers() const {
    std::vector<int> indexes;
    primary_->get_peers().for_each([&](const Peer& peer) {
      if (peer.has_failed()) indexes.push_back(peer.index);
    });
    return indexes;
  }

  static bool has_any_peer(Communicator& comm, std::span<const int> indexes) {
    const Group& group = comm.get_union_comm().get_group();
    return std::ranges::any_of(indexes, [&](int index) { return group.find_rank(index) != no_rank; });
  }

  bool run() override {
    std::vector<Ref<Context>> contexts;  // a completion may free one
    primary_->secondaries.couple_all();
    primary_->for_each_driven([&](ProgressContext& driven) {
      driven.get_contexts().for_each([&](ContextId, Context& context) { contexts.emplace_back(&context); });
    });
    const std::vector<int> failed_peers = get_failed_peers();
    for (const Ref<Context>& context : contexts) {
      auto* comm = static_cast<Communicator*>(context->owner);
      if (comm != nullptr && comm->get_union_comm().is_bound() && has_any_peer(*comm, failed_peers))
        FaultState::get(*comm).revoke(get_revocation_of_later_collectives(*comm));
    }
    return true;
  }

  void on_task_error(const Error& error) override { primary_->abort_on_error(error); }
  void on_peer_inactive(Peer& peer) override {
    if (peer.has_failed()) primary_->schedule(*this);
  }

  ProgressContext* primary_ = nullptr;  // null until the first failure
};

constinit NoDestructor<CollectiveRevoker> revoker;

}  // namespace

void start_revoking_collectives(ProgressContext& progress) {
  if (progress.get_job().is_fault_tolerant() && !progress.is_independent())
    revoker->start(progress.get_primary());
}

void revoke_collectives_if_needed(Communicator& comm) {
  if (!comm.get_progress().is_independent()) revoker->on_communicator_bound(comm);
}

void reset_collective_revoker() { revoker->reset(); }

// The parts of an intercommunicator count their tags apart, so there all are revoked.
Revocation get_revocation_of_later_collectives(const Communicator& comm) {
  return {.is_total = false, .first_tag = comm.is_inter() ? 0 : comm.get_next_blocking_tag()};
}

// Tags wrap at 2^31, and no rank is as far behind another as this.
Revocation get_revocation_of_all_collectives(const Communicator& comm) {
  constexpr int max_tag_lag = 1 << 29;
  Revocation revocation = get_revocation_of_later_collectives(comm);
  if (!comm.is_inter()) revocation.first_tag = (revocation.first_tag - max_tag_lag) & 0x7fffffff;
  return revocation;
}

}  // namespace weft
