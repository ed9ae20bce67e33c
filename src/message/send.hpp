// The sender's side of the eager and rendezvous protocols.
#pragma once

#include "device/staging.hpp"
#include "message/channel.hpp"
#include "message/request.hpp"
#include "message/send_protocol.hpp"

namespace weft {

// The receiver's memory for an unexpected message, beyond its data.
inline constexpr Count message_overhead = 128;

// The eager fast path: injects a small message as one frame. Returns false if it did nothing.
[[gnu::always_inline]] inline bool try_send_fast(const SendAddress& address, const Buffer& data) {
  Peer& peer = *address.peer;
  const Count size = data.size();
  if (address.is_revoked || size > peer.protocol.inject_limit || peer.protocol.eager_credit <= 0 ||
      peer.connection.has_backlog())
    return false;
  if (!peer.connection.get_fast_path().try_inject(address.create_frame(FrameKind::eager, size), data))
    return false;
  peer.protocol.eager_credit -= size + message_overhead;
  ++peer.protocol.messages_sent;
  return true;
}

// A message that has been sent, and can be cancelled until it is matched.
class SendRequest : public Request {
 public:
  // For the last message that try_send_fast sent to this address.
  [[gnu::always_inline]] explicit SendRequest(const SendAddress& address)
      : Request(address.peer->progress),
        // By members: a wider load of a struct that is still in the store buffer waits for the stores to the
        // ring.
        address_{address.peer,       address.context,         address.source,       address.tag,
                 address.subcontext, address.is_data_invalid, address.local_context},
        sequence_(address.peer->protocol.messages_sent - 1) {
    active = true;
  }

  void cancel() final;
  WaitReason describe() const final;

  static void set_frame_handlers(ProgressContext& progress);
  // For an inactive peer: resolves the sends that await its CTS or cancel_ack.
  static void end_sends_to(Peer& receiver);

 protected:
  void begin() override {}
  virtual void on_cts(const CtsHeader& /*cts*/, std::uint8_t /*flags*/) {}
  // The receiver will not read the buffer, or no longer.
  virtual void deregister_memory() {}
  void on_cancel_ack(bool cancelled);
  void fail_with(const Error& error);
  void complete_if_finished();

  SendAddress address_;
  Ref<Peer> receiver_ = address_.peer;
  Sequence sequence_;
  bool is_streaming_ = false, is_awaiting_cts_ = false, is_awaiting_cancel_ack_ = false;
  bool is_undeliverable_ = false;  // it can never be matched, so a cancellation succeeds without asking
};

class Send final : public SendRequest, private SendStream {
 public:
  Send(const SendAddress& address, const Buffer& buffer, SendMode mode = SendMode::standard)
      : SendRequest(address), buffer_(buffer), type_(&buffer.get_type()), mode_(mode) {
    active = false;
  }

  bool is_blocking = false;  // the caller waits for it at once

 private:
  void begin() override;
  const Error* find_revocation() const;
  void start_eager();
  void start_rendezvous(ProtocolSelection selection);
  void await_cts(Sequence message);
  void start_device_rendezvous();
  bool try_register_memory(Count begin);
  bool try_offer_region(std::unique_ptr<MemoryRegion> region);
  void deregister_memory() override { region_.reset(); }
  void send_first_frame(FrameKind kind, Count size, std::uint8_t flags);
  void copy_remaining_data();
  void on_cts(const CtsHeader& cts, std::uint8_t flags) override;
  void defer_data() override;
  void on_complete() override;
  void on_send_failure(const Error& error) override;

  Buffer buffer_;
  TypeRef type_;
  SendMode mode_;
  std::unique_ptr<Byte[]> copy_;
  Ref<device::SendStaging> device_staging_;
  std::unique_ptr<MemoryRegion> region_;
  std::vector<Byte> rts_prefix_;
};

// Sends a copy of at most max_unsplit_payload bytes, without waiting.
void post_message(const SendAddress& address, std::span<const Byte> data);

void send_and_wait(const SendAddress& address, const Buffer& data, SendMode mode);

// Returns when the buffer may be reused.
[[gnu::always_inline]] inline void send(const SendAddress& address, const Buffer& data) {
  if (!try_send_fast(address, data)) send_and_wait(address, data, SendMode::standard);
}

[[gnu::always_inline]] inline Ref<Request> start_send(const SendAddress& address, const Buffer& data,
                                                      SendMode mode = SendMode::standard) {
  ProgressContext& progress = address.peer->progress;
  if (mode == SendMode::standard && try_send_fast(address, data)) return progress.make<SendRequest>(address);
  Ref<Request> request = progress.make<Send>(address, data, mode);
  request->start();
  return request;
}

}  // namespace weft
