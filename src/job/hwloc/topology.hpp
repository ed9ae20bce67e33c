// The interface of the hardware module, the only part of Weft that links hwloc.
#pragma once

#include <sched.h>

#include <cstddef>
#include <span>

#include "base/function_ref.hpp"

namespace weft {

struct CpuSet {
  static constexpr int capacity = 8192;  // Linux's largest NR_CPUS
  cpu_set_t parts[capacity / CPU_SETSIZE] = {};

  bool contains(int cpu) const { return CPU_ISSET_S(cpu, sizeof parts, parts); }
  void add(int cpu) { CPU_SET_S(cpu, sizeof parts, parts); }
  int count() const { return CPU_COUNT_S(sizeof parts, parts); }
  bool empty() const { return *this == CpuSet(); }

  bool operator==(const CpuSet& other) const { return CPU_EQUAL_S(sizeof parts, parts, other.parts); }
  CpuSet operator&(CpuSet other) const {
    CPU_AND_S(sizeof parts, other.parts, other.parts, parts);
    return other;
  }
  CpuSet& operator|=(const CpuSet& other) {
    CPU_OR_S(sizeof parts, parts, parts, other.parts);
    return *this;
  }
};

// For each of `levels`, which are hwloc's type names, calls `visit` with the CPUs of each object of that type
// in logical order. Returns false if hwloc fails.
extern "C" [[gnu::visibility("default")]] bool weft_visit_hardware(
    std::span<const char* const> levels,
    FunctionRef<void(std::size_t level_index, const CpuSet& cpus)> visit);

}  // namespace weft
