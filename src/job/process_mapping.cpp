#include "job/process_mapping.hpp"

#include <algorithm>
#include <charconv>
#include <climits>
#include <cstdint>

#include "base/text.hpp"

namespace weft {
namespace {

// Expands at most rank_count entries, whatever counts the text holds, but validates all of it.
class MappingParser {
 public:
  MappingParser(std::string_view mapping, int rank_count) : rest_(mapping), rank_count_(rank_count) {}

  std::vector<int> parse() {
    if (!consume("(vector,") || !parse_list(0) || rest_ != ")") return {};
    repeat_from(0, INT_MAX);
    return std::move(hosts_);
  }

 private:
  static constexpr int max_depth = 16;

  bool consume(std::string_view token) {
    if (!rest_.starts_with(token)) return false;
    rest_.remove_prefix(token.size());
    return true;
  }

  bool parse_number(int& value) {
    const auto [end, error] = std::from_chars(rest_.data(), rest_.data() + rest_.size(), value);
    rest_.remove_prefix(end - rest_.data());
    return error == std::errc() && value >= 0;
  }

  bool parse_list(int depth) {
    do {
      if (!(consume("[") ? parse_repetition(depth + 1) : parse_hosts())) return false;
    } while (consume(","));
    return true;
  }

  bool parse_repetition(int depth) {
    const size_t start = hosts_.size();
    int repeat_count = 0;
    if (depth > max_depth || !parse_list(depth) || !consume("]x") || !parse_number(repeat_count) ||
        repeat_count == 0)
      return false;
    repeat_from(start, repeat_count);
    return true;
  }

  bool parse_hosts() {
    int first_host = 0;
    int host_count = 1;
    int ranks_per_host = 1;
    const bool is_valid = consume("(")
                              ? parse_number(first_host) && consume(",") && parse_number(host_count) &&
                                    consume(",") && parse_number(ranks_per_host) && consume(")")
                              : parse_number(first_host);
    if (!is_valid || host_count - 1 > INT_MAX - first_host) return false;
    for (std::int64_t i = 0; i < std::int64_t{host_count} * ranks_per_host && hosts_.size() < rank_count_;
         ++i)
      hosts_.push_back(first_host + static_cast<int>(i / ranks_per_host));
    return true;
  }

  // Makes the entries from `start` on occur `repeat_count` times in all.
  void repeat_from(size_t start, int repeat_count) {
    const size_t period = hosts_.size() - start;
    const size_t end = std::min(start + period * repeat_count, rank_count_);
    while (hosts_.size() < end) hosts_.push_back(hosts_[hosts_.size() - period]);
  }

  std::string_view rest_;
  size_t rank_count_;
  std::vector<int> hosts_;
};

// The length of the shortest prefix whose repetition yields `hosts`, by the Knuth-Morris-Pratt prefix
// function.
size_t find_period(std::span<const int> hosts) {
  std::vector<size_t> border_lengths(hosts.size());
  for (size_t i = 1; i < hosts.size(); ++i) {
    size_t length = border_lengths[i - 1];
    while (length > 0 && hosts[i] != hosts[length]) length = border_lengths[length - 1];
    border_lengths[i] = hosts[i] == hosts[length] ? length + 1 : 0;
  }
  return hosts.size() - border_lengths.back();
}

size_t get_run_length(std::span<const int> hosts) {
  return std::ranges::find_if(hosts, [&](int host) { return host != hosts.front(); }) - hosts.begin();
}

}  // namespace

std::vector<int> parse_process_mapping(std::string_view mapping, int rank_count) {
  return MappingParser(mapping, rank_count).parse();
}

std::string format_process_mapping(std::span<const int> hosts) {
  std::string mapping = "(vector";
  for (std::span<const int> rest = hosts.first(find_period(hosts)); !rest.empty();) {
    const int first_host = rest.front();
    const size_t ranks_per_host = get_run_length(rest);
    int host_count = 0;
    for (; !rest.empty() && rest.front() - first_host == host_count && get_run_length(rest) == ranks_per_host;
         ++host_count)
      rest = rest.subspan(ranks_per_host);
    mapping += format_text(",({},{},{})", first_host, host_count, ranks_per_host);
  }
  return mapping + ")";
}

}  // namespace weft
