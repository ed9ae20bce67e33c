// Open MPI's rank files, whose lines have the form "rank 3=HOST slot=SLOT_LIST".
#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "tools/mpiexec/hosts.hpp"
#include "tools/mpiexec/option_values.hpp"

namespace weft::mpiexec {

struct RankFileEntry {
  Host host;
  std::string slot_list;  // empty if the rank is not bound
};

// Returns the entries by rank.
std::map<int, RankFileEntry> read_rank_file(const std::string& path);

// Logical indexes. Those of the processing elements count within each of `packages`, if it is set.
struct SlotRange {
  std::optional<IndexRange> packages;
  std::optional<IndexRange> elements;  // unset for all
};

// Parses a list such as "0-2,5", "1:0,1", "0:*" or "0:1;1:1", where a package precedes a colon.
std::vector<SlotRange> parse_slot_list(std::string_view input);

}  // namespace weft::mpiexec
