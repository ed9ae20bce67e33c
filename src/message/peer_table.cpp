#include "message/peer_table.hpp"

#include "message/progress_context.hpp"

namespace weft {

Peer& PeerTable::create_rank(int rank) {
  peers_.set(rank, make<Peer>(progress_, ProcessId{job_.get_process_id().job, rank}, rank, false));
  return *find(rank);
}

Peer& PeerTable::get(ProcessId id) {
  if (id.job == job_.get_process_id().job) {
    if (id.rank < 0 || id.rank >= job_.size()) fail(ErrorClass::intern, "this job has no rank {}", id.rank);
    return get(static_cast<int>(id.rank));
  }
  if (const auto entry = foreign_indexes_.find(id); entry != foreign_indexes_.end())
    return *find(entry->second);
  if (free_indexes_.empty()) {
    peers_.grow(peers_.size() + 1);
    free_indexes_.push_back(peers_.size() - 1);
  }
  const int index = free_indexes_.back();
  peers_.set(index, make<Peer>(progress_, id, index, true));
  foreign_indexes_[id] = index;
  free_indexes_.pop_back();
  return *find(index);
}

void PeerTable::remove_unused() {
  std::erase_if(foreign_indexes_, [&](const auto& entry) {
    const auto& [id, index] = entry;
    const Peer& peer = *find(index);
    if (peer.is_shared() || peer.connection.get_transport() != nullptr || peer.connection.is_linked())
      return false;
    removed_messages_sent += peer.protocol.messages_sent;
    removed_messages_received += peer.protocol.messages_received;
    progress_.get_transports().remove_peer(id);
    free_indexes_.push_back(index);
    peers_.set(index, nullptr);
    return true;
  });
}

}  // namespace weft
