#include "message/context.hpp"

#include "message/receive.hpp"

namespace weft {

Context::Context(ProgressContext& progress)
    : Object(ConfinedTo{progress.get_index()}),
      progress_(progress),
      id_(progress.get_contexts().insert(this)) {}

std::string Context::get_name() const {
  if (label == nullptr) return "a freed or internal communicator";
  return label->empty() ? format_text("an unnamed communicator of size {}", group->size()) : *label;
}

void Context::close() {
  if (id_ == 0) return;
  progress_.get_contexts().erase(std::exchange(id_, 0));
  for (Matcher& matcher : matchers_) {
    while (UnexpectedEntry* entry = matcher.get_unexpected_queue().first())
      UnexpectedMessage::dequeue(matcher, *entry)->get_header().discard();
    // A receive that nothing will match would keep itself and its communicator for ever.
    while (PostedEntry* entry = matcher.get_posted_queue().first()) static_cast<Receive*>(entry)->cancel();
  }
}

void Context::discard_messages_from(const Peer& sender) {
  for (Matcher& matcher : matchers_) {
    matcher.get_unexpected_queue().for_each([&](UnexpectedEntry& entry) {
      if (entry.key.peer == sender.index) UnexpectedMessage::dequeue(matcher, entry);
    });
  }
}

const Error* Context::find_source_error(int source, bool is_cancellable) const {
  const PeerTable& peers = progress_.get_peers();
  const auto get_error = [&](const Peer* peer) {
    const bool is_error = peer != nullptr && (is_cancellable ? peer->has_failed() : !peer->is_active());
    return is_error ? &peer->get_error() : nullptr;
  };
  if (source != any_source) return get_error(peers.find(source));
  const Error* first_error = nullptr;
  for (int rank = 0; group != nullptr && rank < group->size(); ++rank) {
    const int index = group->get_peer_index(rank);
    if (index == peers.get_self_index()) continue;
    const Peer* peer = peers.find(index);
    if (peer == nullptr || peer->is_active()) return nullptr;
    if (first_error == nullptr) first_error = get_error(peer);
  }
  return first_error;
}

}  // namespace weft
