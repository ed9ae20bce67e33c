// MPICH's extension for GPU streams.
#pragma once

#include "comm/communicator.hpp"
#include "message/stream_queue.hpp"

namespace weft::api {

// Throws if `comm` has no GPU stream.
StreamQueue& get_stream_queue(const Communicator& comm);

}  // namespace weft::api
