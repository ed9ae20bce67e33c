// The origin's side of the active messages to one target of a window. It also completes the remote accesses.
#pragma once

#include "message/request.hpp"
#include "rma/protocol.hpp"
#include "rma/rdma_channel.hpp"
#include "rma/type_cache.hpp"

namespace weft::rma {

// An operation on buffers of any layout.
struct GeneralOperation {
  RmaOpcode opcode;
  Operator op;
  Buffer target;  // its address is an offset
  Count size;     // of the data, which may be less than all of `target`
  Buffer operands, result;
};

// The common case: at most max_short_size bytes of one predefined type, contiguous on both sides.
struct ShortOperation {
  RmaOpcode opcode;
  Operator op;
  PredefinedType element_type;
  Count offset, size;
  const Byte* operands;
  Byte* result;
};

// How an epoch completes its operations.
enum class CompletionMethod : std::uint8_t {
  ack,           // requested with the operation, so that a flush finds it on its way
  sync_message,  // a short operation is deferred, to share the frame of the message that ends the epoch
};

class OriginChannel final : public Object {
 public:
  // `window` is the target's id for it.
  OriginChannel(Peer& peer, WindowId window, int target_rank);
  ~OriginChannel() override;

  // Returns a request for the local completion, or null if the operation is locally complete.
  Ref<Request> issue(const GeneralOperation& operation, CompletionMethod method);
  Ref<Request> issue(const ShortOperation& operation, CompletionMethod method);

  // Waits until no remote access can overtake an active message of an earlier epoch.
  RdmaChannel& use_rdma(const RemoteRun& window);

  void send_sync(SyncMessage message, bool should_request_ack = false);
  void request_ack() {
    if (needs_ack_request()) send_sync(SyncMessage::none, true);
  }

  // These wait for the operations that have been issued so far, whatever other threads issue meanwhile. They
  // also return when the target is lost, and complete() then returns its error.
  [[nodiscard]] const Error* complete(Completion completion) {
    if (completion == Completion::remote) wait_for_ack();
    if (rdma_) rdma_->wait(peer_.is_active() ? completion : Completion::remote);
    if (completion == Completion::local || !peer_.is_active()) {
      wait_for_sends();
      wait_for_gets();
    }
    return peer_.is_active() ? nullptr : get_loss_error();
  }
  void wait_for_sends() {
    if (completed_send_count_ != send_count_) wait_for_sends_slow();
  }
  // A message that ends an epoch follows the active messages, but not the replies or the remote accesses.
  void wait_before_sync() {
    wait_for_gets();
    if (rdma_) rdma_->wait(Completion::remote);
  }

  bool is_acknowledged() const { return acked_count_ == issued_count_; }
  bool is_awaiting_reply() const { return acked_count_ < expected_ack_count_ || is_rdma_busy(); }
  bool is_idle() const {
    return is_acknowledged() && completed_send_count_ == send_count_ && !is_rdma_busy();
  }

  void on_ack(Sequence operation_count) {
    if (operation_count > issued_count_) fail_malformed(peer_);
    acked_count_ = std::max(acked_count_, operation_count);
  }
  void on_reply(const Ack& ack, const Byte* payload, Count length);
  void on_target_lost();
  // For the end of an epoch, so that the next one does not report its operations on a lost target.
  void discard_lost_operations();

 private:
  class SendOperation;
  class PendingGet;

  Frame create_frame(const RmaOperation& header, CompletionMethod method);
  Ref<Request> send(const Frame& frame, const Buffer& data, Array<Byte> storage = {});
  void send_copy(const Frame& frame, std::span<const Byte> payload);
  void send_short(const Frame& frame, const Byte* payload);
  void send_or_defer(Frame frame, const Byte* operands, Count size, CompletionMethod method);
  void send_deferred();
  Ref<Request> create_pending_get(const Buffer& result, Count size);
  void prepare_to_issue();
  std::uint16_t get_type_id(const GeneralOperation& operation);
  int send_type(const Datatype& type);
  bool needs_ack_request() const { return !is_acknowledged() && expected_ack_count_ != issued_count_; }
  bool is_rdma_busy() const { return rdma_ && (!rdma_->is_idle() || rdma_->has_lost_operations); }
  void wait_for_gets() {
    if (!pending_gets_.empty()) wait_for_gets_slow();
  }
  void wait_for_sends_slow();
  void wait_for_gets_slow();
  void wait_for_ack();
  const Error* get_loss_error() const;
  WaitReason describe_wait(const char* activity) const;

  Peer& peer_;
  WindowId window_;
  int target_rank_;
  Sequence issued_count_ = 0, acked_count_ = 0;
  Sequence expected_ack_count_ = 0;   // what the target will acknowledge without a further request
  Sequence earlier_epoch_count_ = 0;  // the operations that a sync message has completed without an ack
  Sequence send_count_ = 0, completed_send_count_ = 0;
  Sequence get_count_ = 0, completed_get_count_ = 0;
  List<PendingGet> pending_gets_;
  std::unique_ptr<RdmaChannel> rdma_;
  TypeCache type_cache_;
  bool has_deferred_frame_ = false;
  bool has_used_rdma_ = false;  // since the last sync message that had operations to complete
  Frame deferred_frame_;
  Byte deferred_operands_[max_short_size];
};

}  // namespace weft::rma
