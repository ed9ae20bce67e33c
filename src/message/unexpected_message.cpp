#include "message/unexpected_message.hpp"

#include "base/settings.hpp"
#include "message/progress_context.hpp"

namespace weft {

void UnexpectedMessage::enqueue(Matcher& matcher, const MessageHeader& header, const Byte* payload,
                                Count length) {
  Peer& sender = *header.sender;
  const Count capacity = header.is_rts ? length : header.envelope.size;
  if (capacity > settings::eager_limit.max_value)
    fail(ErrorClass::intern, "received an eager message of {} bytes, which exceeds every eager limit",
         capacity);
  void* memory = sender.progress.get_pool().allocate(sizeof(UnexpectedMessage) + capacity);
  auto* message = new (memory) UnexpectedMessage(header, capacity);
  message->key = {sender.index, header.envelope.tag};
  if (!message->consume(payload, length)) sender.connection.receive_stream = message;
  matcher.add(*message);
  sender.progress.get_budget().charge(message->get_allocated_size(), sender);
}

// Only programs that cancel pay for the index. The indexed messages are always the oldest of their queue.
UnexpectedMessage* UnexpectedMessage::find(const Matcher& matcher, Peer& sender, Sequence sequence) {
  const List<UnexpectedEntry>& queue = matcher.get_unexpected_queue();
  for (UnexpectedEntry* entry = queue.last(); entry != nullptr; entry = queue.before(*entry)) {
    auto* message = static_cast<UnexpectedMessage*>(entry);
    if (std::exchange(message->is_indexed_, true)) break;
    message->sender_->protocol.cancellable[message->header_.sequence] = message;
  }
  const auto found = sender.protocol.cancellable.find(sequence);
  return found != sender.protocol.cancellable.end() && found->second->ListNode<>::is_linked() ? found->second
                                                                                              : nullptr;
}

bool UnexpectedMessage::consume(const Byte* payload, Count length) {
  length = std::min(length, capacity_ - received_size_);
  copy_bytes(reinterpret_cast<Byte*>(this + 1) + received_size_, payload, length);
  received_size_ += length;
  return received_size_ == capacity_;
}

void UnexpectedMessage::Deleter::operator()(UnexpectedMessage* message) const {
  const Count size = message->get_allocated_size();
  Peer& sender = *message->sender_;
  ProgressContext& progress = sender.progress;
  if (sender.connection.receive_stream == message) sender.connection.receive_stream = nullptr;
  if (message->is_indexed_) [[unlikely]]
    sender.protocol.cancellable.erase(message->header_.sequence);
  message->~UnexpectedMessage();
  progress.get_pool().release(message, size);
  progress.get_budget().refund(size);
}

}  // namespace weft
