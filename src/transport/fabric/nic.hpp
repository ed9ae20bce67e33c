// What sysfs says about this host's network interface cards.
#pragma once

#include <sched.h>

#include <filesystem>
#include <span>
#include <string>

namespace weft::fabric {

// Returns the index of the NIC that is local to most processors of `affinity`, which is a mask of any length.
// Ranks take turns among equals. A PCI address has the form "0000:3b:00.0".
std::size_t find_nearest_nic(std::span<const std::string> pci_addresses, std::span<const cpu_set_t> affinity,
                             int local_rank, const std::filesystem::path& sysfs = "/sys");

// Returns a name such as "mlx5_0 port 1", or an empty string if there is none.
std::string find_active_rdma_port(const std::filesystem::path& sysfs = "/sys");

}  // namespace weft::fabric
