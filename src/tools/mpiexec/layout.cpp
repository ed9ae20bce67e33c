#include "tools/mpiexec/layout.hpp"

#include <algorithm>
#include <set>

#include "job/process_mapping.hpp"
#include "tools/mpiexec/allocation.hpp"
#include "tools/mpiexec/binding.hpp"
#include "tools/mpiexec/host_mapping.hpp"
#include "tools/mpiexec/options.hpp"
#include "tools/mpiexec/rank_file.hpp"
#include "tools/mpiexec/slurm_allocation.hpp"

namespace weft::mpiexec {
namespace {

using Distribution = MappingPolicy::Distribution;

int count_slots(const Hosts& hosts) {
  Count total = 0;
  for (const Host& host : hosts) total += std::max(host.slots, 1);
  return static_cast<int>(std::min<Count>(total, max_rank_count + 1));
}

// Replaces relative names and exclusions with the hosts of a pool.
class HostResolver {
 public:
  explicit HostResolver(const Hosts& pool) : pool_(merge_hosts(pool)) {
    for (const Host& host : pool_) host_by_name_[host.name] = &host;
  }
  HostResolver(const HostResolver&) = delete;

  // With `inherits_attributes`, a named host that appears once gets the attributes of the pool's entry.
  Hosts resolve(const Hosts& list, bool inherits_attributes) {
    std::set<std::string_view> excluded_names;
    std::map<std::string_view, int> entry_counts;
    for (const Host& host : list) {
      if (host.is_excluded) excluded_names.insert(host.name);
      ++entry_counts[host.name];
      used_names_.insert(host.name);
    }
    Hosts hosts;
    for (const Host& host : list) {
      if (host.is_excluded) continue;
      if (host.name.starts_with("+e")) {
        append_unused_hosts(hosts, host);
      } else if (host.is_relative()) {
        append(hosts, get_indexed_host(host), host);
      } else if (inherits_attributes && entry_counts[host.name] == 1 && host_by_name_.contains(host.name)) {
        append(hosts, *host_by_name_[host.name], host);
      } else {
        hosts.push_back(host);
      }
    }
    if (std::ranges::all_of(list, &Host::is_excluded)) hosts = pool_;
    std::erase_if(hosts, [&](const Host& host) { return excluded_names.contains(host.name); });
    if (hosts.empty())
      fail(ErrorClass::arg, "no host remains in the list that starts with {}", list.front().name);
    return hosts;
  }

  const Host& get_indexed_host(const Host& relative) const {
    const int index = parse_number("the index after +n", relative.name.substr(2), 0);
    if (index >= std::ssize(pool_))
      fail(ErrorClass::arg, "{} is not a host: the job has {}, which count from +n0", relative.name,
           pool_.size());
    return pool_[index];
  }

 private:
  void append(Hosts& hosts, const Host& pool_entry, const Host& request) {
    Host& host = hosts.emplace_back(pool_entry);
    if (request.slots > 0) host.slots = request.slots;
    if (!request.user.empty()) host.user = request.user;
    if (!request.binding.empty()) host.binding = request.binding;
    used_names_.insert(host.name);
  }

  void append_unused_hosts(Hosts& hosts, const Host& request) {
    const std::string_view count = split_at(request.name, ':').second;
    int remaining = count.empty() ? max_rank_count : parse_number("the count after +e:", count, 1);
    for (; remaining > 0 && next_unused_ < pool_.size(); ++next_unused_) {
      if (used_names_.contains(pool_[next_unused_].name)) continue;
      append(hosts, pool_[next_unused_], request);
      --remaining;
    }
    if (remaining > 0 && !count.empty())
      fail(ErrorClass::arg, "{} needs {} more unused hosts than there are", request.name, remaining);
  }

  Hosts pool_;
  std::map<std::string_view, const Host*> host_by_name_;
  std::set<std::string> used_names_;
  std::size_t next_unused_ = 0;
};

class LayoutBuilder {
 public:
  explicit LayoutBuilder(Options& options)
      : options_(options), selection_(options.host_selection), layout_(options.layout) {}

  void build();

 private:
  bool has_program_hosts() const {
    return std::ranges::any_of(options_.programs,
                               [](const Program& program) { return !program.hosts.empty(); });
  }
  bool needs_slurm_hosts() const;
  Hosts read_pool();
  void resolve_hosts();
  void apply_selection(Hosts& hosts) const;
  void choose_rank_counts(int default_count);
  void add_rank(const Host& host);
  void add_mapped_ranks(const Hosts& hosts, int rank_count);
  void add_ranks_of_rank_file();
  void add_ranks_of_rank_map();

