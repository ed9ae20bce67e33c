// Selects the protocol of a send, from its size and mode and the capabilities of its connection.
#pragma once

#include "message/peer.hpp"

namespace weft {

// A copying send no longer needs its buffer once it has started: it copies what cannot be sent at once.
enum class SendMode { standard, synchronous, copying };

enum class SendProtocol { eager, rendezvous, read_rendezvous };

struct ProtocolSelection {
  SendProtocol protocol;
  Count initial_size;  // the bytes that are sent before a CTS
};

// The connection must be open.
ProtocolSelection select_protocol(const Peer& peer, const Cursor& data, SendMode mode, bool is_blocking);

}  // namespace weft
