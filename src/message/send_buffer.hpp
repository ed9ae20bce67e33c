// Buffered sends. The attached size limits them; the copies themselves are in Weft's own memory.
#pragma once

#include <set>

#include "message/channel.hpp"
#include "message/request.hpp"

namespace weft {

class SendBuffer final : public Object {
 public:
  static constexpr Count automatic = max_count;

  // Each message takes `overhead` bytes beyond its data.
  SendBuffer(void* user_address, Count user_capacity, Count overhead)
      : address(user_address), capacity(user_capacity), overhead_(overhead) {}

  // Sends a copy of the data, or throws if that does not fit. The result is only for cancelling.
  Ref<Request> send(const SendAddress& destination, const Buffer& data);

  // A request that is done when the messages that are buffered at its start have been sent.
  Ref<Request> create_flush_request(ProgressContext& progress);

  void* const address;
  const Count capacity;

 private:
  class Delivery;
  class Flush;

  Count overhead_;
  Count used_size_ = 0;
  Sequence next_id_ = 0;
  std::set<Sequence> pending_ids_;
  std::optional<Error> error_;  // of the first message that failed since the last flush
};

}  // namespace weft
