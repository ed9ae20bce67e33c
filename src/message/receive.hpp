// The receiver's side of the eager and rendezvous protocols.
#pragma once

#include "device/staging.hpp"
#include "message/channel.hpp"
#include "message/request.hpp"
#include "message/unexpected_message.hpp"

namespace weft {

class Receive final : public Request, public PostedEntry, private ReceiveStream, private TransferCompletion {
 public:
  [[gnu::always_inline]] Receive(const ReceiveSpec& spec, const Buffer& buffer)
      : Request(spec.context->get_progress()),
        context_(spec.context),
        matcher_(&spec.get_matcher()),
        source_(spec.source),
        subcontext_(spec.subcontext),
        data_(buffer),
        type_(&buffer.get_type()) {
    key = {spec.key.peer, spec.key.tag};
  }

  // For a message that a matched probe has dequeued.
  Receive(UnexpectedMessage::Owner message, const Buffer& buffer)
      : Request(message->get_header().sender->progress),
        source_(message->get_header().envelope.source),
        data_(buffer),
        type_(&buffer.get_type()),
        probed_message_(std::move(message)) {
    key = probed_message_->key;
  }

  // An error in the same call can leave a started receive on the stack.
  ~Receive() override {
    if (!is_done() || is_posted_) [[unlikely]]
      cancel_and_wait();
  }

  // The same as start(), and faster for a new receive that must be posted.
  [[gnu::always_inline]] void start_new() {
    if (!matcher_->get_unexpected_queue().empty() || get_progress().has_faults()) return start();
    mark_started();
    post();
  }

  void cancel() override;
  WaitReason describe() const override;

  static void set_frame_handlers(ProgressContext& progress);
  // For a message that this process sends to itself: if a receive has been posted for it, and no earlier one
  // is on its way, unpacks `data` into that. Returns false if it did nothing.
  static bool try_deliver_locally(const SendAddress& address, std::span<const Byte> data);

  // For a posted receive: completes it with an error if it is revoked, or no process is left to match it.
  // A failure that the program has not acknowledged only *interrupts* a nonblocking wildcard receive, which
  // is then done with ErrorClass::proc_failed_pending, but stays posted until it is resumed.
  void fail_if_unmatchable();
  void resume() {
    if (!is_done()) [[likely]]
      return;
    clear_error();
    reopen();
  }
  // For an inactive peer: fails the receives that await its data.
  static void fail_matched_receives(Peer& sender);

 private:
  void begin() override {
    data_.seek(0);
    if (matcher_ == nullptr) return match(std::move(probed_message_));
    if (UnexpectedEntry* entry = matcher_->find_unexpected(key))
      return match(UnexpectedMessage::dequeue(*matcher_, *entry));
    post();
    if (get_progress().has_faults()) [[unlikely]]
      fail_if_unmatchable();
  }

  [[gnu::always_inline]] void post() {
    is_posted_ = true;
    matcher_->post(*this);
  }

  template <FrameKind kind>
  static void on_message(Peer& sender, const Frame& frame, const Byte* payload);
  [[gnu::noinline]] static void on_message_slow(Peer& sender, const Frame& frame, const Byte* payload,
                                                Context* context, Receive* receive);
  static void on_rendezvous_data(Peer& sender, const Frame& frame, const Byte* payload);

  void match(UnexpectedMessage::Owner message);
  void match(const MessageHeader& header, const Byte* payload, Count length);
  bool try_complete_fast(const Frame& frame, const Byte* payload);
  void end_batch_if_last() const;
  void check_header(const MessageHeader& header);
  void start_rendezvous(const MessageHeader& header, const Byte* payload, Count length);
  bool consume(const Byte* payload, Count length) override;
  void unpack_staged(const Byte* payload, Count size);
  void on_receive_failure(const Error& error) override {
    staging_ = nullptr;
    complete_with(error);
  }
  TransferState read_remaining_data(Peer& sender, std::span<const Byte> prefix, Count begin, Count end);
  TransferState read_to_device(Connection& transport, std::span<const RemoteRun> remote_runs, Count begin,
                               Count end);
  TransferState read_from_device(const Peer& sender, std::span<const Byte> prefix);
  void on_transfer_complete() override;
  void finish_read();
  void unpost();
  void cancel_and_wait();

