// This module uses nothing of the C++ runtime, since loading that would slow mpiexec's start.
#include "job/hwloc/topology.hpp"

#include <hwloc.h>
#include <hwloc/glibc-sched.h>
#include <sys/single_threaded.h>

#include <cstdlib>

namespace weft {
namespace {

// Plug-ins are most of hwloc's cost, and only the environment can turn them off. Changing that is unsafe
// while another thread may read it.
bool init_without_plugins(hwloc_topology_t& topology) {
  constexpr const char* variable = "HWLOC_PLUGINS_PATH";
  const bool should_set = __libc_single_threaded != 0 && std::getenv(variable) == nullptr;
  if (should_set) setenv(variable, "", 0);
  const bool initialized = hwloc_topology_init(&topology) == 0;
  if (should_set) unsetenv(variable);
  return initialized;
}

// False for a type that this version of hwloc lacks.
bool parse_type(const char* name, hwloc_obj_type_t& type) {
  return hwloc_type_sscanf(name, &type, nullptr, 0) == 0;
}

bool load_levels(hwloc_topology_t topology, std::span<const char* const> levels) {
  // The x86 back end migrates the thread to each CPU in turn.
  hwloc_topology_set_components(topology, HWLOC_TOPOLOGY_COMPONENTS_FLAG_BLACKLIST, "x86");
  // Ranks in different cgroups must number the objects identically.
  hwloc_topology_set_flags(topology, HWLOC_TOPOLOGY_FLAG_INCLUDE_DISALLOWED);
  // Discovering caches is slow, so only the requested types are kept. Packages determine the logical order,
  // and without groups, a NUMA node that is smaller than its package would get all of the package's CPUs.
  hwloc_topology_set_all_types_filter(topology, HWLOC_TYPE_FILTER_KEEP_NONE);
  hwloc_topology_set_type_filter(topology, HWLOC_OBJ_PACKAGE, HWLOC_TYPE_FILTER_KEEP_ALL);
  hwloc_topology_set_type_filter(topology, HWLOC_OBJ_GROUP, HWLOC_TYPE_FILTER_KEEP_STRUCTURE);
  for (const char* name : levels) {
    if (hwloc_obj_type_t type{}; parse_type(name, type))
      hwloc_topology_set_type_filter(topology, type, HWLOC_TYPE_FILTER_KEEP_ALL);
  }
  return hwloc_topology_load(topology) == 0;
}

}  // namespace

bool weft_visit_hardware(std::span<const char* const> levels,
                         FunctionRef<void(std::size_t level_index, const CpuSet& cpus)> visit) {
  hwloc_topology_t topology = nullptr;
  if (!init_without_plugins(topology)) return false;
  const bool loaded = load_levels(topology, levels);
  for (std::size_t index = 0; loaded && index < levels.size(); ++index) {
    hwloc_obj_type_t type{};
    if (!parse_type(levels[index], type)) continue;
    for (hwloc_obj_t object = nullptr;
         (object = hwloc_get_next_obj_by_type(topology, type, object)) != nullptr;) {
      CpuSet cpus;
      hwloc_cpuset_to_glibc_sched_affinity(topology, object->cpuset, cpus.parts, sizeof cpus.parts);
      visit(index, cpus);
    }
  }
  hwloc_topology_destroy(topology);
  return loaded;
}

}  // namespace weft
