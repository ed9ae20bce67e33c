// For WEFT_CHECK: a `signature` frame precedes each of the user's messages, and is stored until that is
// matched.
#pragma once

#include <optional>

#include "message/unexpected_message.hpp"

namespace weft {

// For the next message to this peer.
void post_signature(Peer& receiver, const Signature& signature);
void on_signature(Peer& sender, const Frame& frame, const Byte* payload);

// The error, if the message has a signature and that differs from the receive buffer's.
std::optional<Error> compare_signature(const MessageHeader& header, const Datatype& type, Count capacity);

}  // namespace weft
