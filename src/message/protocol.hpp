// The wire protocol of point-to-point messages.
//
// Eager protocol:       sender -- eager(envelope, data) --> receiver
// Rendezvous protocol:  sender -- rts(envelope, first data) --> receiver, which matches it
//                       sender <-- cts -- receiver
//                       sender -- rendezvous_data --> receiver
// With a remote read:   sender -- rts(envelope, registered runs, first data) --> receiver, which matches it
//                       the receiver reads the runs, or else goes on as above
//                       sender <-- cts for no data -- receiver
//
// Data that exceeds one frame goes on in `continuation` frames. Both sides count the messages between two
// processes, and that sequence number identifies one.
#pragma once

#include <cstdint>

#include "transport/connection.hpp"

namespace weft {

enum class FrameKind : std::uint8_t {
  eager,
  rts,              // request to send
  cts,              // clear to send
  rendezvous_data,  // in the order of the CTS frames
  continuation,     // of the stream that the sender's last other frame began
  cancel_request,
  cancel_ack,
  eager_pause,  // the receiver's unexpected budget is exhausted: use only rendezvous
  eager_resume,
  signature,         // the type signature of the next message
  connection_reset,  // the sender cannot continue the connection; the payload says why
  window_access,     // these four are described in rma/protocol.hpp
  window_type,
  window_signal,
  window_reply,
  connect_request,  // to a port
  failure_notice,   // names a rank of this job
  revocation,       // these two are described in comm/fault
  agreement,
  count,
};

// Each subcontext of a context has its own matcher. `setup` is for ranks that agree on something by a user's
// tag within one call. The initialization messages of partitioned requests have such tags too, but may stay
// unmatched across other calls.
enum class Subcontext : std::uint8_t { user, collective, setup, partitioned };
inline constexpr int subcontext_count = 4;

// The flags of `eager` and `rts` frames.
inline constexpr std::uint8_t subcontext_mask = 3;
// The payload of this RTS begins with a Count, and that many RemoteRuns for the data that it does not carry.
inline constexpr std::uint8_t remote_runs_flag = 4;
inline constexpr std::uint8_t signature_flag = 8;
inline constexpr std::uint8_t invalid_data_flag = 16;  // the sender's collective has lost a peer
// The payload of this RTS is a device::IpcDescriptor. The protocol is that of a remote read.
inline constexpr std::uint8_t device_export_flag = 32;

// The flag of a `cts` frame: the message will never be received, since its context has been freed.
inline constexpr std::uint8_t discarded_flag = 1;
inline constexpr std::uint8_t revoked_flag = 2;  // with that: the program has revoked the communicator

using ContextId = std::uint64_t;
using Sequence = std::uint64_t;

// The header of `eager` and `rts` frames.
struct Envelope {
  ContextId context;
  std::int32_t source;  // the sender's rank, as the receiver's status gives it
  std::int32_t tag;
  Count size;
};

struct CtsHeader {
  Sequence message;
  Count requested_size;  // in addition to the data that the RTS carried
};

struct CancelRequestHeader {
  Sequence message;
  ContextId context;
};

struct CancelAckHeader {
  Sequence message;
  std::uint64_t cancelled;
};

inline Subcontext get_subcontext(const Frame& frame) {
  return static_cast<Subcontext>(frame.flags & subcontext_mask);
}

class Peer;

// Runs inside the progress loop: it may queue frames and complete requests, but not wait or release the lock.
// The payload lasts until it returns. If it throws, the connection to the sender fails with that error.
using FrameHandler = void (*)(Peer& sender, const Frame& frame, const Byte* payload);

}  // namespace weft
