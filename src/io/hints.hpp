// The info hints of a file. Unknown keys and invalid values are ignored.
#pragma once

#include "comm/info.hpp"
#include "io/posix_file.hpp"

namespace weft::io {

// Trivially copyable, because rank 0 broadcasts its hints.
struct Hints {
  enum class Choice : std::int32_t { automatic, always, never };

  Hints() = default;
  Hints(int rank_count, int node_count, const Striping& striping);

  void parse(const Info* info, int rank_count);
  void export_to(Info& info) const;
  Choice get_aggregation(AccessKind kind) const {
    return kind == AccessKind::read ? aggregate_reads : aggregate_writes;
  }

  Count cb_buffer_size = 0;  // the bytes of the file that an aggregator handles at a time
  std::int32_t aggregator_count = 0;
  Choice aggregate_reads = Choice::automatic;
  Choice aggregate_writes = Choice::automatic;
  Choice sieve_reads = Choice::automatic;
  Striping striping;  // the file's actual layout
};

// Returns the mode bits for a new file, from the hint file_perm.
int parse_permissions(const Info* info);

// Returns the layout that the hints request for a new file.
Striping parse_striping(const Info* info);

}  // namespace weft::io
