// The processes that this one knows. The ranks of its job come first, by rank.
#pragma once

#include <map>
#include <vector>

#include "base/sparse_array.hpp"
#include "message/peer.hpp"

namespace weft {

class PeerTable {
 public:
  PeerTable(ProgressContext& progress, const Job& job) : progress_(progress), job_(job), peers_(job.size()) {}

  int get_self_index() const { return job_.get_rank(); }
  bool is_foreign(int index) const { return index >= job_.size(); }

  // A rank's entry is created on first use, and find() gives null until then.
  Peer& get(int index) {
    Peer* peer = find(index);
    return peer != nullptr ? *peer : create_rank(index);
  }
  Peer* find(int index) const { return peers_.find(index); }
  bool is_active(int index) const { return find(index) == nullptr || find(index)->is_active(); }
  // Adds a process of another job if it is new. Unless the caller keeps a Ref, it may be removed again.
  Peer& get(ProcessId id);

  template <class Visit>
  void for_each(Visit visit) const {
    peers_.for_each(visit);
  }

  template <class Predicate>
  bool has_foreign_peer(Predicate predicate) const {
    return std::ranges::any_of(foreign_indexes_,
                               [&](const auto& entry) { return predicate(*find(entry.second)); });
  }

  // Removes the processes of other jobs that have no connection, and that nothing else refers to.
  void remove_unused();

  // The message counts of the peers that have been removed.
  Sequence removed_messages_sent = 0, removed_messages_received = 0;

 private:
  Peer& create_rank(int rank);

  ProgressContext& progress_;
  const Job& job_;
  SparseArray<Ref<Peer>> peers_;
  std::map<ProcessId, int> foreign_indexes_;
  std::vector<int> free_indexes_;
};

}  // namespace weft
