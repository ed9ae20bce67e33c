// An ordered set of processes: a map from ranks to indexes in the peer table.
#pragma once

#include <vector>

#include "base/object.hpp"
#include "job/compressed_array.hpp"

namespace weft {

class NodeHierarchy;
enum class NodeLayout : std::uint8_t;
class Peer;
class PeerTable;
class Session;

inline constexpr int no_rank = -1;

// Immutable. A group whose indexes are evenly spaced, as most are, takes constant memory, and any
// other is compressed.
class Group final : public Object {
 public:
  Group() = default;
  // Consecutive ranks of this job.
  Group(PeerTable& table, int first_rank, int size) : table_(&table), size_(size), first_index_(first_rank) {}
  // `table` may be null only if there are no indexes.
  Group(PeerTable* table, std::vector<int> peer_indexes);

  int size() const { return size_; }
  int get_peer_index(int rank) const {
    return peer_indexes_.empty() ? first_index_ + rank * stride_ : peer_indexes_[rank];
  }
  bool has_foreign_peers() const { return !foreign_peers_.empty(); }
  PeerTable* get_peer_table() const { return table_; }

  // These two give no_rank for a process outside the group, in logarithmic time.
  int find_rank(int peer_index) const;
  int find_own_rank() const;

  Ref<Session> session;  // that it comes from; null in the world model

  // NodeHierarchy::get_layout caches these for all communicators of the group.
  mutable OnceFlag layout_flag;
  mutable NodeLayout layout{};
  mutable Ref<const NodeHierarchy> hierarchy;

 private:
  PeerTable* table_ = nullptr;
  int size_ = 0;
  int first_index_ = 0, stride_ = 1;
  CompressedArray peer_indexes_;
  std::vector<Ref<Peer>> foreign_peers_;  // so that their indexes are not reused
  mutable OnceFlag sort_flag_;
  mutable CompressedArray ranks_by_index_;  // sorted on first use
};

}  // namespace weft
