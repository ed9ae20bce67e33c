// The format of PMI_process_mapping, which gives the host of each rank:
//
//   mapping = "(vector," list ")"
//   list    = block { "," block }
//   block   = host | "(" first_host "," host_count "," ranks_per_host ")" | "[" list "]x" repeat_count
//
// A mapping that is shorter than the job repeats.
#pragma once

#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace weft {

// Returns the host of each rank, or an empty vector if `mapping` is malformed or covers no rank.
std::vector<int> parse_process_mapping(std::string_view mapping, int rank_count);

// The inverse. The result is short for block and cyclic layouts. `hosts` must not be empty.
std::string format_process_mapping(std::span<const int> hosts);

}  // namespace weft
