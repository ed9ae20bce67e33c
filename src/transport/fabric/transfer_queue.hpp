// The remote reads, writes and atomic operations of one connection, until they complete.
#pragma once

#include "transport/fabric/context.hpp"

namespace weft::fabric {

// A transfer takes one operation or more, and the last has its completion. Operations retire in order.
class TransferQueue {
 public:
  TransferQueue(FabricContext& context, FabricConnection& connection, fi_addr_t peer)
      : context_(context), connection_(connection), peer_(peer) {}

  // `kind` is read or write. Returns false, with no effect, if the local memory cannot be registered.
  bool try_add(Operation::Kind kind, std::span<const TransferSegment> segments,
               TransferCompletion& completion);
  void add(const AtomicOperation& atomic, TransferCompletion& completion);

  // Posts as many operations as may be in flight. Returns the error number if the provider rejects one.
  int post();
  // If `should_deliver`, the transfers that this completes join the context's arrivals.
  void on_complete(Operation& operation, bool should_deliver);
  void discard_queued();
  // For operations that the provider will never complete, nor execute.
  void abandon_posted();

  bool empty() const { return queued_.empty() && posted_.empty(); }
  bool has_queued() const { return !queued_.empty(); }
  bool is_user_memory_posted() const;

 private:
  std::unique_ptr<Operation> create_buffered(Operation::Kind kind, const RemoteRun& remote);
  bool try_create_in_place(Operation::Kind kind, std::span<const TransferSegment> segments,
                           OperationQueue& operations);
  void enqueue(OperationQueue& operations, TransferCompletion& completion);
  bool overlaps_posted_atomic(const Operation& atomic) const;

  FabricContext& context_;
  FabricConnection& connection_;
  const fi_addr_t peer_;
  OperationQueue queued_, posted_;
  Count posted_count_ = 0;
};

}  // namespace weft::fabric
