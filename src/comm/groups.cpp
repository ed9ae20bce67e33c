#include "comm/groups.hpp"

#include <numeric>

#include "base/count.hpp"
#include "base/error.hpp"

namespace weft {
namespace {

Ref<Group> derive_group(const Group& origin, std::vector<int> peers) {
  Ref<Group> group = make<Group>(origin.get_peer_table(), std::move(peers));
  group->session = origin.session;
  return group;
}

// Appends the peers of `group` that are in `other`, or those that are not.
std::vector<int> select_peers(const Group& group, const Group& other, bool in_other,
                              std::vector<int> peers = {}) {
  for (int rank = 0; rank < group.size(); ++rank) {
    if ((other.find_rank(group.get_peer_index(rank)) != no_rank) == in_other)
      peers.push_back(group.get_peer_index(rank));
  }
  return peers;
}

std::vector<bool> mark_ranks(const Group& group, std::span<const int> ranks) {
  std::vector<bool> marks(group.size());
  for (const int rank : ranks) {
    require_rank(rank, group.size(), "one of the ranks");
    if (marks[rank]) fail(ErrorClass::rank, "rank {} is named twice", rank);
    marks[rank] = true;
  }
  return marks;
}

}  // namespace

GroupComparison compare(const Group& a, const Group& b) {
  if (a.size() != b.size()) return GroupComparison::different;
  GroupComparison comparison = GroupComparison::identical;
  for (int rank = 0; &a != &b && rank < a.size(); ++rank) {
    if (a.get_peer_index(rank) == b.get_peer_index(rank)) continue;
    if (b.find_rank(a.get_peer_index(rank)) == no_rank) return GroupComparison::different;
    comparison = GroupComparison::same_members;
  }
  return comparison;
}

void require_subgroup(const Group& group, const Group& parent) {
  for (int rank = 0; rank < group.size(); ++rank) {
    if (parent.find_rank(group.get_peer_index(rank)) == no_rank)
      fail(ErrorClass::group, "rank {} of group is not in the communicator", rank);
  }
}

void require_rank(int rank, int size, const char* name) {
  if (rank < 0 || rank >= size) fail(ErrorClass::rank, "{} is {}, but there are {} ranks", name, rank, size);
}

Ref<Group> create_union(const Group& a, const Group& b) {
  std::vector<int> peers(a.size());
  for (int rank = 0; rank < a.size(); ++rank) peers[rank] = a.get_peer_index(rank);
  return derive_group(a.size() > 0 ? a : b, select_peers(b, a, false, std::move(peers)));
}

Ref<Group> create_intersection(const Group& a, const Group& b) {
  return derive_group(a, select_peers(a, b, true));
}
Ref<Group> create_difference(const Group& a, const Group& b) {
  return derive_group(a, select_peers(a, b, false));
}

Ref<Group> create_subgroup(const Group& group, std::vector<int> ranks) {
  for (int& rank : ranks) rank = group.get_peer_index(rank);
  return derive_group(group, std::move(ranks));
}

Ref<Group> slice(const Group& group, int first, int size) {
  std::vector<int> ranks(size);
  std::iota(ranks.begin(), ranks.end(), first);
  return create_subgroup(group, std::move(ranks));
}

Ref<Group> include_ranks(const Group& group, std::span<const int> ranks) {
  mark_ranks(group, ranks);
  return create_subgroup(group, {ranks.begin(), ranks.end()});
}

Ref<Group> exclude_ranks(const Group& group, std::span<const int> ranks) {
  const std::vector<bool> excluded = mark_ranks(group, ranks);
  std::vector<int> remaining;
  for (int rank = 0; rank < group.size(); ++rank) {
    if (!excluded[rank]) remaining.push_back(rank);
  }
  return create_subgroup(group, std::move(remaining));
}

std::vector<int> expand_ranges(const Group& group, std::span<const RankRange> ranges) {
  std::vector<int> ranks;
  for (const auto [first, last, stride] : ranges) {
    if (stride == 0 || (stride > 0 ? first > last : first < last))
      fail(ErrorClass::arg, "a stride of {} does not lead from {} to {}", stride, first, last);
    for (Count rank = first; stride > 0 ? rank <= last : rank >= last; rank += stride) {
      require_rank(static_cast<int>(rank), group.size(), "a rank in ranges");
      ranks.push_back(static_cast<int>(rank));
    }
    if (std::ssize(ranks) > group.size()) break;  // some rank is there twice, as the caller will find
  }
  return ranks;
}

}  // namespace weft
