#include "transport/fabric/receive_buffers.hpp"

#include <rdma/fi_errno.h>

#include <algorithm>

namespace weft::fabric {

ReceiveBuffers::ReceiveBuffers(FabricContext& context) : endpoint_(context.endpoint) {
  const bool is_multi = endpoint_.uses_multi_receive();
  BufferPool pool(endpoint_, is_multi ? Tuning::multi_receive_buffer_size : context.max_payload_size, 0);
  for (Count count = is_multi ? Tuning::multi_receive_buffer_count : Tuning::receive_buffer_count; count > 0;
       --count)
    idle_.push(pool.allocate());
}

// A provider fills its buffers in turn, so the fewer are posted, the more of them stay in the CPU's cache.
// One is for a new connection.
void ReceiveBuffers::post() {
  const Count max_posted_count =
      endpoint_.get_capabilities().receives_serially ? connection_count_ + 1 : max_count;
  while (!idle_.empty() && in_use_count_ < max_posted_count) {
    Operation* buffer = idle_.first();
    buffer->use_count = 1;
    const int error = endpoint_.post_receive(*buffer);
    if (error == FI_EAGAIN) return;
    if (error != 0) fail(ErrorClass::other, "libfabric cannot post a receive: {}", fi_strerror(error));
    in_use_.push(idle_.pop());
    ++in_use_count_;
  }
}

std::unique_ptr<Operation> ReceiveBuffers::on_complete(const Completion& completion) {
  Operation& buffer = completion.operation;
  const Count size = completion.error == 0 ? completion.size : 0;
  if (!endpoint_.uses_multi_receive()) {
    buffer.size = std::min(size, buffer.capacity);
    --in_use_count_;
    return OperationQueue::extract(buffer);
  }
  std::unique_ptr<Operation> slice;
  if (size > 0) {
    slice = idle_slices_.empty() ? std::make_unique<Operation>() : idle_slices_.pop();
    slice->parent = &buffer;
    slice->data = completion.data;
    slice->size = std::min(size, buffer.data + buffer.capacity - completion.data);
    ++buffer.use_count;
  }
  if (completion.releases_buffer) release_multi_receive(buffer);
  return slice;
}

void ReceiveBuffers::recycle(std::unique_ptr<Operation> packet) {
  if (packet->parent == nullptr) return idle_.push_front(*packet.release());
  release_multi_receive(*packet->parent);
  idle_slices_.push(std::move(packet));
}

void ReceiveBuffers::release_multi_receive(Operation& buffer) {
  if (--buffer.use_count > 0) return;
  --in_use_count_;
  idle_.push(OperationQueue::extract(buffer));
}

}  // namespace weft::fabric
