#include "rma/rdma_channel.hpp"

#include "message/segments.hpp"
#include "message/wait.hpp"

namespace weft::rma {

class RdmaChannel::CompletionRequest final : public Request, public ListNode<> {
 public:
  explicit CompletionRequest(RdmaChannel& channel)
      : Request(channel.peer_.progress), operation_count(channel.issued_count_), channel_(channel) {}

  using Request::complete;
  using Request::complete_with;
  WaitReason describe() const override { return channel_.describe_wait(); }

  const Sequence operation_count;

 private:
  void begin() override { channel_.requests_.push_back(*this); }

  RdmaChannel& channel_;
};

// This bounds the origin's memory.
void RdmaChannel::limit_outstanding_operations() {
  wait_until(
      peer_.progress, [&] { return issued_count_ - completed_count_ < max_outstanding_count; },
      [&] { return describe_wait(); });
}

std::optional<Ref<Request>> RdmaChannel::try_transfer(RmaOpcode opcode, const Buffer& target,
                                                      const Buffer& origin, Count size) {
  limit_outstanding_operations();
  if (!peer_.is_active() || origin.get_memory_kind() != MemoryKind::host) return std::nullopt;
  Connection& connection = *peer_.connection.get_transport();
  const TransferSegment whole{origin.get_first_byte(),
                              window_.slice(to_integer(target.get_first_byte()), size)};
  std::span segments(&whole, 1);
  std::vector<TransferSegment> parts;
  if (!target.is_contiguous() || !origin.is_contiguous()) {
    // Short data is copied in the call, which an active message does for any layout.
    if (is_short(size)) return std::nullopt;
    const Count min_run_size = connection.get_capabilities().min_remote_run_size;
    std::vector<RemoteRun> target_runs;
    for (const LocalRun run : find_long_runs(Cursor(target), 0, size, min_run_size))
      target_runs.push_back(window_.slice(to_integer(run.data()), std::ssize(run)));
    segments = parts = create_segments(find_long_runs(Cursor(origin), 0, size, min_run_size), target_runs);
    if (parts.empty()) return std::nullopt;
  }
  const TransferState state =
      opcode == RmaOpcode::put ? connection.write(segments, *this) : connection.read(segments, *this);
  if (state == TransferState::declined) return std::nullopt;
  if (state == TransferState::complete) return nullptr;
  ++issued_count_;
  static_assert(max_short_size <= max_copied_write_size);
  if (opcode == RmaOpcode::put && is_short(size)) return nullptr;
  local_completion_count_ = issued_count_;
  return create_request();
}

// Earlier parts may be using `result`, so an error fails the connection instead of the call.
void RdmaChannel::start_atomic(AtomicOpcode opcode, Count word_size, Count offset, Count size,
                               const Byte* operands, const Byte* expected, Byte* result) try {
  for (Count position = 0; position < size;) {
    limit_outstanding_operations();
    has_lost_operations |= !peer_.is_active();
    if (!peer_.is_active()) return;
    if (atomics_connection_ == nullptr) atomics_connection_ = &peer_.connection.connect_by_network();
    // A NIC may take only single words, whatever their size.
    const Count max_size = atomics_connection_->get_capabilities().max_atomic_size;
    const Count length = std::min(size - position, std::max(max_size - max_size % word_size, word_size));
    const auto advance = [&](auto* words) { return words != nullptr ? words + position : nullptr; };
    atomics_connection_->start_atomic({opcode, word_size, window_.slice(offset + position, length),
                                       advance(operands), advance(expected), advance(result)},
                                      *this);
    ++issued_count_;
    if (result != nullptr) local_completion_count_ = issued_count_;
    position += length;
  }
} catch (const std::exception&) {
  has_lost_operations = true;
  peer_.reset_connection(get_current_error());
}

Ref<Request> RdmaChannel::create_request() {
  if (is_idle() && peer_.is_active()) return nullptr;
  const Ref<CompletionRequest> request = peer_.progress.make<CompletionRequest>(*this);
  request->start();
  request->detach();
  if (peer_.protocol.has_ended) on_target_lost();
  return request;
}

void RdmaChannel::wait(Completion completion) {
  const Sequence count = completion == Completion::remote ? issued_count_ : local_completion_count_;
  wait_until(
      peer_.progress, [&] { return completed_count_ >= count; }, [&] { return describe_wait(); });
}

void RdmaChannel::on_transfer_complete() {
  ++completed_count_;
  while (!requests_.empty() && requests_.first()->operation_count <= completed_count_)
    requests_.pop_front()->complete();
}

// The connection is released before the program runs again.
void RdmaChannel::on_target_lost() {
  has_lost_operations |= !is_idle();
  completed_count_ = issued_count_;
  while (CompletionRequest* request = requests_.pop_front()) request->complete_with(peer_.get_error());
}

}  // namespace weft::rma
