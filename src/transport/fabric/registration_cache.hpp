// Keeps registrations for the next transfer, since a NIC pins every page again for each new one.
//
// A registration names physical pages, and a program may replace those under any buffer of its own. So only
// *stable* memory is cached: that of MPI_Alloc_mem and of allocated windows, which Weft itself frees.
#pragma once

#include <rdma/fi_domain.h>

#include <filesystem>
#include <map>
#include <memory>

#include "transport/remote_memory.hpp"

namespace weft::fabric {

// Closed when the last transfer and the cache have dropped it.
using SharedRegistration = std::shared_ptr<fid_mr>;

class RegistrationCache {
 public:
  RegistrationCache();

  // Returns false, with no effect, if `memory` overlaps memory that is stable already.
  bool try_add_stable_memory(LocalRun memory);
  // Does nothing unless stable memory begins at `base`.
  void remove_stable_memory(const Byte* base);

  // Returns null unless a registration begins at the same address, and covers `memory`.
  SharedRegistration find(LocalRun memory, std::uint64_t access);
  // Does nothing unless `memory` is stable.
  void insert(LocalRun memory, std::uint64_t access, const SharedRegistration& registration);
  // Returns false if it was empty.
  bool clear();

 private:
  using Key = std::pair<const Byte*, std::uint64_t>;  // the address and the access flags
  struct Entry {
    Count size;
    SharedRegistration registration;
  };
  using Entries = std::map<Key, Entry>;

  void erase(Entries::iterator begin, Entries::iterator end);

  std::map<const Byte*, Count> stable_sizes_;  // by base address; the ranges are disjoint
  Entries entries_;
  Count stable_size_ = 0, cached_size_ = 0;
  unsigned seen_fork_count_;
};

// Whether libfabric's own cache can use kdreg2, a kernel module that reports every change of a page.
bool has_kernel_cache_monitor(std::uint32_t library_version,
                              const std::filesystem::path& device = "/dev/kdreg2");

}  // namespace weft::fabric
