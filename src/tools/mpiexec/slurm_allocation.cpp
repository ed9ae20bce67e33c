#include "tools/mpiexec/slurm_allocation.hpp"

#include <algorithm>
#include <climits>

#include "job/hwloc/topology.hpp"
#include "tools/mpiexec/option_values.hpp"

namespace weft::mpiexec {
namespace {

constexpr std::size_t max_node_count = 1 << 20;

// If SLURM_JOB_CPUS_PER_NODE is not set, any request fits.
bool fits_allocation(const std::vector<int>& cpu_counts, int cpus_per_task, int rank_count,
                     int ranks_per_node) {
  Count capacity = 0;
  for (const int cpu_count : cpu_counts) {
    if (cpu_count / cpus_per_task >= ranks_per_node) capacity += cpu_count / cpus_per_task;
  }
  return cpu_counts.empty() || capacity >= std::max(rank_count, 1);
}

// Expands "01-03,7". The numbers of a range have at least as many digits as its first.
StringList expand_numbers(std::string_view ranges, std::size_t max_size) {
  constexpr const char* name = "a node number in SLURM_JOB_NODELIST";
  StringList numbers;
  for (const std::string& range : split(ranges, ",")) {
    const auto [first, last] = split_at(range, '-');
    const int begin = parse_number(name, first, 0, INT_MAX - 1);
    const int end = last.empty() ? begin : parse_number(name, last, begin, INT_MAX - 1);
    if (numbers.size() + (end - begin) >= max_size)
      fail(ErrorClass::arg, "SLURM_JOB_NODELIST has more than {} nodes", max_node_count);
    for (int number = begin; number <= end; ++number)
      numbers.push_back(format_text("{:0{}}", number, std::min<std::size_t>(first.size(), 16)));
  }
  return numbers;
}

// Removes one name from the front of `list`, and returns its expansions. It may have several brackets.
StringList pop_node_names(std::string_view& list, std::size_t max_size) {
  StringList names(1);
  for (;;) {
    const std::string_view literal = list.substr(0, list.find_first_of("[,"));
    if (!names.empty() && names.back().size() + literal.size() > 255)
      fail(ErrorClass::arg, "SLURM_JOB_NODELIST has a name of more than 255 characters");
    for (std::string& name : names) name += literal;
    list.remove_prefix(literal.size());
    if (!list.starts_with('[')) break;
    const std::size_t close = list.find(']');
    const StringList numbers = expand_numbers(list.substr(1, close - 1), max_size / names.size());
    if (close == std::string_view::npos || numbers.empty())
      fail(ErrorClass::arg, "SLURM_JOB_NODELIST has the invalid range '{}'", list.substr(0, 60));
    list.remove_prefix(close + 1);
    for (const std::string& prefix : std::exchange(names, {})) {
      for (const std::string& number : numbers) names.push_back(prefix + number);
    }
  }
  if (!list.empty()) list.remove_prefix(1);
  return names;
}

}  // namespace

bool is_in_slurm_allocation() {
  constexpr std::int64_t first_special_step = 0xfffffff0;
  std::int64_t step = first_special_step;
  parse_integer(get_environment_value("SLURM_STEP_ID"), step);
  return !get_environment_value("SLURM_JOB_ID").empty() && (step >= first_special_step || step < 0);
}

std::vector<int> read_slurm_counts(const char* variable) {
  std::vector<int> counts;
  for (const std::string& group : split(get_environment_value(variable), ",")) {
    const std::size_t repeat = group.find("(x");
    const int node_count =
        repeat != std::string::npos && group.ends_with(')')
            ? parse_number(variable, group.substr(repeat + 2, group.size() - repeat - 3), 1)
            : 1;
    if (counts.size() + node_count > max_node_count)
      fail(ErrorClass::arg, "{} has more than {} nodes", variable, max_node_count);
    counts.insert(counts.end(), node_count, parse_number(variable, group.substr(0, repeat), 0));
  }
  return counts;
}

Hosts read_slurm_hosts() {
  const std::vector<int> slots = read_slurm_counts("SLURM_TASKS_PER_NODE");
  Hosts hosts;
  for (std::string_view list = get_environment_value("SLURM_JOB_NODELIST"); !list.empty();) {
    for (const std::string& name :
         pop_node_names(list, max_node_count - std::min(hosts.size(), max_node_count))) {
      const std::size_t index = hosts.size();
      hosts.emplace_back(parse_host(name)).slots = index < slots.size() ? slots[index] : 0;
    }
  }
  if (hosts.empty())
    fail(ErrorClass::arg, "the options need the allocation's nodes, but SLURM_JOB_NODELIST is not set");
  return hosts;
}

int get_slurm_cpus_per_task(int rank_count, int ranks_per_node) {
  const std::string_view requested = get_environment_value("SLURM_CPUS_PER_TASK");
  // srun reads SRUN_CPUS_PER_TASK itself.
  if (requested.empty() || !get_environment_value("SRUN_CPUS_PER_TASK").empty()) return 0;
  int cpus_per_task = parse_number("SLURM_CPUS_PER_TASK", requested, 1, CpuSet::capacity);
  const std::vector<int> cpu_counts = read_slurm_counts("SLURM_JOB_CPUS_PER_NODE");
  while (cpus_per_task > 1 && !fits_allocation(cpu_counts, cpus_per_task, rank_count, ranks_per_node))
    --cpus_per_task;
  return cpus_per_task;
}

}  // namespace weft::mpiexec
