// The policy that places ranks. Mapping assigns each process to a host and to a hardware object in it,
// ranking numbers the processes, and binding restricts each to some CPUs.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

namespace weft::mpiexec {

enum class Level : std::uint8_t {
  automatic,
  none,
  hwthread,
  core,
  l1cache,
  l2cache,
  l3cache,
  l4cache,
  l5cache,
  numa,
  package,
  machine,
};

struct MappingPolicy {
  enum class Distribution : std::uint8_t {
    by_slot,     // fills each host before the next
    by_node,     // round-robin over the hosts
    span,        // round-robin over the objects of all hosts
    sequential,  // one rank for each entry of the host list
  };

  Distribution distribution = Distribution::by_slot;
  Level level = Level::automatic;
  int width = 1;             // the number of objects that count as one
  int ranks_per_object = 0;  // 0 for round-robin over the objects
};

struct Ranking {
  enum class Order : std::uint8_t {
    as_mapped,
    by_slot,    // host after host, in mapping order
    by_node,    // round-robin over the hosts
    fill,       // mapped object after mapped object
    by_object,  // round-robin over the objects of `level`, or the mapped objects if that is automatic
  };

  Order order = Order::as_mapped;
  Level level = Level::automatic;
  bool spans_hosts = false;
};

struct Binding {
  Level level = Level::automatic;
  int width = 1;  // the number of objects for each rank
  bool allows_overload = false;
  bool follows_cpu_numbers = false;                 // Hydra's "rr"
  std::vector<std::vector<int>> cpus_by_rank = {};  // Hydra's "user:", as the kernel's CPU numbers
};

struct MemoryPolicy {
  enum class Mode : std::uint8_t { inherited, first_touch, bind, interleave };

  Mode mode = Mode::inherited;
  std::vector<int> nodes = {};
};

// A processing element (PE) is a core, or a hardware thread with `uses_hwthreads`.
struct Placement {
  MappingPolicy mapping;
  Ranking ranking;
  Binding binding;
  MemoryPolicy memory_policy;
  int pes_per_rank = 0;
  std::vector<int> pe_list;         // the logical indexes of the usable PEs; empty for all
  bool is_pe_list_ordered = false;  // local rank i is bound to pe_list[i]
  bool uses_hwthreads = false;
  bool has_physical_slots = false;  // a rank file holds the kernel's CPU numbers

  // True if an option selects the CPUs of the ranks.
  bool selects_cpus() const {
    return binding.level != Level::automatic || mapping.level != Level::automatic || pes_per_rank > 0 ||
           !pe_list.empty();
  }
};

// The keywords of the levels, separated by spaces.
inline constexpr std::string_view level_keywords =
    "none hwthread core l1cache l2cache l3cache l4cache l5cache numa package socket machine board";

// Returns Level::automatic for any other keyword.
Level to_level(std::string_view keyword);

// Like match_keyword(), for the levels and `other_keywords`. Hydra's l1dcache and the like mean l1cache.
std::string match_level(std::string_view name, std::string_view input, std::string_view other_keywords);

// Each parses the value of an option, and names the option `name` in an error.
void parse_binding(std::string_view name, std::string_view input, Placement& placement);
Ranking parse_ranking(std::string_view name, std::string_view input);
MemoryPolicy parse_memory_policy(std::string_view name, std::string_view input);

}  // namespace weft::mpiexec
