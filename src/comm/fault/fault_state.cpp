#include "comm/fault/fault_state.hpp"

#include <deque>

#include "comm/fault/collective_revoker.hpp"
#include "comm/fault/protocol.hpp"
#include "message/overlay.hpp"

namespace weft {
namespace {

// A rank falls behind the others by only a few communicators, since it takes part in creating them.
constexpr size_t max_retired_count = 256;

struct Registry final : Object {
  std::map<ContextId, FaultState> states;
  std::deque<ContextId> retired_ids;  // of freed communicators, oldest first
};

// An open request may own a communicator, whose destructor finds none while the registry is being destroyed.
Registry* find_registry(const ProgressContext& progress) {
  return static_cast<Registry*>(progress.fault_states.get());
}

}  // namespace

// A connection that was reset has the error class of its cause, hence the last condition.
bool is_caused_by_fault(const Error& error, const Channel& channel) {
  return error.get_error_class() == ErrorClass::proc_aborted ||
         error.get_error_class() == ErrorClass::revoked || !channel.get_context().get_failed_ranks().empty();
}

class FaultState::AgreementRequest final : public Request {
 public:
  AgreementRequest(const Context& context, const Agreement& agreement, DecisionHandler handler)
      : Request(context.get_progress()),
        context_(context),
        agreement_(agreement),
        handler_(std::move(handler)) {}

  void finish(const AgreementValue& decision) try {
    std::exchange(handler_, {})(decision);
    complete();
  } catch (const std::exception&) {
    complete_with(get_current_error());
  }

  WaitReason describe() const override {
    return {"waiting for", agreement_.get_awaited_rank(), " on " + context_.get_name()};
  }

 private:
  void begin() override {}

