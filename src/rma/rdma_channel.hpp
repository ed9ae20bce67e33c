// The origin's side of the remote reads, writes and atomic operations on one target of a window.
#pragma once

#include <optional>

#include "message/request.hpp"
#include "rma/protocol.hpp"

namespace weft::rma {

// Local completion frees the origin's buffers. Remote completion means that the operation has taken effect at
// the target.
enum class Completion : std::uint8_t { local, remote };

// Offsets are from the base of the target's window. The target must be active when an operation begins.
class RdmaChannel final : private TransferCompletion {
 public:
  RdmaChannel(Peer& peer, int target_rank, const RemoteRun& window)
      : peer_(peer), target_rank_(target_rank), window_(window) {}

  // A put or a get of `size` bytes. Gives nothing if it must be an active message, and otherwise a request
  // for its local completion, or null if it is locally complete.
  std::optional<Ref<Request>> try_transfer(RmaOpcode opcode, const Buffer& target, const Buffer& origin,
                                           Count size);

  // For any number of words at `offset`; see AtomicOperation. The operands are copied.
  void start_atomic(AtomicOpcode opcode, Count word_size, Count offset, Count size, const Byte* operands,
                    const Byte* expected, Byte* result);
  // For the completion of all operations so far. Returns null if they are complete.
  Ref<Request> create_request();

  // Waits for the operations that have been issued so far, or until the target is lost.
  void wait(Completion completion);
  bool is_idle() const { return completed_count_ == issued_count_; }

  void on_target_lost();
  bool has_lost_operations = false;

 private:
  class CompletionRequest;

  void limit_outstanding_operations();
  void on_transfer_complete() override;
  WaitReason describe_wait() const { return {"accessing the window of", target_rank_}; }

  Peer& peer_;
  int target_rank_;
  RemoteRun window_;
  Connection* atomics_connection_ = nullptr;
  Sequence issued_count_ = 0, completed_count_ = 0;
  Sequence local_completion_count_ = 0;  // the operations up to this one may use the origin's buffers
  List<CompletionRequest> requests_;
};

}  // namespace weft::rma
