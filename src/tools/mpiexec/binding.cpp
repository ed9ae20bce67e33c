#include "tools/mpiexec/binding.hpp"

#include <linux/mempolicy.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <algorithm>
#include <map>
#include <numeric>

#include "tools/installation.hpp"
#include "tools/mpiexec/rank_file.hpp"

namespace weft::mpiexec {
namespace {

using CpuSets = std::vector<CpuSet>;

CpuSet& get_allowed_cpus_storage() {
  static CpuSet allowed = get_affinity();
  return allowed;
}

bool has_several_numa_nodes() { return access("/sys/devices/system/node/node1", F_OK) == 0; }

const char* get_hwloc_type_name(Level level) {
  switch (level) {
    case Level::hwthread: return "PU";
    case Level::core: return "Core";
    case Level::l1cache: return "L1Cache";
    case Level::l2cache: return "L2Cache";
    case Level::l3cache: return "L3Cache";
    case Level::l4cache: return "L4Cache";
    case Level::l5cache: return "L5Cache";
    case Level::numa: return "NUMANode";
    case Level::package: return "Package";
    default: return "Machine";
  }
}

HardwareTopology read_levels(std::span<const Level> levels) try {
  std::vector<const char*> names;
  for (const Level level : levels) names.push_back(get_hwloc_type_name(level));
  return read_hardware_topology(names, installation::get_module_directory());
} catch (const Error& error) {
  fail(ErrorClass::other, "cannot bind ranks (try --bind-to none): {}", error.what());
}

// The objects of some levels, as far as they have usable CPUs.
class Hardware {
 public:
  explicit Hardware(std::vector<Level> levels)
      : levels_(std::move(levels)), topology_(read_levels(levels_)) {}

  void restrict_to(const CpuSet& cpus) { usable_ = cpus; }

  // Returns the usable CPUs of each object that overlaps `region`, or `region` itself if there is none.
  CpuSets get_objects(Level level, const CpuSet& region) const {
    CpuSets selected;
    for (const CpuSet& object : topology_[std::ranges::find(levels_, level) - levels_.begin()]) {
      if (!(object & region).empty()) selected.push_back(object & usable_);
    }
    if (selected.empty()) selected.push_back(region);
    return selected;
  }
  CpuSets get_objects(Level level) const { return get_objects(level, usable_); }

