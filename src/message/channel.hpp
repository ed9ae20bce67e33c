// The part of a communicator that messages need: its ranks, the context in which each receives, and the
// progress context that it is bound to.
#pragma once

#include "job/rank_table.hpp"
#include "message/progress_context.hpp"

namespace weft {

// Where a message goes.
struct SendAddress {
  Peer* peer;
  ContextId context;
  int source;  // the sender's own rank
  int tag;
  Subcontext subcontext;
  bool is_data_invalid =
      false;  // fails the receive, so that a collective's failure spreads to all that need it
  ContextId local_context = 0;
  bool is_revoked = false;  // keeps it off the fast path; the request then finds the error

  // The first frame of a message of this size.
  Frame create_frame(FrameKind kind, Count size, std::uint8_t flags = 0) const {
    return Frame::create(
        kind, Envelope{context, source, tag, size},
        static_cast<std::uint8_t>(subcontext) | flags | (is_data_invalid ? invalid_data_flag : 0));
  }
};

// What a receive or a probe matches.
struct ReceiveSpec {
  Context* context;
  MatchKey key;
  Subcontext subcontext;
  int source;               // as a rank, for reports
  bool is_revoked = false;  // as in SendAddress

  Matcher& get_matcher() const { return context->get_matcher(subcontext); }
};

using ContextIds = RankTable<ContextId>;

class Channel {
 public:
  // `rank` is this process's, which for an intercommunicator is in another group than `group`.
  Channel(Ref<Context> context, Ref<const Group> group, ContextIds ids, int rank);

  int get_rank() const { return rank_; }
  int size() const { return group_->size(); }
  // This is 0 once the channel has been revoked, so that checking a rank checks for that too.
  int get_addressable_size() const { return addressable_size_; }
  void on_revocation() { addressable_size_ = 0; }
  bool is_bound() const { return ids_.front() != 0; }
  void bind(ContextIds ids) { ids_ = std::move(ids); }
  const Group& get_group() const { return *group_; }
  Context& get_context() const { return *context_; }
  ProgressContext& get_progress() const { return *progress_; }
  Peer& get_peer(int rank) const { return progress_->get_peers().get(group_->get_peer_index(rank)); }
  ContextId get_context_id(int rank) const { return ids_[rank]; }

  SendAddress to(int rank, int tag, Subcontext subcontext = Subcontext::user) const {
    return {&get_peer(rank), get_context_id(rank), rank_, tag, subcontext, false, context_->get_id()};
  }
  ReceiveSpec from(int rank, int tag, Subcontext subcontext = Subcontext::user) const {
    return {context_.get(),
            {rank == any_source ? any_source : group_->get_peer_index(rank), tag},
            subcontext,
            rank};
  }

 private:
  ProgressContext* progress_;
  Ref<Context> context_;
  Ref<const Group> group_;
  int rank_, addressable_size_;
  ContextIds ids_;
};

}  // namespace weft