  Options& options_;
  HostSelection& selection_;
  Layout& layout_;
  std::map<int, RankFileEntry> rank_file_;
  std::map<std::string, int> host_indexes_;
};

// Otherwise srun places the ranks, or the user has named every host.
bool LayoutBuilder::needs_slurm_hosts() const {
  const auto refers_to_pool = [](const Hosts& hosts) {
    return !hosts.empty() &&
           (std::ranges::any_of(hosts, &Host::is_relative) || std::ranges::all_of(hosts, &Host::is_excluded));
  };
  if (!selection_.hosts.empty()) return refers_to_pool(selection_.hosts);
  const Placement& placement = options_.placement;
  return std::ranges::any_of(options_.programs, refers_to_pool, &Program::hosts) ||
         std::ranges::any_of(rank_file_, [](const auto& entry) { return entry.second.host.is_relative(); }) ||
         placement.mapping.distribution != Distribution::by_slot || placement.mapping.ranks_per_object > 0 ||
         placement.ranking.order == Ranking::Order::by_node || placement.ranking.spans_hosts ||
         selection_.excludes_local_host || selection_.order != HostSelection::Order::as_listed ||
         !selection_.rank_map.empty() || options_.universe_size == Options::system_universe_size;
}

// Returns the hosts that the job has without a host option.
Hosts LayoutBuilder::read_pool() {
  if (options_.in_slurm_allocation) return needs_slurm_hosts() ? read_slurm_hosts() : Hosts();
  Hosts hosts;
  if (selection_.batch_system != "user") hosts = read_allocation(selection_.batch_system);
  if (!hosts.empty()) {
    if (options_.universe_size == 0) options_.universe_size = count_slots(hosts);
    return hosts;
  }
  if (!selection_.default_host_file.empty()) add_hosts_from_file(hosts, selection_.default_host_file);
  return hosts.empty() ? Hosts{{"localhost"}} : HostResolver({}).resolve(hosts, false);
}

void LayoutBuilder::resolve_hosts() {
  Hosts& hosts = layout_.available_hosts = read_pool();
  const bool has_job_hosts = !selection_.hosts.empty();
  if (has_job_hosts) hosts = HostResolver(hosts).resolve(selection_.hosts, false);
  if (!has_program_hosts()) return;
  HostResolver resolver(hosts);
  for (Program& program : options_.programs) {
    if (!program.hosts.empty()) program.hosts = resolver.resolve(program.hosts, has_job_hosts);
  }
  // Open MPI's users put -host first, and mean it for the whole job.
  const auto has_no_hosts = [](const Program& program) { return program.hosts.empty(); };
  if (!has_job_hosts && std::all_of(options_.programs.begin() + 1, options_.programs.end(), has_no_hosts))
    hosts = std::exchange(options_.programs.front().hosts, {});
  if (hosts.empty()) hosts = {{"localhost"}};
}

void LayoutBuilder::apply_selection(Hosts& hosts) const {
  using Order = HostSelection::Order;
  if (hosts.empty()) return;
  if (selection_.excludes_local_host &&
      std::erase_if(hosts, [](const Host& host) { return host.is_local(); }) > 0 && hosts.empty()) {
    fail(ErrorClass::arg, "-nolocal leaves no host to run on");
  }
  if (selection_.ranks_per_host > 0 || selection_.order != Order::as_listed ||
      needs_distinct_hosts(options_.placement))
    hosts = merge_hosts(hosts);
  if (selection_.order == Order::ascending) std::ranges::stable_sort(hosts, std::less(), &Host::slots);
  if (selection_.order == Order::descending) std::ranges::stable_sort(hosts, std::greater(), &Host::slots);
  if (selection_.ranks_per_host == 0) return;
  for (Host& host : hosts) {
    if (host.max_slots > 0 && selection_.ranks_per_host > host.max_slots) {
      fail(ErrorClass::arg, "{} ranks for each host exceed max_slots={} of {}", selection_.ranks_per_host,
           host.max_slots, host.name);
    }
    if (selection_.forbids_oversubscription && host.slots > 0 && selection_.ranks_per_host > host.slots) {
      fail(ErrorClass::arg, "-nooversubscribe forbids {} ranks on the {} slots of {}",
           selection_.ranks_per_host, host.slots, host.name);
    }
    host.slots = selection_.ranks_per_host;
  }
}

// Without -n, the only program of a job gets `default_count` ranks, and each of several programs one.
void LayoutBuilder::choose_rank_counts(int default_count) {
  Count total = 0;
  for (Program& program : options_.programs) {
    if (program.ranks == 0) program.ranks = options_.programs.size() > 1 ? 1 : default_count;
    total += program.ranks;
    if (total > max_rank_count) fail(ErrorClass::arg, "a job can have at most {} ranks", max_rank_count);
  }
}

void LayoutBuilder::add_rank(const Host& host) {
  const auto [entry, is_new] = host_indexes_.try_emplace(host.name, layout_.hosts.size());
  if (is_new) layout_.hosts.push_back(host);
  layout_.host_of_rank.push_back(entry->second);
}

void LayoutBuilder::add_mapped_ranks(const Hosts& hosts, int rank_count) {
  const MappingPolicy& mapping = options_.placement.mapping;
  if (mapping.ranks_per_object > 0 && rank_count > count_slots(hosts) &&
      !selection_.allows_oversubscription) {
    fail(ErrorClass::arg, "-map-by ppr:{} places {} of the {} ranks; -oversubscribe allows the rest",
         mapping.ranks_per_object, count_slots(hosts), rank_count);
  }
  if (selection_.forbids_oversubscription) {
    Count capacity = 0;
    for (const Host& host : hosts) capacity += host.slots > 0 ? host.slots : get_allowed_cpus().count();
    if (rank_count > capacity)
      fail(ErrorClass::arg, "-nooversubscribe forbids {} ranks on {} slots", rank_count, capacity);
  }
  for (const int index : map_ranks_to_hosts(hosts, rank_count, options_.placement)) add_rank(hosts[index]);
}

void LayoutBuilder::add_ranks_of_rank_file() {
  const HostResolver resolver(layout_.available_hosts);
  for (int rank = 0, rank_count = options_.get_rank_count(); rank < rank_count; ++rank) {
    const auto found = rank_file_.find(rank);
    if (found == rank_file_.end())
      fail(ErrorClass::arg, "{} has no line for rank {}", selection_.rank_file, rank);
    const Host& host = found->second.host;
    add_rank(host.is_relative() ? resolver.get_indexed_host(host) : host);
    layout_.slot_lists[rank] = found->second.slot_list;
  }
}

// The map is a list such as "1,0,1" or has the syntax of PMI_process_mapping. A short one repeats.
void LayoutBuilder::add_ranks_of_rank_map() {
  const std::string& map = selection_.rank_map;
  const Hosts hosts = merge_hosts(layout_.available_hosts);
  const std::vector<int> indexes = parse_process_mapping(
      map.starts_with('(') ? map : format_text("(vector,{})", map), options_.get_rank_count());
  if (indexes.empty() || std::ranges::max(indexes) >= std::ssize(hosts))
    fail(ErrorClass::arg, "-rankmap is '{}', but must list host indexes from 0 to {}", map, hosts.size() - 1);
  for (const int index : indexes) add_rank(hosts[index]);
}

void LayoutBuilder::build() {
  const MappingPolicy& mapping = options_.placement.mapping;
  if (!selection_.rank_file.empty()) rank_file_ = read_rank_file(selection_.rank_file);
  if (mapping.ranks_per_object > 0) {
    selection_.ranks_per_host = static_cast<int>(
        std::min<Count>(Count{mapping.ranks_per_object} * count_objects(mapping.level), max_rank_count));
  }
  resolve_hosts();
  Hosts& hosts = layout_.available_hosts;
  if (options_.universe_size == Options::system_universe_size)
    options_.universe_size =
        hosts.size() == 1 && hosts[0].slots == 0 ? get_allowed_cpus().count() : count_slots(hosts);
  apply_selection(hosts);
  for (Program& program : options_.programs) apply_selection(program.hosts);

  if (!rank_file_.empty()) {
    choose_rank_counts(static_cast<int>(rank_file_.size()));
    return add_ranks_of_rank_file();
  }
  const Hosts& first_hosts =
      options_.programs.front().hosts.empty() ? hosts : options_.programs.front().hosts;
  choose_rank_counts(mapping.distribution == Distribution::sequential ? static_cast<int>(first_hosts.size())
                                                                      : count_slots(first_hosts));
  if (hosts.empty()) return;
  if (!selection_.rank_map.empty()) return add_ranks_of_rank_map();
  if (!has_program_hosts()) return add_mapped_ranks(hosts, options_.get_rank_count());
  for (const Program& program : options_.programs)
    add_mapped_ranks(program.hosts.empty() ? hosts : program.hosts, program.ranks);
}

}  // namespace

bool Layout::is_local() const { return !hosts.empty() && std::ranges::all_of(hosts, &Host::is_local); }

std::vector<std::vector<int>> Layout::get_ranks_by_host() const {
  std::vector<std::vector<int>> ranks(hosts.size());
  for (std::size_t rank = 0; rank < host_of_rank.size(); ++rank)
    ranks[host_of_rank[rank]].push_back(static_cast<int>(rank));
  return ranks;
}

void compute_layout(Options& options) { LayoutBuilder(options).build(); }

}  // namespace weft::mpiexec
