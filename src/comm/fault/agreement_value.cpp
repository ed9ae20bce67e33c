#include "comm/fault/agreement_value.hpp"

#include <algorithm>
#include <bit>

namespace weft {
namespace {

using MemberWords = std::array<Count, sizeof(AgreementValue::Member) / sizeof(Count)>;

}  // namespace

void AgreementValue::merge(const AgreementValue& other) {
  flags = {flags[0] & other.flags[0], flags[1] & other.flags[1]};
  oldest_open_sequence = std::min(oldest_open_sequence, other.oldest_open_sequence);
  std::vector<Count> failed, acked;
  std::ranges::set_union(failed_ranks, other.failed_ranks, std::back_inserter(failed));
  std::ranges::set_intersection(acked_ranks, other.acked_ranks, std::back_inserter(acked));
  failed_ranks = std::move(failed);
  acked_ranks = std::move(acked);
  members.insert(members.end(), other.members.begin(), other.members.end());
}

std::vector<Count> AgreementValue::encode() const {
  std::vector<Count> words{flags[0], flags[1], oldest_open_sequence};
  for (const std::vector<Count>* ranks : {&failed_ranks, &acked_ranks}) {
    words.push_back(std::ssize(*ranks));
    words.insert(words.end(), ranks->begin(), ranks->end());
  }
  for (const Member& member : members)
    std::ranges::copy(std::bit_cast<MemberWords>(member), std::back_inserter(words));
  return words;
}

AgreementValue AgreementValue::decode(std::span<const Count> words, int rank_count) {
  const auto take = [&](Count count) {
    if (count < 0 || count > std::ssize(words))
      fail(ErrorClass::intern, "received a truncated agreement value");
    return std::exchange(words, words.subspan(count)).first(count);
  };
  const auto check_rank = [&](Count rank) {
    if (rank < 0 || rank >= rank_count)
      fail(ErrorClass::intern, "received an agreement value with rank {}", rank);
  };
  AgreementValue value;
  std::ranges::copy(take(2), value.flags.begin());
  value.oldest_open_sequence = take(1)[0];
  for (std::vector<Count>* ranks : {&value.failed_ranks, &value.acked_ranks}) {
    std::ranges::copy(take(take(1)[0]), std::back_inserter(*ranks));
    std::ranges::for_each(*ranks, check_rank);
  }
  while (!words.empty()) {
    MemberWords member;
    std::ranges::copy(take(std::ssize(member)), member.begin());
    check_rank(value.members.emplace_back(std::bit_cast<Member>(member)).rank);
  }
  return value;
}

}  // namespace weft
