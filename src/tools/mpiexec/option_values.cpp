#include "tools/mpiexec/option_values.hpp"

#include <algorithm>

#include "job/hwloc/topology.hpp"

namespace weft::mpiexec {

int parse_number(std::string_view name, std::string_view input, int min_value, int max_value) {
  std::int64_t number = 0;
  if (!parse_integer(trim(input), number) || number < min_value || number > max_value) {
    fail(ErrorClass::arg, "{} is '{}', but must be a number from {} to {}", name, input, min_value,
         max_value);
  }
  return static_cast<int>(number);
}

Nanoseconds parse_seconds(std::string_view name, std::string_view input) {
  constexpr int max_digit_count = 9;
  const std::string_view number = trim(input);
  const std::string_view whole = number.substr(0, number.find('.'));
  std::string fraction(number.substr(std::min(whole.size() + 1, number.size())));
  if (number.find_first_of("0123456789") == std::string_view::npos || whole.size() > max_digit_count ||
      format_text("{}{}", whole, fraction).find_first_not_of("0123456789") != std::string::npos) {
    fail(ErrorClass::arg, "{} is '{}', but must be a number of seconds", name, input);
  }
  fraction.resize(max_digit_count, '0');
  Nanoseconds time = 0;
  parse_integer(format_text("{}{}", whole, fraction), time);
  return time;
}

int select_soft_count(std::string_view list, int max_value) {
  int largest = 0;
  for (const std::string& range : split(list, ",")) {
    std::vector<int> numbers;
    for (const std::string& part : split(range, ":"))
      numbers.push_back(parse_number("-soft", part, -max_rank_count));
    const int step = numbers.size() == 3 ? numbers[2] : 1;
    if (numbers.empty() || numbers.size() > 3 || step == 0) {
      fail(ErrorClass::arg, "-soft has '{}', but takes only A, A:B and A:B:STEP", range);
    }
    const int last = numbers[numbers.size() > 1 ? 1 : 0];
    for (int count = numbers[0]; step > 0 ? count <= last : count >= last; count += step) {
      if (count <= max_value) largest = std::max(largest, count);
    }
  }
  if (largest == 0) fail(ErrorClass::arg, "-soft {} allows no number of ranks from 1 to {}", list, max_value);
  return largest;
}

std::pair<std::string_view, std::string_view> split_at(std::string_view input, char separator) {
  const std::string_view head = input.substr(0, input.find(separator));
  return {trim(head), trim(input.substr(std::min(head.size() + 1, input.size())))};
}

bool starts_with_digit(std::string_view input) {
  return !input.empty() && input[0] >= '0' && input[0] <= '9';
}

bool is_true(std::string_view input) {
  const std::string value = to_lower_case(trim(input));
  return value == "true" || value == "t" || value == "yes" || value == "y" || value == "enabled" ||
         (starts_with_digit(value) && value != "0");
}

std::string match_keyword(std::string_view name, std::string_view input, std::string_view keywords) {
  const std::string prefix = to_lower_case(trim(input));
  const StringList candidates = split(keywords, " ");
  StringList matches;
  for (const std::string& keyword : candidates) {
    if (keyword == prefix) return keyword;
    if (keyword.starts_with(prefix)) matches.push_back(keyword);
  }
  if (matches.size() != 1)
    fail(ErrorClass::arg, "{} has '{}', but Weft supports only {}", name, input, join_with(candidates, ", "));
  return matches.front();
}

IndexRange parse_index_range(std::string_view name, std::string_view input) {
  const std::string subject = format_text("an index in {}", name);
  const auto [first, last] = split_at(input, '-');
  IndexRange range{};
  range.first = range.last = parse_number(subject, first, 0, CpuSet::capacity - 1);
  if (input.find('-') != std::string_view::npos)
    range.last = parse_number(subject, last, range.first, CpuSet::capacity - 1);
  return range;
}

std::vector<int> parse_index_list(std::string_view name, std::string_view input) {
  std::vector<int> indexes;
  for (const std::string& entry : split(input, ",")) {
    const IndexRange range = parse_index_range(name, entry);
    for (int index = range.first; index <= range.last; ++index) indexes.push_back(index);
    if (indexes.size() > CpuSet::capacity)
      fail(ErrorClass::arg, "{} lists more than {} indexes", name, CpuSet::capacity);
  }
  if (indexes.empty()) fail(ErrorClass::arg, "{} needs a list of indexes, such as 0,4-7", name);
  return indexes;
}

}  // namespace weft::mpiexec
