#include "job/hardware.hpp"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>

#include "base/module.hpp"
#include "base/unique_fd.hpp"

#define XXH_INLINE_ALL
#include <xxhash.h>

namespace weft {
namespace {

constexpr CpuLocation unknown_location{-1, -1, -1, -1, -1};

}  // namespace

std::uint64_t get_machine_id() {
  static const std::uint64_t key = [] {
    char name[256] = {};
    const UniqueFd boot(open("/proc/sys/kernel/random/boot_id", O_RDONLY | O_CLOEXEC));
    if (read(boot.get(), name, sizeof name) <= 0) gethostname(name, sizeof name);
    return XXH64(name, sizeof name, 0);
  }();
  return key;
}

std::uint64_t get_namespace_id(const char* kind) {
  struct stat file {};
  stat(format_text("/proc/self/ns/{}", kind).c_str(), &file);
  return file.st_ino;
}

std::uint64_t get_shm_domain_id() {
  // Abstract sockets belong to a network namespace.
  const std::uint64_t components[] = {get_machine_id(), get_namespace_id("net"), geteuid()};
  return XXH64(components, sizeof components, 0);
}

CpuSet get_affinity() {
  CpuSet cpus;
  check_system(sched_getaffinity(0, sizeof cpus.parts, cpus.parts), "read the affinity mask");
  return cpus;
}

HardwareTopology read_hardware_topology(std::span<const char* const> levels,
                                        const std::string& module_directory) {
  auto* visit_hardware = reinterpret_cast<decltype(weft_visit_hardware)*>(
      load_module("hardware", "weft_visit_hardware", module_directory));
  HardwareTopology topology(levels.size());
  if (!visit_hardware(levels, [&](size_t level, const CpuSet& cpus) { topology[level].push_back(cpus); }))
    fail(ErrorClass::other, "hwloc cannot read the hardware topology");
  return topology;
}

HardwareLocality get_hardware_locality() {
  // Never destroyed: MPI may be called during exit.
  static const HardwareTopology& topology =
      *new HardwareTopology(read_hardware_topology(hardware_levels, get_module_directory()));
  const CpuSet affinity = get_affinity();
  HardwareLocality locality{};  // level 0 is the machine, which contains every process
  for (size_t level = 1; level < hardware_levels.size(); ++level) {
    const std::vector<CpuSet>& objects = topology[level];
    const auto found =
        std::ranges::find_if(objects, [&](const CpuSet& cpus) { return (cpus & affinity) == affinity; });
    locality.resources[level] = objects.empty()          ? HardwareLocality::no_such_level
                                : found == objects.end() ? HardwareLocality::several
                                                         : static_cast<int>(found - objects.begin());
  }
  return locality;
}

std::vector<CpuLocation> read_cpu_locations(const std::string& module_directory) {
  const HardwareTopology topology = read_hardware_topology(
      std::span(hardware_levels).subspan(1, unknown_location.size()), module_directory);
  std::vector<CpuLocation> locations;
  for (size_t level = 0; level < topology.size(); ++level) {
    for (int object = 0; object < std::ssize(topology[level]); ++object) {
      const CpuSet& cpus = topology[level][object];
      for (int cpu = 0, remaining_count = cpus.count(); remaining_count > 0; ++cpu) {
        if (!cpus.contains(cpu)) continue;
        if (cpu >= std::ssize(locations)) locations.resize(cpu + 1, unknown_location);
        locations[cpu][level] = object;
        --remaining_count;
      }
    }
  }
  return locations;
}

CpuLocation get_common_location(std::span<const CpuLocation> cpu_locations, int cpu, int other_cpu) {
  CpuLocation location = unknown_location;
  if (std::max(cpu, other_cpu) >= std::ssize(cpu_locations)) return location;
  for (size_t level = 0; level < location.size(); ++level) {
    if (cpu_locations[cpu][level] == cpu_locations[other_cpu][level])
      location[level] = cpu_locations[cpu][level];
  }
  return location;
}

}  // namespace weft
