#include "io/access_pattern.hpp"

#include <algorithm>

#include "base/tuning.hpp"
#include "collective/algorithms.hpp"

namespace weft::io {

AccessPattern::RankPattern AccessPattern::get_local_pattern(const Access& access) {
  RankPattern pattern{};
  if (access.positions.empty()) return pattern;
  const View& view = *access.view;
  pattern.unsupported = !view.is_ascending(access.positions) || !access.get_posix_file().is_regular() ? 1 : 0;
  pattern.span = view.get_span(access.positions);
  pattern.size = access.positions.size();
  pattern.run_count = view.estimate_run_count(access.positions);
  return pattern;
}

Schedule AccessPattern::gather(Collective& c, Access& access) {
  ranks_.resize(c.size());
  RankPattern& local = ranks_[c.get_rank()] = get_local_pattern(access);
  const auto query_size = [&] {
    access.error.attempt([&] { local.file_size = access.get_posix_file().get_size(); });
  };
  if (local.size > 0) co_await access.run_step(c, 0, query_size);
  co_await allgather(c, Buffer::of(ranks_));
  c.require_valid_data();
  for (const RankPattern& pattern : ranks_) {
    span_ = get_hull(span_, pattern.span);
    file_size_ = std::max(file_size_, pattern.file_size);
    unsupported_ |= pattern.unsupported != 0;
    total_size_ += static_cast<double>(pattern.size);
    total_run_count_ += static_cast<double>(pattern.run_count);
    total_span_size_ += static_cast<double>(pattern.span.size());
  }
}

bool AccessPattern::is_interleaved() const {
  std::vector<Range> spans;
  for (const RankPattern& pattern : ranks_) {
    if (pattern.size > 0) spans.push_back(pattern.span);
  }
  std::sort(spans.begin(), spans.end(), [](Range a, Range b) { return a.begin < b.begin; });
  return std::adjacent_find(spans.begin(), spans.end(), [](Range a, Range b) { return a.overlaps(b); }) !=
         spans.end();
}

bool AccessPattern::should_aggregate(const Access& access) const {
  const Hints& hints = access.hints;
  if (unsupported_ || span_.empty()) return false;
  if (hints.get_aggregation(access.kind) == Hints::Choice::always) return true;
  // Extending a file is cheapest in large aligned blocks, and nodes contend for shared stripes.
  const bool prefers_whole_blocks =
      access.kind == AccessKind::write && (span_.end > file_size_ || !access.is_single_node());
  const Count run_size_threshold =
      hints.cb_buffer_size / (prefers_whole_blocks ? 1 : TuningProfile::Io::min_aggregated_runs_per_block);
  if (total_size_ / total_run_count_ >= static_cast<double>(run_size_threshold) || !is_interleaved())
    return false;
  if (access.kind == AccessKind::write) return true;
  // A few ranks read faster from the page cache than from an aggregator.
  const bool should_sieve = hints.sieve_reads != Hints::Choice::never && access.is_single_node() &&
                            total_span_size_ <= TuningProfile::Io::max_sieve_amplification * total_size_;
  return !should_sieve && !is_sparse();
}

}  // namespace weft::io
