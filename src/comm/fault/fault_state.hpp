// The part of a communicator that works after failures: its revocation and its agreements.
//
// Both use frames of their own, since they must work on a revoked communicator, and must be answered by a
// rank that has moved on. So this state is created by the first use or frame, and outlives its communicator.
#pragma once

#include <functional>
#include <map>

#include "comm/communicator.hpp"
#include "comm/fault/agreement.hpp"
#include "message/request.hpp"

namespace weft {

// Whether a collective on `channel` may have had this error on only some ranks.
bool is_caused_by_fault(const Error& error, const Channel& channel);

// Names an agreement for one of its ranks.
struct AgreementId {
  int progress_index;
  ContextId context;
  Count sequence;
};

class FaultState final : private Agreement::Group, private PeerObserver {
 public:
  // May throw, which fails the request. It runs in the progress loop.
  using DecisionHandler = std::function<void(const AgreementValue&)>;

  static void set_frame_handlers(ProgressContext& progress);

  static FaultState& get(Communicator& comm);
  // For a communicator that has been created or bound, and may have been revoked before.
  static void on_communicator_change(Communicator& comm);
  static void on_communicator_free(Communicator& comm);

  // These two cover the contexts that the primary drives. The first finds an agreement that this rank has
  // started and not finished, and of which `peer` is a member, and names it for `peer`.
  static std::optional<AgreementId> find_open_agreement(const Peer& peer);
  static bool has_started(ProgressContext& primary, const AgreementId& id);

  explicit FaultState(Context& context);

  // Takes effect here at once, and on the other ranks when they next make progress.
  void revoke(const Revocation& revocation);

  // Collective over the live ranks of get_union_comm(). Returns a request that has been started.
  Ref<Request> start_agreement(AgreementValue contribution, DecisionHandler handler);

 private:
  class AgreementRequest;

  static FaultState* find_or_create(ProgressContext& progress, ContextId id);
  static void on_revocation_frame(Peer& sender, const Frame& frame, const Byte* payload);
  static void on_agreement_frame(Peer& sender, const Frame& frame, const Byte* payload);

  Communicator* find_communicator() const;
  void attach(Communicator& comm);
  void apply_revocation();
  void flood_revocation();
  void advance(Count sequence);

  int get_rank() const override { return channel_->get_rank(); }
  int size() const override { return channel_->size(); }
  bool is_live(int rank) const override;
  std::vector<Count> get_dead_ranks() const override;
  void monitor(int rank) override { channel_->get_peer(rank).monitor(); }
  void send(int rank, Count sequence, Agreement::MessageKind kind, const AgreementValue& value) override;

  void on_peer_inactive(Peer& peer) override;
  void visit_awaited_peers(FunctionRef<void(Peer&)> visit) const override;

  const Ref<Context> context_;  // of get_union_comm()
  const ContextId id_ = context_->get_id();
  std::optional<Channel> channel_;  // empty until the communicator is bound

  std::optional<Revocation> revocation_;
  std::set<int> notified_ranks_, departed_ranks_;  // the second have freed the communicator

  Count next_sequence_ = 0;
  std::map<Count, Agreement> agreements_;
  std::map<Count, Ref<AgreementRequest>> open_requests_;
  std::map<int, std::vector<Count>> partial_values_;  // by source, of values that span frames
};

}  // namespace weft
