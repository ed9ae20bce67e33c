#include "message/send_protocol.hpp"

#include "base/settings.hpp"
#include "message/progress_context.hpp"

namespace weft {

ProtocolSelection select_protocol(const Peer& peer, const Cursor& data, SendMode mode, bool is_blocking) {
  const Capabilities& capabilities = peer.connection.get_capabilities();
  const Count size = data.size();
  const bool is_paused = peer.protocol.is_eager_paused;
  const bool is_idle = peer.protocol.awaiting_cts.empty() && !peer.connection.has_pending_streams();

  const Setting& limit = settings::eager_limit;
  const Count factor = !data.is_contiguous() ? capabilities.packed_eager_factor
                       : is_idle             ? capabilities.idle_eager_factor
                                             : 1;
  if (mode != SendMode::synchronous && !is_paused && size <= std::min(limit.value * factor, limit.max_value))
    return {SendProtocol::eager, size};

  // An RTS that carries all the data saves a trip.
  if (size <= max_unsplit_payload && !is_paused) return {SendProtocol::rendezvous, size};
  const Count initial_size =
      is_idle && !is_paused ? std::min({size, capabilities.rts_payload_size, limit.value}) : 0;
  // A sender with nothing else to do may as well share the copying.
  const bool should_offer_read = size - initial_size >= capabilities.min_remote_read_size &&
                                 (!is_blocking || capabilities.should_read_blocking_sends ||
                                  (capabilities.is_same_host && peer.progress.pending_operation_count > 1));
  return {should_offer_read ? SendProtocol::read_rendezvous : SendProtocol::rendezvous, initial_size};
}

}  // namespace weft
