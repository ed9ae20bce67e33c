#include "comm/groups.hpp"

#include "api/communicators.hpp"
#include "api/freed_handle.hpp"

namespace weft::api {

template <>
void bind_predefined<Kind::group>(Id id) {
  if (id == abi::to_id(MPI_GROUP_EMPTY)) bind<const Group>(MPI_GROUP_EMPTY, *make<Group>());
}

namespace {

std::vector<int> parse_ranges(const Group& group, int n, const int (*ranges)[3]) {
  std::vector<RankRange> parsed;
  for (const auto& range : Array(ranges, "ranges").first(checked_length(n, "n")))
    parsed.push_back({range[0], range[1], range[2]});
  return expand_ranges(group, parsed);
}

void Group_size(const Group& group, int& size) { size = group.size(); }
void Group_rank(const Group& group, int& rank) { rank = to_mpi_rank(group.find_own_rank()); }

void Group_translate_ranks(const Group& group1, int n, Array<const int> ranks1, const Group& group2,
                           Array<int> ranks2) {
  int* translated = ranks2.first(checked_length(n, "n")).data();
  for (const int rank : ranks1.first(n)) {
    if (rank != MPI_PROC_NULL) require_rank(rank, group1.size(), "one of ranks1");
    *translated++ = rank == MPI_PROC_NULL ? rank : to_mpi_rank(group2.find_rank(group1.get_peer_index(rank)));
  }
}

void Group_compare(const Group& group1, const Group& group2, int& result) {
  constexpr int results[] = {MPI_IDENT, MPI_SIMILAR, MPI_UNEQUAL};
  result = results[static_cast<int>(compare(group1, group2))];
}

void Group_union(const Group& group1, const Group& group2, GroupSlot newgroup) {
  return_group(newgroup, create_union(group1, group2));
}
void Group_intersection(const Group& group1, const Group& group2, GroupSlot newgroup) {
  return_group(newgroup, create_intersection(group1, group2));
}
void Group_difference(const Group& group1, const Group& group2, GroupSlot newgroup) {
  return_group(newgroup, create_difference(group1, group2));
}

void Group_incl(const Group& group, int n, Array<const int> ranks, GroupSlot newgroup) {
  return_group(newgroup, include_ranks(group, ranks.first(checked_length(n, "n"))));
}
void Group_excl(const Group& group, int n, Array<const int> ranks, GroupSlot newgroup) {
  std::set<int> excluded;
  for (const int rank : ranks.first(checked_length(n, "n"))) {
    require_rank(rank, group.size(), "one of ranks");
    if (!excluded.insert(rank).second) report_tolerated("MPI_Group_excl: ranks holds {} twice", rank);
  }
  return_group(newgroup, exclude_ranks(group, std::vector(excluded.begin(), excluded.end())));
}
void Group_range_incl(const Group& group, int n, int ranges[][3], GroupSlot newgroup) {
  return_group(newgroup, include_ranks(group, parse_ranges(group, n, ranges)));
}
void Group_range_excl(const Group& group, int n, int ranges[][3], GroupSlot newgroup) {
  return_group(newgroup, exclude_ranks(group, parse_ranges(group, n, ranges)));
}

void Group_free(GroupSlot group) { LingeringHandles<const Group>::free(group, "MPI_Group_free"); }

}  // namespace
}  // namespace weft::api

#include "entries/groups.inc"
