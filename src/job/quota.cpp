#include "job/quota.hpp"

#include <algorithm>
#include <climits>
#include <filesystem>

#include "base/system.hpp"

namespace weft {
namespace {

int parse_cpu_quota(std::string_view quota_text, std::string_view period_text) {
  Count quota = 0;
  Count period = 0;
  if (!parse_integer(trim(quota_text), quota) || !parse_integer(trim(period_text), period) || quota <= 0 ||
      period <= 0) {
    return INT_MAX;
  }
  return static_cast<int>(std::clamp<Count>(quota / period, 1, INT_MAX));
}

}  // namespace

int get_cpu_quota(const std::string& membership_file, const std::string& cgroup_root) {
  const std::filesystem::path root = cgroup_root;
  int cpu_count = parse_cpu_quota(read_small_file(root / "cpu/cpu.cfs_quota_us"),  // cgroup v1
                                  read_small_file(root / "cpu/cpu.cfs_period_us"));
  constexpr std::string_view v2_prefix = "\n0::/";
  const std::string cgroups = "\n" + read_small_file(membership_file);
  const size_t v2_entry = cgroups.find(v2_prefix);
  if (v2_entry == std::string::npos) return cpu_count;
  const size_t start = v2_entry + v2_prefix.size();
  const std::filesystem::path leaf = cgroups.substr(start, cgroups.find('\n', start) - start);
  for (std::filesystem::path cgroup = leaf.relative_path();; cgroup = cgroup.parent_path()) {
    const std::string limit = read_small_file(root / cgroup / "cpu.max");
    const size_t separator = std::min(limit.find(' '), limit.size());
    cpu_count = std::min(cpu_count, parse_cpu_quota(limit.substr(0, separator), limit.substr(separator)));
    if (cgroup.empty()) return cpu_count;
  }
}

}  // namespace weft