  Ref<Context> context_;
  Matcher* matcher_ = nullptr;
  int source_;
  Subcontext subcontext_ = Subcontext::user;
  bool is_posted_ = false;
  Cursor data_;
  TypeRef type_;
  Count expected_size_ = 0;  // bytes still to arrive, whether or not they fit
  UnexpectedMessage::Owner probed_message_;
  Ref<UnpackStaging> staging_;
  // Of the message that is being read.
  Peer* sender_;
  Sequence sequence_;
};

// The first peer whose ring has a frame, or null. A fault may be an error of a wildcard receive.
inline Peer* spin_for_sender(ProgressContext& progress, int spin_count) {
  const Connection* connection =
      progress.has_faults() ? nullptr : FastPath::spin_for_sender(progress.get_transports(), spin_count);
  return connection != nullptr ? static_cast<Peer*>(connection->user_context) : nullptr;
}

// The eager fast path: spins briefly for the source's next frame, and consumes it without a request if it is
// a whole message for this receive and for no other. Returns false if it did nothing.
[[gnu::always_inline]] inline bool try_receive_fast(const ReceiveSpec& spec, const Buffer& buffer,
                                                    Status& status) {
  ProgressContext& progress = spec.context->get_progress();
  if (spec.is_revoked || !spec.get_matcher().empty() || !progress.has_no_queued_work()) return false;
  const int spin_count = progress.is_oversubscribed() ? 1 : TuningProfile::Shm::fast_receive_spin_count;
  Cursor cursor(buffer);
  Peer* source = spec.key.peer == any_source ? spin_for_sender(progress, spin_count)
                                             : &progress.get_peers().get(spec.key.peer);
  if (source == nullptr) return false;
  Peer& sender = *source;
  const FastPath& path = sender.connection.get_fast_path();
  const Frame* frame = path.spin_for_frame(progress.get_transports(), spin_count);
  if (frame == nullptr) return false;
  const auto envelope = frame->get_header<Envelope>();
  if (frame->kind != static_cast<std::uint8_t>(FrameKind::eager) ||
      frame->flags != static_cast<std::uint8_t>(spec.subcontext) ||
      envelope.context != spec.context->get_id() || !spec.key.accepts({sender.index, envelope.tag}) ||
      envelope.size != frame->length || envelope.size > cursor.size()) {
    return false;
  }
  cursor.unpack(path.get_payload(*frame), envelope.size);
  path.consume(*frame);
  ++sender.protocol.messages_received;
  status = {envelope.source, envelope.tag, envelope.size};
  return true;
}

// Returns when the message is in the buffer.
Status receive(const ReceiveSpec& spec, const Buffer& buffer);

template <class Visit>
void for_each_posted_receive(Context& context, Visit visit) {
  for (int subcontext = 0; subcontext < subcontext_count; ++subcontext) {
    context.get_matcher(static_cast<Subcontext>(subcontext))
        .get_posted_queue()
        .for_each([&](PostedEntry& entry) { visit(static_cast<Receive&>(entry)); });
  }
}

// The oldest unexpected message that a receive would match now, or null.
inline UnexpectedMessage* find_message(const ReceiveSpec& spec) {
  return static_cast<UnexpectedMessage*>(spec.get_matcher().find_unexpected(spec.key));
}

// Waits or tests for such a message. Throws if there is none and no process is left to send one.
enum class ProbeMode { nonblocking, blocking };
UnexpectedMessage* probe_message(const ReceiveSpec& spec, ProbeMode mode);

WaitReason describe_receive(const ReceiveSpec& spec);

}  // namespace weft
