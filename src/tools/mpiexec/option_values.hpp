// Parsers for option values. Each throws on invalid input, and names the option `name` in the error.
#pragma once

#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "base/system.hpp"
#include "tools/command.hpp"

namespace weft::mpiexec {

inline constexpr int max_rank_count = 1 << 24;

int parse_number(std::string_view name, std::string_view input, int min_value,
                 int max_value = max_rank_count);

Nanoseconds parse_seconds(std::string_view name, std::string_view input);

// The largest number of ranks, up to `max_value`, in a list of numbers, ranges A:B and ranges A:B:STEP.
int select_soft_count(std::string_view list, int max_value);

// Returns the text before and after the first `separator`, both trimmed.
std::pair<std::string_view, std::string_view> split_at(std::string_view input, char separator);

bool starts_with_digit(std::string_view input);

// Interprets a Boolean MCA parameter.
bool is_true(std::string_view input);

// Returns the one of the space-separated `keywords` that `input` equals or uniquely abbreviates, in any case.
std::string match_keyword(std::string_view name, std::string_view input, std::string_view keywords);

struct IndexRange {
  int first;
  int last;
};

// Parses the index of a CPU or another hardware object, or a range of them such as "4-7".
IndexRange parse_index_range(std::string_view name, std::string_view input);

// Expands a list such as "0,4-7".
std::vector<int> parse_index_list(std::string_view name, std::string_view input);

}  // namespace weft::mpiexec
