// The processes that were started together with this one, and their layout over hosts and nodes.
#pragma once

#include "job/compressed_array.hpp"
#include "job/launcher.hpp"
#include "job/segment.hpp"

namespace weft {

// A host is a set of ranks that can share memory: usually those of one machine. A node is a set of ranks that
// communicate through shared memory: a whole host, unless WEFT_TRANSPORT or WEFT_IMITATE_NODES splits it.
class Job {
 public:
  // Initializes the launcher, and maps the shared memory of this host.
  explicit Job(Launcher& launcher = Launcher::get_instance());

  Launcher& get_launcher() const { return launcher_; }
  const Launcher::Identity& get_identity() const { return identity_; }
  ProcessId get_process_id() const { return identity_.self; }
  int get_rank() const { return static_cast<int>(identity_.self.rank); }
  int size() const { return identity_.size; }

  // Identifiers that are equal for the ranks of one host, or of one node.
  int get_host(int rank) const { return hosts_.empty() ? 0 : hosts_[rank]; }
  Count get_node(int rank) const;
  bool spans_nodes() const;

  // Whether the ranks go on when one dies.
  bool is_fault_tolerant() const { return is_fault_tolerant_; }

  Segment& get_segment() const { return *segment_; }
  int get_local_rank(int rank) const { return hosts_.empty() ? rank : local_ranks_[rank]; }  // on its host

  // The launcher's key-value store, with keys that are unique to this start of MPI.
  void put(std::string_view key, std::string_view value) const;
  std::string get(int rank, std::string_view key) const;

 private:
  // Fills in the layout, and returns the shared memory of this host; see host_discovery.cpp.
  UniqueFd discover_hosts();

  Launcher& launcher_;
  Launcher::Identity identity_;
  int restart_count_;
  bool is_fabric_only_, is_fault_tolerant_ = false;
  Count nodes_per_host_;
  int local_rank_count_;
  CompressedArray hosts_, local_ranks_;  // by rank; empty if all ranks are known to share one host
  Ref<Segment> segment_;
};

}  // namespace weft
