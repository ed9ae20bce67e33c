#include "transport/fabric/nic.hpp"

#include <algorithm>
#include <vector>

#include "base/system.hpp"
#include "base/text.hpp"

namespace weft::fabric {
namespace {

// `list` has the kernel's form, such as "0-15,32".
int count_common_processors(std::string_view list, std::span<const cpu_set_t> affinity) {
  int count = 0;
  while (!list.empty()) {
    const std::string_view range = list.substr(0, list.find(','));
    list.remove_prefix(std::min(range.size() + 1, list.size()));
    std::int64_t first = 0, last = 0;
    if (!parse_integer(range.substr(0, range.find('-')), first) ||
        !parse_integer(range.substr(range.find('-') + 1), last))
      return 0;
    for (; first <= last && first < std::ssize(affinity) * CPU_SETSIZE; ++first)
      count += CPU_ISSET_S(first, affinity.size_bytes(), affinity.data()) ? 1 : 0;
  }
  return count;
}

std::vector<std::filesystem::path> list_directory(const std::filesystem::path& directory) {
  std::error_code error;  // one that does not exist is empty
  std::vector<std::filesystem::path> paths(std::filesystem::directory_iterator(directory, error), {});
  std::ranges::sort(paths);
  return paths;
}

}  // namespace

std::size_t find_nearest_nic(std::span<const std::string> pci_addresses, std::span<const cpu_set_t> affinity,
                             int local_rank, const std::filesystem::path& sysfs) {
  std::vector<std::size_t> nearest;
  int max_count = 0;
  for (std::size_t index = 0; index < pci_addresses.size(); ++index) {
    const std::string list =
        read_small_file(sysfs / "bus/pci/devices" / pci_addresses[index] / "local_cpulist");
    const int count = count_common_processors(trim(list), affinity);
    if (count > max_count) nearest.clear();
    if (count >= max_count) nearest.push_back(index);
    max_count = std::max(max_count, count);
  }
  return nearest[local_rank % nearest.size()];
}

std::string find_active_rdma_port(const std::filesystem::path& sysfs) {
  for (const std::filesystem::path& device : list_directory(sysfs / "class/infiniband")) {
    for (const std::filesystem::path& port : list_directory(device / "ports")) {
      if (trim(read_small_file(port / "state")).ends_with(" ACTIVE"))
        return format_text("{} port {}", device.filename().string(), port.filename().string());
    }
  }
  return {};
}

}  // namespace weft::fabric
