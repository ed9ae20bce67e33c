// The buffers into which packets arrive from all peers. With FI_MULTI_RECV, one takes many packets.
#pragma once

#include "transport/fabric/context.hpp"

namespace weft::fabric {

class ReceiveBuffers {
 public:
  explicit ReceiveBuffers(FabricContext& context);

  void on_new_connection() { ++connection_count_; }
  // Gives idle buffers to the provider.
  void post();

  // Returns an operation whose data is the packet, or null if there is none. Give it back to recycle().
  std::unique_ptr<Operation> on_complete(const Completion& completion);
  void recycle(std::unique_ptr<Operation> packet);

 private:
  void release_multi_receive(Operation& buffer);

  Endpoint& endpoint_;
  Count in_use_count_ = 0;
  Count connection_count_ = 0;  // closed ones too, in case the provider never gives their buffers back
  OperationQueue idle_, in_use_;
  OperationQueue idle_slices_;
};

}  // namespace weft::fabric
