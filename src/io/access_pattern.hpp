// The file ranges of all ranks in a collective access, and the choice of two-phase I/O that follows from
// them. The result is identical on all ranks.
#pragma once

#include <vector>

#include "io/access.hpp"

namespace weft::io {

class AccessPattern {
 public:
  // Collective.
  Schedule gather(Collective& c, Access& access);

  // File offsets.
  Range get_span() const { return span_; }
  Range get_span(int rank) const { return ranks_[rank].span; }
  Count get_file_size() const { return file_size_; }

  // Dense data fills its span; sparse data covers less than an eighth of it.
  bool is_dense() const { return !unsupported_ && static_cast<double>(span_.size()) == total_size_; }
  bool is_sparse() const { return static_cast<double>(span_.size()) > 8 * total_size_; }

  bool should_aggregate(const Access& access) const;

 private:
  // Each rank's contribution to the allgather.
  struct RankPattern {
    Range span;
    Count size, run_count;
    Count file_size;
    Count unsupported;  // the view overlaps itself, or the file is a device
  };

  static RankPattern get_local_pattern(const Access& access);
  bool is_interleaved() const;

  std::vector<RankPattern> ranks_;
  Range span_;
  Count file_size_ = 0;
  bool unsupported_ = false;
  double total_size_ = 0, total_run_count_ = 0, total_span_size_ = 0;  // estimates; double avoids overflow
};

}  // namespace weft::io
