#pragma once

#include <string>

namespace weft {

// The CPU bandwidth limit of this process's cgroups in whole CPUs: at least 1, and INT_MAX if there is none.
int get_cpu_quota(const std::string& membership_file = "/proc/self/cgroup",
                  const std::string& cgroup_root = "/sys/fs/cgroup");

}  // namespace weft