  const Context& context_;
  const Agreement& agreement_;
  DecisionHandler handler_;
};

void FaultState::set_frame_handlers(ProgressContext& progress) {
  progress.set_frame_handler(FrameKind::revocation, on_revocation_frame);
  progress.set_frame_handler(FrameKind::agreement, on_agreement_frame);
  reset_collective_revoker();
}

FaultState::FaultState(Context& context) : context_(&context) { context.get_progress().add_observer(*this); }

FaultState* FaultState::find_or_create(ProgressContext& progress, ContextId id) {
  if (!progress.fault_states) progress.fault_states = make<Registry>();
  Registry* registry = find_registry(progress);
  if (const auto entry = registry->states.find(id); entry != registry->states.end()) return &entry->second;
  Context* context = progress.get_contexts().find(id);
  if (context == nullptr) return nullptr;
  FaultState& state = registry->states.try_emplace(id, *context).first->second;
  if (context->owner != nullptr) state.attach(*static_cast<Communicator*>(context->owner));
  return &state;
}

FaultState& FaultState::get(Communicator& comm) {
  FaultState& state = *find_or_create(comm.get_progress(), comm.get_union_comm().get_context().get_id());
  state.attach(comm);
  return state;
}

// Null until the communicator is bound, and after it has been freed.
Communicator* FaultState::find_communicator() const {
  return channel_ ? static_cast<Communicator*>(context_->owner) : nullptr;
}

void FaultState::attach(Communicator& comm) {
  if (!channel_ && comm.get_union_comm().is_bound()) channel_ = comm.get_union_comm();
}

void FaultState::on_communicator_change(Communicator& comm) {
  if (comm.get_union_comm().is_bound()) revoke_collectives_if_needed(comm);
  const Registry* registry = find_registry(comm.get_progress());
  if (!comm.get_progress().has_faults() || registry == nullptr ||
      !registry->states.contains(comm.get_union_comm().get_context().get_id()))
    return;
  if (FaultState& state = get(comm); state.revocation_) state.apply_revocation();
}

void FaultState::on_communicator_free(Communicator& comm) {
  Context& context = comm.get_union_comm().get_context();
  Registry* registry = find_registry(comm.get_progress());
  if (registry == nullptr || !registry->states.contains(context.get_id())) return;
  registry->retired_ids.push_back(context.get_id());
  context.close();
  if (registry->retired_ids.size() <= max_retired_count) return;
  registry->states.erase(registry->retired_ids.front());
  registry->retired_ids.pop_front();
}

bool FaultState::is_live(int rank) const {
  return context_->get_progress().get_peers().is_active(channel_->get_group().get_peer_index(rank));
}

std::vector<Count> FaultState::get_dead_ranks() const {
  std::vector<Count> ranks;
  for (int rank = 0; context_->get_progress().has_faults() && rank < size(); ++rank) {
    if (!is_live(rank)) ranks.push_back(rank);
  }
  return ranks;
}

void FaultState::on_peer_inactive(Peer& /*peer*/) {
  if (revocation_) flood_revocation();
  for (const auto& [sequence, request] : std::map(open_requests_)) advance(sequence);
}

void FaultState::visit_awaited_peers(FunctionRef<void(Peer&)> visit) const {
  for (const auto& [sequence, request] : open_requests_)
    visit(channel_->get_peer(agreements_.at(sequence).get_awaited_rank()));
}

// Revocation

void FaultState::revoke(const Revocation& revocation) {
  if (!revocation.is_by_program) start_revoking_collectives(context_->get_progress());
  if (revocation_ && !revocation_->merge(revocation)) return;
  if (!revocation_) revocation_ = revocation;
  notified_ranks_.clear();
  apply_revocation();
}

// The other ranks are told first, so that they hear of it before they see its effects.
void FaultState::apply_revocation() {
  flood_revocation();
  if (context_->owner == nullptr) return context_->revoke(*revocation_);
  auto& comm = *static_cast<Communicator*>(context_->owner);
  const Ref<Communicator> keep_alive = comm.is_owned() ? &comm : nullptr;  // its last receive may free it
  if (revocation_->is_total) comm.on_revocation();
  comm.get_context().revoke(*revocation_);
  if (!comm.is_inter()) return;
  comm.get_local_comm().get_context().revoke(*revocation_);
  comm.get_union_comm().get_context().revoke(*revocation_);
}

void FaultState::flood_revocation() {
  if (!channel_) return;
  const auto flags = static_cast<std::uint8_t>((revocation_->is_total ? total_flag : 0) |
                                               (revocation_->is_by_program ? by_program_flag : 0));
  for_each_overlay_neighbor(
      get_rank(), size(), [&](int rank) { return is_live(rank) && !departed_ranks_.contains(rank); },
      [&](int rank) {
        if (!notified_ranks_.insert(rank).second) return;
        const RevocationHeader header{channel_->get_context_id(rank), id_, rank, revocation_->first_tag};
        channel_->get_peer(rank).post_or_fail(Frame::create(FrameKind::revocation, header, flags));
      });
}

// A rank that has forgotten the communicator cannot pass the frame on, so it has the sender do that. A rank
// may also lack the communicator because its constructor has failed, and no collective may then wait for it.
void FaultState::on_revocation_frame(Peer& sender, const Frame& frame, const Byte* /*payload*/) {
  auto header = frame.get_header<RevocationHeader>();
  FaultState* state = find_or_create(sender.progress, header.context);
  const Communicator* comm = state != nullptr ? state->find_communicator() : nullptr;
  if ((frame.flags & absent_flag) != 0) {
    if (state == nullptr || !state->revocation_) return;
    if ((frame.flags & bounce_flag) != 0) state->departed_ranks_.insert(header.receiver);
    state->flood_revocation();
    if (comm != nullptr && !state->revocation_->is_total)
      state->revoke(get_revocation_of_all_collectives(*comm));
    return;
  }
  Revocation revocation{(frame.flags & total_flag) != 0, header.first_tag,
                        (frame.flags & by_program_flag) != 0};
  if (comm != nullptr) {
    revocation.merge(get_revocation_of_later_collectives(*comm));
  } else {
    header.context = header.reply_context;
    sender.post_or_fail(
        Frame::create(FrameKind::revocation, header, absent_flag | (state == nullptr ? bounce_flag : 0)));
  }
  if (state != nullptr) state->revoke(revocation);
}

// Agreement

Ref<Request> FaultState::start_agreement(AgreementValue contribution, DecisionHandler handler) {
  const Count sequence = next_sequence_++;
  Agreement& agreement =
      agreements_.try_emplace(sequence, static_cast<Agreement::Group&>(*this), sequence).first->second;
  const Ref<AgreementRequest> request = make<AgreementRequest>(*context_, agreement, std::move(handler));
  request->start();
  open_requests_[sequence] = request;
  contribution.oldest_open_sequence = open_requests_.begin()->first;
  agreement.start(contribution);
  advance(sequence);
  return request;
}

std::optional<AgreementId> FaultState::find_open_agreement(const Peer& peer) {
  std::optional<AgreementId> id;
  peer.progress.for_each_driven([&](const ProgressContext& driven) {
    const Registry* registry = find_registry(driven);
    if (registry == nullptr) return;
    for (const auto& [context, state] : registry->states) {
      if (state.open_requests_.empty()) continue;
      if (const int rank = state.channel_->get_group().find_rank(peer.index); rank != no_rank)
        id = {driven.get_index(), state.channel_->get_context_id(rank), state.open_requests_.rbegin()->first};
    }
  });
  return id;
}

// A communicator that this rank has forgotten has no agreement left to start.
bool FaultState::has_started(ProgressContext& primary, const AgreementId& id) {
  bool is_started = true;
  primary.for_each_driven([&](ProgressContext& driven) {
    const FaultState* state =
        driven.get_index() == id.progress_index ? find_or_create(driven, id.context) : nullptr;
    if (state != nullptr) is_started = id.sequence < state->next_sequence_;
  });
  return is_started;
}

void FaultState::advance(Count sequence) {
  Agreement& agreement = agreements_.at(sequence);
  agreement.advance();
  const AgreementValue* decision = agreement.get_decision();
  if (decision == nullptr || !open_requests_.contains(sequence)) return;
  for (const Count rank : decision->failed_ranks) {
    if (rank == get_rank()) continue;
    channel_->get_peer(static_cast<int>(rank))
        .mark_failed({ErrorClass::proc_aborted, "the other ranks have agreed on its failure"});
  }
  agreements_.erase(agreements_.begin(),
                    agreements_.lower_bound(std::min(sequence, decision->oldest_open_sequence)));
  open_requests_.extract(sequence).mapped()->finish(*decision);
}

void FaultState::send(int rank, Count sequence, Agreement::MessageKind kind, const AgreementValue& value) {
  const AgreementHeader header{channel_->get_context_id(rank), sequence, get_rank(), size()};
  const std::vector<Count> words = value.encode();
  for (std::span<const Byte> bytes = std::as_bytes(std::span(words)); !bytes.empty();) {
    const std::span<const Byte> part = bytes.first(std::min<size_t>(bytes.size(), max_unsplit_payload));
    bytes = bytes.subspan(part.size());
    const auto flags =
        static_cast<std::uint8_t>(static_cast<std::uint8_t>(kind) | (bytes.empty() ? 0 : continued_flag));
    channel_->get_peer(rank).post_or_fail(Frame::create(FrameKind::agreement, header, flags), part);
  }
}

void FaultState::on_agreement_frame(Peer& sender, const Frame& frame, const Byte* payload) {
  const auto header = frame.get_header<AgreementHeader>();
  FaultState* state = find_or_create(sender.progress, header.context);
  if (state == nullptr) return;
  const auto kind = static_cast<Agreement::MessageKind>(frame.flags & ~continued_flag);
  if (kind > Agreement::MessageKind::decision || frame.length == 0 || frame.length % sizeof(Count) != 0 ||
      header.source < 0 || header.source >= header.rank_count ||
      (state->channel_ && header.rank_count != state->size()))
    fail(ErrorClass::intern, "received a malformed agreement frame");
  std::vector<Count>& words = state->partial_values_[header.source];
  words.resize(words.size() + frame.length / sizeof(Count));
  std::memcpy(add_offset(words.data() + words.size(), -Count{frame.length}), payload, frame.length);
  if ((frame.flags & continued_flag) != 0) return;

  const AgreementValue value =
      AgreementValue::decode(state->partial_values_.extract(header.source).mapped(), header.rank_count);
  if (header.sequence < state->next_sequence_ && !state->agreements_.contains(header.sequence)) return;
  state->agreements_.try_emplace(header.sequence, static_cast<Agreement::Group&>(*state), header.sequence)
      .first->second.on_message(header.source, kind, value);
  state->advance(header.sequence);
}

}  // namespace weft
