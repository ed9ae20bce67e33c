#include "job/wait_state.hpp"

#include <algorithm>
#include <map>

namespace weft {
namespace {

constexpr size_t max_line_count = 40;
constexpr size_t max_range_count = 8;
constexpr size_t min_relative_group_size = 3;

using Ranks = std::vector<int>;

// As in "ranks 0-3, 7".
std::string format_ranks(const Ranks& ranks) {
  std::string text = ranks.size() == 1 ? "rank " : "ranks ";
  for (size_t first = 0, last = 0, range_count = 0; first < ranks.size(); first = ++last) {
    if (range_count++ == max_range_count) return format_text("{} and {} more", text, ranks.size() - first);
    while (last + 1 < ranks.size() && ranks[last + 1] == ranks[last] + 1) ++last;
    text += format_text("{}{}", first > 0 ? ", " : "", ranks[first]);
    if (last > first) text += format_text("-{}", ranks[last]);
  }
  return text;
}

}  // namespace

WaitReason::WaitReason(std::string_view prefix, int rank, std::string_view suffix)
    : text_(format_text("{} rank ", prefix)), operands_{{static_cast<int>(text_.size()), rank}} {
  text_ += suffix;
}

WaitReason& WaitReason::operator+=(const WaitReason& other) {
  for (const auto [offset, rank] : other.operands_)
    operands_.push_back({static_cast<int>(text_.size()) + offset, rank});
  text_ += other.text_;
  return *this;
}

template <class FormatRank>
std::string WaitReason::insert_ranks(FormatRank format_rank) const {
  std::string text = text_;
  for (auto operand = operands_.rbegin(); operand != operands_.rend(); ++operand) {
    if (operand->offset <= std::ssize(text_)) text.insert(operand->offset, format_rank(operand->rank));
  }
  return text;
}

std::string WaitReason::to_string() const {
  return insert_ranks([](int rank) { return std::to_string(rank); });
}

std::string WaitReason::to_relative_string(int origin, int rank_count) const {
  return insert_ranks([&](int rank) {
    const Count distance = (Count{rank} % rank_count - origin + rank_count) % rank_count;
    return format_text("r{:+}", 2 * distance <= rank_count ? distance : distance - rank_count);
  });
}

void WaitState::store_reason(const WaitReason& reason) {
  size_t length = std::min(reason.text_.size(), std::size(text_) - 1);
  if (reason.operands_.size() > std::size(operands_))
    length = std::min<size_t>(length, reason.operands_[std::size(operands_)].offset - 1);
  for (size_t index = 0; index < std::size(operands_); ++index) {
    operands_[index].store(index < reason.operands_.size() ? reason.operands_[index] : WaitReason::Operand{},
                           std::memory_order_relaxed);
  }
  text_[length].store('\0', std::memory_order_relaxed);
  for (size_t index = length; index-- > 0;)
    text_[index].store(reason.text_[index], std::memory_order_release);
}

WaitReason WaitState::load_reason() const {
  WaitReason reason;
  for (const std::atomic<char>& slot : text_) {
    const char character = slot.load(std::memory_order_acquire);
    if (character == '\0') break;
    reason.text_ +=
        static_cast<unsigned char>(character) < ' ' ? ' ' : character;  // users name communicators
  }
  for (const WaitReason::Operand operand : operands_) {
    if (operand.offset > 0) reason.operands_.push_back(operand);
  }
  return reason;
}

std::string format_wait_report(const std::vector<WaitReason>& reasons) {
  const auto rank_count = static_cast<int>(reasons.size());
  std::map<std::string, Ranks> by_text, by_relative_text;
  for (int rank = 0; rank < rank_count; ++rank) by_text[reasons[rank].to_string()].push_back(rank);
  std::map<Ranks, std::string> lines;
  for (const auto& [text, ranks] : by_text) {
    if (ranks.size() > 1 || text.empty()) {
      lines[ranks] = text.empty() ? "not blocked in MPI" : text;
    } else {
      by_relative_text[reasons[ranks[0]].to_relative_string(ranks[0], rank_count)].push_back(ranks[0]);
    }
  }
  for (auto& [text, ranks] : by_relative_text) {
    std::ranges::sort(ranks);
    if (ranks.size() >= min_relative_group_size) {
      lines[ranks] = text + ", for each rank r";
    } else {
      for (const int rank : ranks) lines[{rank}] = reasons[rank].to_string();
    }
  }
  std::string report;
  for (size_t line_count = 0; const auto& [ranks, text] : lines) {
    if (line_count++ == max_line_count)
      return format_text("{}\n  and {} more groups of ranks", report, lines.size() - max_line_count);
    report += format_text("\n  {}: {}", format_ranks(ranks), text);
  }
  return report;
}

}  // namespace weft
