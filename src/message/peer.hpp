// Another process, or this one: its connection, its protocol state and its lifetime.
#pragma once

#include <map>
#include <optional>

#include "base/object.hpp"
#include "datatype/signature.hpp"
#include "message/peer_connection.hpp"
#include "message/protocol.hpp"

namespace weft {

struct PostedEntry;
class ProgressContext;
class SendRequest;
class UnexpectedMessage;

// The state of the eager and rendezvous protocols between this process and one peer.
struct ProtocolState {
  Sequence messages_sent = 0, messages_received = 0;
  Count eager_credit = 0;        // bytes that may be sent before polling for an eager_pause
  Count inject_limit = -1;       // the largest message that may take the fast path now
  bool is_eager_paused = false;  // by the peer
  bool has_paused_peer = false;
  bool has_ended = false;  // the peer is inactive, and its operations have been ended

  std::map<Sequence, SendRequest*> awaiting_cts;  // also the sends that await a cancel_ack
  List<PostedEntry> awaiting_data, awaiting_read;
  std::map<Sequence, UnexpectedMessage*>
      cancellable;                           // unexpected messages that a cancel_request has indexed
  std::map<Sequence, Signature> signatures;  // of unmatched messages, under WEFT_CHECK
};

// Only a process of another job can finalize before this one does.
enum class PeerState : std::uint8_t { active, finalized, failed };

// The peer table owns it. Groups, requests and messages share it, so that its index is not reused while they
// name it.
class Peer final : public Object {
 public:
  Peer(ProgressContext& owner, ProcessId process, int table_index, bool of_other_job)
      : Object(ConfinedTo{}), progress(owner), id(process), index(table_index), is_foreign(of_other_job) {}

  bool is_active() const { return state_ == PeerState::active; }
  bool has_failed() const { return state_ == PeerState::failed; }
  // Why it is not active.
  const Error& get_error() const { return *error_; }

  // These stop the traffic at once. The progress loop then ends the operations that depend on the peer.
  void mark_finalized();
  void mark_failed(const Error& cause);
  // Fails the connection because of an error in this process, and tells the peer.
  void reset_connection(const Error& cause);

  // A peer without a connection is not monitored for failure, so this makes one.
  void monitor();
  // Posts a frame that no call waits for, and so fails the peer if it cannot be reached.
  void post_or_fail(const Frame& frame, std::span<const Byte> payload = {});

  // Whether a message to or from it has begun and not ended.
  bool has_transfer_in_progress() const;

  PeerConnection connection{*this};
  ProtocolState protocol;
  ProgressContext& progress;
  const ProcessId id;
  const int index;        // in the peer table; for a process of this job, its rank
  const bool is_foreign;  // of another job

 private:
  std::string get_name() const;
  void deactivate(PeerState state, Error error);

  PeerState state_ = PeerState::active;
  std::optional<Error> error_;
};

}  // namespace weft
