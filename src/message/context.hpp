// A communication context: messages match only within one. Its id is never reused by this process.
#pragma once

#include <memory>
#include <optional>

#include "message/group.hpp"
#include "message/matcher.hpp"
#include "message/protocol.hpp"

namespace weft {

class ProgressContext;

// Names the messages of a context that will never be received.
struct Revocation {
  // Without this, only those of collectives: the nonblocking ones, and the blocking ones from `first_tag` on.
  bool is_total = true;
  int first_tag = 0;
  bool is_by_program = false;  // and not because a process is lost

  bool covers(Subcontext subcontext, int tag) const;
  // Returns false if `other` adds nothing.
  bool merge(const Revocation& other);
  Error create_error() const;
};

class Context final : public Object {
 public:
  // Sees each message before it is matched, and may then post a receive for it.
  class ArrivalHook {
   public:
    virtual void before_match(const Envelope& message) = 0;

   protected:
    ~ArrivalHook() = default;
  };

  explicit Context(ProgressContext& progress);
  ~Context() override { close(); }

  // Discards its unexpected messages, and later ones as they arrive. The progress context closes the contexts
  // that outlive it.
  void close();
  void discard_messages_from(const Peer& sender);

  // Why no process is left to send a message from this source, which is a peer index or any_source; or null.
  // A finalized source is no error for a receive that the user may still cancel.
  const Error* find_source_error(int source, bool is_cancellable) const;

  // Fails the posted receives that it covers, and discards such messages from now on.
  void revoke(const Revocation& revocation);
  bool is_revoked() const { return faults_ && faults_->error && faults_->revocation.is_total; }
  // The error of an operation that a revocation covers, or null.
  const Error* find_revocation(Subcontext subcontext, int tag) const {
    return faults_ && faults_->error && faults_->revocation.covers(subcontext, tag) ? &*faults_->error
                                                                                    : nullptr;
  }

  // The ranks of `group` that have failed. Later calls only add to the end.
  const std::vector<int>& get_failed_ranks();
  // The program has acknowledged this many of them.
  int get_acked_count() const { return faults_ ? faults_->acked_count : 0; }
  void set_acked_count(int count);
  // In a fault-tolerant job, what interrupts the program's wildcard receives; or null.
  const Error* find_unacked_failure();

  // How reports name the communicator that it belongs to.
  std::string get_name() const;

  ContextId get_id() const { return id_; }
  ProgressContext& get_progress() const { return progress_; }
  Matcher& get_matcher(Subcontext subcontext) { return matchers_[static_cast<int>(subcontext)]; }

  // Set while a communicator has it.
  const Group* group = nullptr;
  const std::string* label = nullptr;
  Object* owner = nullptr;  // for the parts of an intercommunicator, that is the whole

  ArrivalHook* arrival_hook = nullptr;
  int probed_source = no_process;  // of the last probe that found nothing, whose source is then monitored

 private:
  struct Faults {
    std::optional<Error> error;  // of `revocation`, if there is one
    Revocation revocation;
    std::vector<int> failed_ranks;
    Count seen_inactive_peer_count = 0;
    int acked_count = 0;
  };

  Faults& get_faults() { return *(faults_ ? faults_ : faults_ = std::make_unique<Faults>()); }

  std::unique_ptr<Faults> faults_;
  ProgressContext& progress_;
  ContextId id_;
  Matcher matchers_[subcontext_count];
};

}  // namespace weft
