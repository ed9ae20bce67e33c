// A send and a receive that complete as one, as in MPI_Sendrecv.
#pragma once

#include <optional>

#include "message/channel.hpp"
#include "message/request.hpp"

namespace weft {

// A side that is absent does nothing.
struct Exchange {
  std::optional<SendAddress> destination;
  Buffer outgoing;
  std::optional<ReceiveSpec> source;
  Buffer incoming;

  // `in_place` says that the two buffers are the same.
  Ref<Request> create_request(ProgressContext& progress, bool in_place) const;

  void run(ProgressContext& progress) const {
    const Ref<Request> request = create_request(progress, false);
    request->start();
    request->wait();
  }
};

}  // namespace weft
