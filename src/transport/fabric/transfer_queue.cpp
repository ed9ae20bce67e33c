#include "transport/fabric/transfer_queue.hpp"

#include <rdma/fi_errno.h>

#include <algorithm>
#include <cstring>

namespace weft::fabric {

using Kind = Operation::Kind;

static_assert(max_copied_write_size <= Tuning::small_payload_size);

// Short data passes through a packet buffer, which is registered already.
std::unique_ptr<Operation> TransferQueue::create_buffered(Kind kind, const RemoteRun& remote) {
  std::unique_ptr<Operation> operation = context_.small_buffers.allocate();
  operation->kind = kind;
  operation->size = remote.size;
  operation->transfer = {};
  operation->transfer.add_segment(operation->data, remote);
  return operation;
}

bool TransferQueue::try_create_in_place(Kind kind, std::span<const TransferSegment> segments,
                                        OperationQueue& operations) {
  Endpoint& endpoint = context_.endpoint;
  const Count max_size = endpoint.get_max_message_size();
  for (const TransferSegment& segment : segments) {
    for (Count offset = 0, size = 0; offset < segment.remote.size; offset += size) {
      Operation* last = operations.last();
      if (last == nullptr || last->transfer.segment_count == endpoint.get_max_segment_count() ||
          last->size == max_size) {
        operations.push(std::make_unique<Operation>());
        last = operations.last();
        last->kind = kind;
      }
      size = std::min(segment.remote.size - offset, max_size - last->size);
      if (endpoint.needs_local_registration() || segment.device != no_device) {
        SharedRegistration& registration = last->transfer.registrations[last->transfer.segment_count];
        registration = context_.acquire_registration(LocalRun(segment.local + offset, size),
                                                     kind == Kind::read ? FI_READ : FI_WRITE, segment.device);
        if (!registration) return false;
      }
      last->transfer.add_segment(segment.local + offset, segment.remote.slice(offset, size));
      last->size += size;
    }
  }
  return true;
}

void TransferQueue::enqueue(OperationQueue& operations, TransferCompletion& completion) {
  operations.last()->transfer.completion = &completion;
  while (std::unique_ptr<Operation> operation = operations.pop()) {
    operation->connection = &connection_;
    operation->is_complete = false;
    context_.begin_transfer(operation->size);
    queued_.push(std::move(operation));
  }
  context_.statistics.has_sent = true;
  ++context_.statistics.frames_in_flight;
}

bool TransferQueue::try_add(Kind kind, std::span<const TransferSegment> segments,
                            TransferCompletion& completion) {
  OperationQueue operations;
  const TransferSegment& first = segments.front();
  if (segments.size() == 1 && first.device == no_device && first.remote.size <= Tuning::small_payload_size) {
    operations.push(create_buffered(kind, first.remote));
    if (kind == Kind::write) std::memcpy(operations.last()->data, first.local, first.remote.size);
    if (kind == Kind::read) operations.last()->transfer.result = first.local;
  } else if (!try_create_in_place(kind, segments, operations)) {
    return false;
  }
  enqueue(operations, completion);
  ++(kind == Kind::read ? context_.statistics.read_count : context_.statistics.write_count);
  return true;
}

void TransferQueue::add(const AtomicOperation& atomic, TransferCompletion& completion) {
  OperationQueue operations;
  operations.push(create_buffered(Kind::atomic, atomic.target));
  Operation& operation = *operations.last();
  operation.transfer.opcode = atomic.opcode;
  operation.transfer.word_size = atomic.word_size;
  operation.transfer.result = atomic.result;
  if (atomic.opcode != AtomicOpcode::read)
    std::memcpy(operation.get_operands(), atomic.operands, operation.size);
  if (atomic.opcode == AtomicOpcode::compare_and_swap)
    std::memcpy(operation.get_expected_values(), atomic.expected, operation.size);
  enqueue(operations, completion);
  ++context_.statistics.atomic_count;
}

// Few providers keep all atomic operations in order.
bool TransferQueue::overlaps_posted_atomic(const Operation& atomic) const {
  const fi_rma_iov& target = atomic.transfer.remote[0];
  return posted_.contains([&](const Operation& posted) {
    const fi_rma_iov& other = posted.transfer.remote[0];
    return posted.kind == Kind::atomic && !posted.is_complete && other.addr < target.addr + target.len &&
           target.addr < other.addr + other.len;
  });
}

int TransferQueue::post() {
  while (Operation* next = queued_.first()) {
    if (posted_count_ == Tuning::max_posted_transfer_count ||
        (next->kind == Kind::atomic && overlaps_posted_atomic(*next)))
      break;
    const int error = context_.endpoint.post_transfer(*next, peer_);
    if (error != 0) return error == FI_EAGAIN ? 0 : error;
    posted_.push(queued_.pop());
    ++posted_count_;
  }
  return 0;
}

void TransferQueue::on_complete(Operation& operation, bool should_deliver) {
  context_.end_transfer();
  operation.transfer.registrations = {};  // before the user has the memory back
  operation.is_complete = true;
  while (!posted_.empty() && posted_.first()->is_complete) {
    std::unique_ptr<Operation> first = posted_.pop();
    --posted_count_;
    if (should_deliver && first->transfer.completion != nullptr) context_.arrivals.push(std::move(first));
  }
}

void TransferQueue::discard_queued() {
  while (queued_.pop()) context_.end_transfer();
}

void TransferQueue::abandon_posted() {
  posted_.for_each([](Operation& operation) { operation.release_memory(); });
}

bool TransferQueue::is_user_memory_posted() const {
  return posted_.contains(
      [](const Operation& operation) { return !operation.is_complete && !operation.memory; });
}

}  // namespace weft::fabric
