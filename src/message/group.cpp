#include "message/group.hpp"

#include <algorithm>
#include <numeric>

#include "message/peer_table.hpp"

namespace weft {

Group::Group(PeerTable* table, std::vector<int> peer_indexes)
    : table_(table), size_(static_cast<int>(peer_indexes.size())) {
  for (const int index : peer_indexes) {
    if (table->is_foreign(index)) foreign_peers_.emplace_back(table->find(index));
  }
  if (size_ > 0) first_index_ = peer_indexes[0];
  if (size_ > 1) stride_ = peer_indexes[1] - peer_indexes[0];
  const auto is_irregular = [&](int index, int next) { return next - index != stride_; };
  if (std::ranges::adjacent_find(peer_indexes, is_irregular) != peer_indexes.end())
    peer_indexes_ = CompressedArray(std::move(peer_indexes));
}

int Group::find_rank(int peer_index) const {
  if (peer_indexes_.empty()) {
    const int rank = (peer_index - first_index_) / stride_;
    return rank >= 0 && rank < size_ && get_peer_index(rank) == peer_index ? rank : no_rank;
  }
  sort_flag_.run([&] {
    std::vector<int> ranks(size_);
    std::iota(ranks.begin(), ranks.end(), 0);
    std::ranges::sort(ranks, {}, [&](int rank) { return peer_indexes_[rank]; });
    ranks_by_index_ = CompressedArray(std::move(ranks));
  });
  const int position = ranks_by_index_.find_partition_point(
      0, size_, [&](int rank) { return peer_indexes_[rank] < peer_index; });
  const int rank = ranks_by_index_[std::min(position, size_ - 1)];
  return peer_indexes_[rank] == peer_index ? rank : no_rank;
}

int Group::find_own_rank() const { return size_ > 0 ? find_rank(table_->get_self_index()) : no_rank; }

}  // namespace weft
