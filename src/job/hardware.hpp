// The identity and hardware topology of this machine, and this process's locality within it.
#pragma once

#include <array>
#include <cstdint>
#include <span>
#include <string>
#include <vector>

#include "job/hwloc/topology.hpp"

namespace weft {

// Equal for all processes of one running kernel.
std::uint64_t get_machine_id();

// Equal for processes that can also reach each other's abstract sockets, and so exchange memory descriptors.
std::uint64_t get_shm_domain_id();

// Returns the inode of this process's namespace of a kind, such as "pid", or 0 without /proc.
std::uint64_t get_namespace_id(const char* kind);

CpuSet get_affinity();

// The CPUs of each object, for each requested level.
using HardwareTopology = std::vector<std::vector<CpuSet>>;

// Loads the hardware module from `module_directory`. `levels` are hwloc's type names.
HardwareTopology read_hardware_topology(std::span<const char* const> levels,
                                        const std::string& module_directory);

// hwloc's type names, from the largest resource to the smallest.
inline constexpr std::array hardware_levels = {"Machine", "Package", "Die",  "NUMANode", "L3Cache",
                                               "L2Cache", "L1Cache", "Core", "PU"};

// For each of hardware_levels, the index of the object that contains all CPUs of this process's affinity.
struct HardwareLocality {
  static constexpr int several = -1, no_such_level = -2;
  std::array<int, hardware_levels.size()> resources;
};

// Reflects the current affinity. The first call loads hwloc.
HardwareLocality get_hardware_locality();

// The index of the object that contains a CPU at each level from the package to the L2 cache, or -1.
using CpuLocation = std::array<int, 5>;

// Loads hwloc, and returns the location of each CPU.
std::vector<CpuLocation> read_cpu_locations(const std::string& module_directory);

// What the locations of two CPUs have in common.
CpuLocation get_common_location(std::span<const CpuLocation> cpu_locations, int cpu, int other_cpu);

}  // namespace weft
