// What a blocked rank publishes to the other ranks of its host, and to its launcher.
#pragma once

#include <atomic>
#include <string>
#include <vector>

#include "base/count.hpp"

namespace weft {

// Describes a wait. Ranks are kept apart from the text, so that a report can print them relative to the
// waiting rank.
class WaitReason {
 public:
  WaitReason() = default;
  WaitReason(const char* text) : text_(text) {}
  WaitReason(std::string text) : text_(std::move(text)) {}

  // Reads as "PREFIX rank RANK" and then the suffix.
  WaitReason(std::string_view prefix, int rank, std::string_view suffix = {});

  WaitReason& operator+=(const WaitReason& other);

  bool empty() const { return text_.empty(); }
  std::string to_string() const;
  // Prints each rank as its distance from `origin` around a ring of `rank_count`, as in "r+1".
  std::string to_relative_string(int origin, int rank_count) const;

 private:
  friend struct WaitState;

  struct Operand {
    int offset;  // in the text
    int rank;
  };

  template <class FormatRank>
  std::string insert_ranks(FormatRank format_rank) const;

  std::string text_;
  std::vector<Operand> operands_;
};

// Lives in shared memory, and only its rank writes it. Its initial state is all zeroes.
struct alignas(2 * cache_line_size) WaitState {
  // The reason is empty unless the rank sleeps in a call. A load may mix two stores if the rank is running.
  void store_reason(const WaitReason& reason);
  WaitReason load_reason() const;

  // Nonzero while only another rank can unblock this one. Each such period has its own value.
  std::atomic<std::uint64_t> blocked_epoch;
  std::atomic<std::uint64_t> empty_poll_count;
  std::atomic<Count> frames_in_flight;  // sent minus received, so the sum over all ranks is the network's

 private:
  std::atomic<WaitReason::Operand> operands_[10];  // end with an offset of 0
  std::atomic<char> text_[384];
};

// A line for each group of ranks with the same reason. `reasons` is indexed by rank.
std::string format_wait_report(const std::vector<WaitReason>& reasons);

}  // namespace weft
