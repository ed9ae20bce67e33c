// Groups as sets. Nothing here takes more than n log n steps, and a result is of its first operand's session.
#pragma once

#include <span>

#include "message/group.hpp"

namespace weft {

// From the most alike to the least.
enum class GroupComparison { identical, same_members, different };

struct RankRange {
  int first, last, stride;
};

// Or no_rank.

GroupComparison compare(const Group& a, const Group& b);
void require_subgroup(const Group& group, const Group& whole);
void require_rank(int rank, int size, const char* name);

Ref<Group> create_union(const Group& a, const Group& b);
Ref<Group> create_intersection(const Group& a, const Group& b);
Ref<Group> create_difference(const Group& a, const Group& b);

// These two take ranks that are known to be valid and distinct.
Ref<Group> create_subgroup(const Group& group, std::vector<int> ranks);
Ref<Group> slice(const Group& group, int first, int size);

// These check what the user gave.
Ref<Group> include_ranks(const Group& group, std::span<const int> ranks);
Ref<Group> exclude_ranks(const Group& group, std::span<const int> ranks);
std::vector<int> expand_ranges(const Group& group, std::span<const RankRange> ranges);

}  // namespace weft
