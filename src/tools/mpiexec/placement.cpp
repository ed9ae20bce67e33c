#include "tools/mpiexec/placement.hpp"

#include <algorithm>
#include <span>

#include "job/hwloc/topology.hpp"
#include "tools/mpiexec/option_values.hpp"

namespace weft::mpiexec {
namespace {

// Splits at colons. The result has at least one element.
StringList split_qualifiers(std::string_view input) {
  StringList parts = split(input, ":");
  if (parts.empty()) parts.emplace_back();
  return parts;
}

// Parses "0+2,4-7,1": a comma separates ranks, and a plus sign the CPUs of one rank.
std::vector<std::vector<int>> parse_user_binding(std::string_view name, std::string_view input) {
  std::vector<std::vector<int>> cpus_by_rank;
  std::size_t cpu_count = 0;
  for (const std::string& cpus : split(input, ",")) {
    cpu_count += cpus_by_rank.emplace_back(parse_index_list(name, replace_all(cpus, "+", ","))).size();
    if (cpu_count > max_rank_count) fail(ErrorClass::arg, "{} lists more than {} CPUs", name, max_rank_count);
  }
  if (cpus_by_rank.empty()) fail(ErrorClass::arg, "{} user: must be followed by a list of CPUs", name);
  return cpus_by_rank;
}

}  // namespace

Level to_level(std::string_view keyword) {
  constexpr std::pair<std::string_view, Level> levels[] = {
      {"none", Level::none},       {"hwthread", Level::hwthread}, {"core", Level::core},
      {"l1cache", Level::l1cache}, {"l2cache", Level::l2cache},   {"l3cache", Level::l3cache},
      {"l4cache", Level::l4cache}, {"l5cache", Level::l5cache},   {"numa", Level::numa},
      {"package", Level::package}, {"socket", Level::package},    {"machine", Level::machine},
      {"board", Level::machine},
  };
  for (const auto& [name, level] : levels) {
    if (name == keyword) return level;
  }
  return Level::automatic;
}

std::string match_level(std::string_view name, std::string_view input, std::string_view other_keywords) {
  std::string keyword = to_lower_case(input);
  if (keyword.starts_with('l') && keyword.size() == 8 && keyword.ends_with("cache") &&
      std::string_view("diu").find(keyword[2]) != std::string_view::npos) {
    keyword.erase(2, 1);
  }
  return match_keyword(name, keyword, format_text("{} {}", level_keywords, other_keywords));
}

void parse_binding(std::string_view name, std::string_view input, Placement& placement) {
  const StringList parts = split_qualifiers(input);
  const std::string keyword = match_level(name, parts[0], "slot node rr user cpu-list cpulist");
  Binding& binding = placement.binding = {.level = to_level(keyword)};
  if (keyword == "rr" || keyword == "user") binding.level = Level::hwthread;
  binding.follows_cpu_numbers = keyword == "rr";
  if (keyword == "user") {
    binding.cpus_by_rank =
        parse_user_binding(name, input.substr(std::min(parts[0].size() + 1, input.size())));
    return;
  }
  for (const std::string& part : std::span(parts).subspan(1)) {
    for (const std::string& qualifier : split(part, ",")) {
      if (starts_with_digit(qualifier)) {
        binding.width = parse_number(format_text("the count in {}", name), qualifier, 1, CpuSet::capacity);
        continue;
      }
      const std::string flag =
          match_keyword(name, qualifier, "overload-allowed oversubscribe if-supported ordered");
      if (flag == "ordered") placement.is_pe_list_ordered = true;
      if (flag.starts_with("over")) binding.allows_overload = true;
    }
  }
}

Ranking parse_ranking(std::string_view name, std::string_view input) {
  using Order = Ranking::Order;
  const StringList parts = split_qualifiers(input);
  const std::string keyword = match_level(name, parts[0], "slot node fill span");
  Ranking ranking{Order::by_object, to_level(keyword), keyword == "span"};
  if (keyword == "none") ranking = {};
  if (keyword == "slot") ranking.order = Order::by_slot;
  if (keyword == "node") ranking.order = Order::by_node;
  if (keyword == "fill") ranking.order = Order::fill;
  for (const std::string& qualifier : std::span(parts).subspan(1)) {
    if (match_keyword(name, qualifier, "span fill") == "span") {
      ranking.spans_hosts = ranking.order == Order::by_object;
    } else {
      ranking.order = Order::fill;
    }
  }
  return ranking;
}

MemoryPolicy parse_memory_policy(std::string_view name, std::string_view input) {
  using Mode = MemoryPolicy::Mode;
  const auto [head, nodes] = split_at(input, ':');
  const std::string keyword = match_keyword(name, head, "none firsttouch bind interleave");
  if (keyword == "none") return {};
  if (keyword == "firsttouch") return {Mode::first_touch};
  return {keyword == "bind" ? Mode::bind : Mode::interleave, parse_index_list(name, nodes)};
}

}  // namespace weft::mpiexec
