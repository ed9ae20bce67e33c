// Assigns ranks to hosts.
#pragma once

#include <map>
#include <string>
#include <vector>

#include "tools/mpiexec/hosts.hpp"

namespace weft::mpiexec {

struct Options;

// The options that select hosts.
struct HostSelection {
  enum class Order { as_listed, ascending, descending };  // by slots

  Hosts hosts;  // for the programs that have none of their own
  std::string default_host_file;
  std::string batch_system;  // "user" ignores any allocation; empty detects it
  std::string rank_file;
  std::string rank_map;  // the index of each rank's host
  int ranks_per_host = 0;
  Order order = Order::as_listed;
  bool excludes_local_host = false;
  bool allows_oversubscription = false;  // as requested; only srun and ppr need the permission
  bool forbids_oversubscription = false;
};

struct Layout {
  Hosts available_hosts;
  Hosts hosts;                            // those that have ranks, each once
  std::vector<int> host_of_rank;          // empty if srun places the ranks
  std::map<int, std::string> slot_lists;  // by rank, from a rank file

  bool is_local() const;
  std::vector<std::vector<int>> get_ranks_by_host() const;
};

// Sets the layout, the number of ranks of each program that has none, and the universe size.
void compute_layout(Options& options);

}  // namespace weft::mpiexec