 private:
  std::vector<Level> levels_;
  HardwareTopology topology_;
  CpuSet usable_ = get_allowed_cpus();
};

// Returns the union of `count` objects from index `first`, wrapping around.
CpuSet merge_objects(const CpuSets& objects, std::size_t first, std::size_t count) {
  CpuSet cpus;
  for (std::size_t index = first; index < first + std::min(count, objects.size()); ++index)
    cpus |= objects[index % objects.size()];
  return cpus;
}

const CpuSet& get_object(const CpuSets& objects, int index, Level level, std::string_view source) {
  if (index >= std::ssize(objects)) {
    fail(ErrorClass::arg, "{} names {} {}, but the available ones are 0 to {}", source,
         get_hwloc_type_name(level), index, objects.size() - 1);
  }
  return objects[index];
}

CpuSet to_allowed_cpu(int cpu, std::string_view source) {
  if (!get_allowed_cpus().contains(cpu))
    fail(ErrorClass::arg, "{} names CPU {}, which is not available", source, cpu);
  CpuSet cpus;
  cpus.add(cpu);
  return cpus;
}

CpuSets repeat_bindings(const CpuSets& cycle, std::size_t rank_count) {
  CpuSets bindings;
  for (std::size_t rank = 0; rank < rank_count; ++rank) bindings.push_back(cycle[rank % cycle.size()]);
  return bindings;
}

CpuSets get_single_cpus() {
  CpuSets cpus;
  for (int cpu = 0; cpu < CpuSet::capacity; ++cpu) {
    if (get_allowed_cpus().contains(cpu)) cpus.emplace_back().add(cpu);
  }
  return cpus;
}

CpuSets bind_to_listed_cpus(const Binding& binding, std::size_t rank_count) {
  CpuSets bindings(rank_count);
  for (std::size_t rank = 0; rank < rank_count; ++rank) {
    for (const int cpu : binding.cpus_by_rank[rank % binding.cpus_by_rank.size()])
      bindings[rank] |= to_allowed_cpu(cpu, "-bind-to user");
  }
  return bindings;
}

Level get_pe_level(const Placement& placement) {
  return placement.uses_hwthreads ? Level::hwthread : Level::core;
}

CpuSet resolve_slot_range(const SlotRange& range, const Placement& placement, const Hardware& hardware,
                          std::string_view source) {
  const Level level = get_pe_level(placement);
  const IndexRange packages = range.packages.value_or(IndexRange{});
  CpuSet cpus;
  for (int package = packages.first; package <= packages.last; ++package) {
    const CpuSet region =
        range.packages ? get_object(hardware.get_objects(Level::package), package, Level::package, source)
                       : get_allowed_cpus();
    if (!range.elements) {
      cpus |= region;
      continue;
    }
    const CpuSets elements = hardware.get_objects(level, region);
    for (int index = range.elements->first; index <= range.elements->last; ++index) {
      cpus |= placement.has_physical_slots
                  ? hardware.get_objects(level, to_allowed_cpu(index, source)).front()
                  : get_object(elements, index, level, source);
    }
  }
  return cpus;
}

CpuSets bind_to_slot_lists(const Placement& placement, const Layout& layout, std::span<const int> ranks) {
  const Hardware hardware({Level::package, get_pe_level(placement)});
  CpuSets bindings;
  for (const int rank : ranks) {
    CpuSet& cpus = bindings.emplace_back();
    const std::string& slot_list = layout.slot_lists.at(rank);
    if (slot_list.empty()) continue;
    for (const SlotRange& range : parse_slot_list(slot_list))
      cpus |= resolve_slot_range(range, placement, hardware, format_text("the slot list of rank {}", rank));
  }
  return bindings;
}

// The processes of one host in mapping order, before they are ranked.
struct MappedProcesses {
  CpuSets bindings;
  CpuSets regions;  // the mapped objects
  std::vector<std::size_t> region_of_process;
};

// Partitions the cores evenly into blocks, or the hardware threads if there are fewer cores than ranks.
MappedProcesses map_in_blocks(const Hardware& hardware, std::size_t rank_count) {
  CpuSets units = hardware.get_objects(Level::core);
  if (units.size() < rank_count) units = hardware.get_objects(Level::hwthread);
  MappedProcesses processes;
  for (std::size_t rank = 0; rank < rank_count; ++rank) {
    const std::size_t first = rank * units.size() / rank_count;
    const std::size_t end = (rank + 1) * units.size() / rank_count;
    processes.bindings.push_back(merge_objects(units, first, std::max<std::size_t>(end - first, 1)));
  }
  return processes;
}

// Distributes the processes over the mapped objects. Each is bound to the next objects within its own.
MappedProcesses map_to_objects(const Placement& placement, const Hardware& hardware, std::size_t rank_count) {
  const MappingPolicy& mapping = placement.mapping;
  Binding binding = placement.binding;
  if (placement.pes_per_rank > 0) {
    binding.level = binding.level == Level::hwthread ? binding.level : get_pe_level(placement);
    binding.width = placement.pes_per_rank;
  } else if (binding.level == Level::automatic) {
    binding = {mapping.level, mapping.width};
  }

  MappedProcesses processes;
  CpuSets& regions = processes.regions;
  const CpuSets mapped_objects = hardware.get_objects(mapping.level);
  // A mapped object that is too small for one process, as in core:PE=4, is joined with its successors.
  const Count objects_per_region = std::ssize(hardware.get_objects(binding.level, mapped_objects.front()));
  const std::size_t group_size =
      mapping.ranks_per_object > 0
          ? 1
          : std::max<Count>(mapping.width, divide_up(binding.width, objects_per_region));
  for (std::size_t first = 0; first < mapped_objects.size(); first += group_size)
    regions.push_back(merge_objects(mapped_objects, first, group_size));

  std::vector<CpuSets> objects(regions.size());
  std::vector<std::size_t> process_counts(regions.size());
  for (std::size_t process = 0; process < rank_count; ++process) {
    const std::size_t region = process / std::max(mapping.ranks_per_object, 1) % regions.size();
    if (objects[region].empty()) objects[region] = hardware.get_objects(binding.level, regions[region]);
    processes.region_of_process.push_back(region);
    processes.bindings.push_back(
        merge_objects(objects[region], process_counts[region]++ * binding.width, binding.width));
  }
  if (mapping.level == Level::automatic) processes.region_of_process.clear();
  return processes;
}

// Returns the bindings in the order of the ranks.
CpuSets rank_processes(MappedProcesses processes, const Ranking& ranking, const Hardware& hardware) {
  if (ranking.order != Ranking::Order::fill && ranking.order != Ranking::Order::by_object)
    return std::move(processes.bindings);
  const CpuSets objects = hardware.get_objects(ranking.level);
  const bool has_regions = !processes.region_of_process.empty();
  // Sorted by the cycle of the round-robin, and then by the group within the cycle.
  std::multimap<std::pair<std::size_t, std::size_t>, const CpuSet*> ranked;
  std::map<std::size_t, std::size_t> process_counts;
  for (std::size_t process = 0; process < processes.bindings.size(); ++process) {
    std::size_t group = has_regions ? processes.region_of_process[process] : process;
    bool is_cyclic = ranking.order == Ranking::Order::by_object;
    if (is_cyclic && ranking.level != Level::automatic) {
      const CpuSet& location = has_regions ? processes.regions[group] : processes.bindings[process];
      const auto parent =
          std::ranges::find_if(objects, [&](const CpuSet& cpus) { return (cpus & location) == location; });
      // A level below the mapped one numbers the processes of each mapped object consecutively.
      is_cyclic = parent != objects.end();
      if (is_cyclic) group = parent - objects.begin();
    }
    ranked.emplace(std::pair(is_cyclic ? process_counts[group]++ : 0, group), &processes.bindings[process]);
  }
  CpuSets bindings;
  for (const auto& [key, cpus] : ranked) bindings.push_back(*cpus);
  return bindings;
}

CpuSets bind_by_default(const Ranking& ranking, int rank_count) {
  const int cpu_count = get_allowed_cpus().count();
  if (rank_count == 1 || rank_count > cpu_count) return {};
  // Every CPU gets one rank whatever the topology is, and with one NUMA node their order matters little.
  if (rank_count == cpu_count && ranking.level == Level::automatic && !has_several_numa_nodes())
    return get_single_cpus();
  const Hardware hardware({Level::core, Level::hwthread, ranking.level});
  return rank_processes(map_in_blocks(hardware, rank_count), ranking, hardware);
}

CpuSets bind_by_policy(const Placement& placement, std::size_t rank_count) {
  const Binding& binding = placement.binding;
  if (binding.follows_cpu_numbers) return repeat_bindings(get_single_cpus(), rank_count);
  if (!binding.cpus_by_rank.empty()) return bind_to_listed_cpus(binding, rank_count);
  const Level pe_level = get_pe_level(placement);
  Hardware hardware({placement.mapping.level, placement.ranking.level, binding.level, pe_level});
  if (!placement.pe_list.empty()) {
    const CpuSets elements = hardware.get_objects(pe_level);
    CpuSets listed;
    for (const int index : placement.pe_list)
      listed.push_back(get_object(elements, index, pe_level, "the CPU list"));
    if (placement.is_pe_list_ordered) {
      if (rank_count > listed.size() && !binding.allows_overload)
        fail(ErrorClass::arg, "the ordered CPU list has {} entries for {} ranks", listed.size(), rank_count);
      return repeat_bindings(listed, rank_count);
    }
    hardware.restrict_to(merge_objects(listed, 0, listed.size()));
  }
  if (binding.level == Level::none) return CpuSets(rank_count, hardware.get_objects(Level::none).front());
  return rank_processes(map_to_objects(placement, hardware, rank_count), placement.ranking, hardware);
}

}  // namespace

const CpuSet& get_allowed_cpus() { return get_allowed_cpus_storage(); }

void adopt_simulated_topology() {
  if (get_environment_value("HWLOC_SYNTHETIC").empty() && get_environment_value("HWLOC_XMLFILE").empty())
    return;
  get_allowed_cpus_storage() = read_levels(std::array{Level::machine}).front().front();
}

int count_objects(Level level) { return static_cast<int>(Hardware({level}).get_objects(level).size()); }

std::vector<CpuSet> compute_bindings(const Placement& placement, const Layout& layout, const Host& host,
                                     std::span<const int> ranks, DefaultBinding default_binding) {
  Placement host_placement = placement;
  if (!host.binding.empty()) parse_binding("binding", host.binding, host_placement);
  if (!layout.slot_lists.empty()) return bind_to_slot_lists(placement, layout, ranks);
  if (host_placement.binding.level == Level::none && placement.pe_list.empty()) return {};
  if (host_placement.selects_cpus()) return bind_by_policy(host_placement, ranks.size());
  if (default_binding == DefaultBinding::none) return {};
  return bind_by_default(placement.ranking, static_cast<int>(ranks.size()));
}

std::string describe_binding(const std::vector<CpuSet>& bindings, std::size_t index) {
  if (bindings.empty() || bindings[index].empty()) return "is not bound";
  const CpuSet& cpus = bindings[index];
  std::string list;
  for (int cpu = 0; cpu < CpuSet::capacity; ++cpu) {
    if (!cpus.contains(cpu)) continue;
    list += format_text("{}{}", list.empty() ? "" : ",", cpu);
    if (!cpus.contains(cpu + 1)) continue;
    while (cpus.contains(cpu + 1)) ++cpu;
    list += format_text("-{}", cpu);
  }
  return "is bound to CPUs " + list;
}

void apply_memory_policy(const MemoryPolicy& policy) {
  using Mode = MemoryPolicy::Mode;
  if (policy.mode == Mode::inherited) return;
  CpuSet nodes;  // a node mask has the same layout
  for (const int node : policy.nodes) nodes.add(node);
  const int mode = policy.mode == Mode::bind         ? MPOL_BIND
                   : policy.mode == Mode::interleave ? MPOL_INTERLEAVE
                                                     : MPOL_DEFAULT;
  check_system(syscall(SYS_set_mempolicy, mode, nodes.parts, CpuSet::capacity),
               "set the memory policy of -membind");
}

}  // namespace weft::mpiexec
