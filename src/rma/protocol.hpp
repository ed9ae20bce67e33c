// The wire protocol of one-sided operations that travel as active messages.
//
// The target executes an origin's operations in order, and counts them. Every frame that it sends back
// carries that count, and so acknowledges all operations up to it. A derived target type is stored in a slot
// at the target before its first use, and operations name the slot.
#pragma once

#include "message/peer.hpp"
#include "reduce/kernel.hpp"

namespace weft::rma {

using WindowId = std::uint32_t;  // each rank has its own for a window, and frames carry the receiver's

enum class RmaOpcode : std::uint8_t { put, get, accumulate, get_accumulate, compare_and_swap };

constexpr bool returns_data(RmaOpcode opcode) {
  return opcode != RmaOpcode::put && opcode != RmaOpcode::accumulate;
}

// A type id is a PredefinedType, or first_derived_type_id plus the index of a slot.
inline constexpr int first_derived_type_id = 256;
inline constexpr int type_slot_count = 64;

// The flags of a `window_signal` frame. A short operation may carry those of the frame that would follow it.
enum class SyncMessage : std::uint8_t {
  none,
  lock_shared,
  lock_exclusive,
  lock_granted,
  unlock,
  post,
  complete,
  fence,
  // The rest belong to Lifecycle. Each request is followed by its responses.
  free_request,
  free_ack,
  in_agreement,
  creation_request,
  created,
  not_created,
};
inline constexpr std::uint8_t ack_request_flag = 0x80;

constexpr std::uint8_t encode_flags(SyncMessage message, bool requests_ack) {
  return static_cast<std::uint8_t>(message) | (requests_ack ? ack_request_flag : 0);
}
constexpr SyncMessage get_sync_message(const Frame& frame) {
  return static_cast<SyncMessage>(frame.flags & ~ack_request_flag);
}
constexpr bool is_ack_requested(const Frame& frame) { return (frame.flags & ack_request_flag) != 0; }

// The header of a `window_access` frame. The operands follow; those of a compare-and-swap are the new value
// and then the expected one.
struct RmaOperation {
  WindowId window;
  std::uint16_t type_id;
  RmaOpcode opcode;
  Operator op;   // `replace` for a put, and `no_op` for a get
  Count offset;  // from the window's base, in bytes
  Count size;    // of the target's data, packed
};

// The header of a `window_type` frame. The serialized type follows, and a size of 0 clears the slot.
struct TypeDefinition {
  WindowId window;
  std::uint32_t slot;
  Count size;
};

// The header of `window_signal` and `window_reply` frames. A reply is for the last operation that it counts.
// Its payload is the data that the operation returns, or the reason why it was rejected.
struct Ack {
  WindowId window;
  std::uint32_t is_rejected = 0;
  Sequence operation_count = 0;
};

// The header of a free_request or a creation_request, whose receiver may no longer know the window.
struct LifecycleRequest {
  WindowId window, sender_window;
  std::uint32_t is_revoked;  // the creation has failed because the program has revoked the communicator
};

// The header of an in_agreement message, with an AgreementId.
struct AgreementNotice {
  WindowId window;
  std::uint32_t progress_index;
  ContextId context;
  Count sequence;
};

// An origin with this many sends, gets or remote accesses outstanding waits, which bounds its memory and the
// target's.
inline constexpr Sequence max_outstanding_count = 4096;

// Data up to this size is copied and not streamed.
inline constexpr Count max_short_size = 256;
constexpr bool is_short(Count size) { return size > 0 && size <= max_short_size; }

// The bytes that follow an RmaOperation.
inline Count get_operand_size(RmaOpcode opcode, Operator op, Count size) {
  if (opcode == RmaOpcode::compare_and_swap) return checked_multiply(2, size);
  return op == Operator::no_op ? 0 : size;
}

inline Count to_integer(const void* address) { return reinterpret_cast<std::intptr_t>(address); }

[[noreturn, gnu::cold]] inline void fail_malformed(const Peer& sender) {
  fail(ErrorClass::intern, "received a malformed one-sided frame from rank {}", sender.id.rank);
}

}  // namespace weft::rma
