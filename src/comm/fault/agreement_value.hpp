// What the ranks of an agreement contribute, and what they decide.
#pragma once

#include <array>
#include <span>
#include <vector>

#include "message/protocol.hpp"

namespace weft {

struct AgreementValue {
  // The order of merging does not matter, and neither does merging a contribution twice.
  void merge(const AgreementValue& other);

  std::vector<Count> encode() const;
  // Throws unless `words` is an encoding for a group of this size.
  static AgreementValue decode(std::span<const Count> words, int rank_count);

  struct Member {
    Count rank;
    std::array<ContextId, 3> context_ids;
  };

  std::array<Count, 2> flags = {-1, -1};  // merged by bitwise and
  Count oldest_open_sequence = 0;         // no rank waits in an earlier agreement
  std::vector<Count> failed_ranks = {};   // sorted; those that any rank knows of
  std::vector<Count> acked_ranks = {};    // sorted; those that every rank has acknowledged
  std::vector<Member> members = {};       // of a shrunken communicator
};

}  // namespace weft
