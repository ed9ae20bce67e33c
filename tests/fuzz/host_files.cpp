// Passes arbitrary input to mpiexec's parsers of host files, rank files and allocations, and maps ranks to
// the hosts that they accept.
#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <cstdlib>

#include "tools/mpiexec/allocation.hpp"
#include "tools/mpiexec/binding.hpp"
#include "tools/mpiexec/host_mapping.hpp"
#include "tools/mpiexec/rank_file.hpp"
#include "tools/mpiexec/slurm_allocation.hpp"

namespace weft::mpiexec {

// Replaces hwloc.
int count_objects(Level /*level*/) { return 2; }

namespace {

void require(bool condition) {
  if (!condition) std::abort();
}

void check_hosts(const Hosts& hosts) {
  constexpr int rank_count = 7;
  require(!hosts.empty());
  for (const Host& host : hosts) {
    // A remote shell must see neither an option nor a metacharacter.
    require(!host.name.empty() && !host.name.starts_with('-') && !host.user.starts_with('-'));
    require((host.name + host.user).find_first_of(" \t\n;$`'\"|&<>") == std::string::npos);
  }
  Placement placement;
  placement.mapping.distribution = static_cast<MappingPolicy::Distribution>(hosts.size() % 4);
  const Hosts merged = merge_hosts(hosts);
  const std::vector<int> host_of_rank = map_ranks_to_hosts(merged, rank_count, placement);
  require(host_of_rank.size() == rank_count);
  for (const int index : host_of_rank) {
    const int max_slots = merged.at(index).max_slots;
    require(max_slots == 0 || std::ranges::count(host_of_rank, index) <= max_slots);
  }
}

void attempt(FunctionRef<void()> parse) {
  try {
    parse();
  } catch (const Error& error) {
    require(error.get_error_class() == ErrorClass::arg);
  }
}

void parse_input(const std::string& input) {
  static const int file = memfd_create("input", 0);
  require(ftruncate(file, 0) == 0 && pwrite(file, input.data(), input.size(), 0) == std::ssize(input));
  const std::string path = format_text("/proc/self/fd/{}", file);
  attempt([&] {
    Hosts hosts;
    add_hosts_from_file(hosts, path);
    check_hosts(hosts);
  });
  attempt([&] {
    for (const auto& [rank, entry] : read_rank_file(path)) check_hosts({entry.host});
  });
  setenv("PE_HOSTFILE", path.c_str(), 1);
  attempt([] { check_hosts(read_allocation("sge")); });
  // glibc never frees a value of setenv.
  static std::string lsf_variable;
  static std::string slurm_variable;
  unsetenv("LSB_MCPU_HOSTS");
  unsetenv("SLURM_JOB_NODELIST");
  putenv((lsf_variable = "LSB_MCPU_HOSTS=" + input).data());
  putenv(
      (slurm_variable = "SLURM_JOB_NODELIST=" + input.substr(0, 8)).data());  // more may be a million nodes
  attempt([] { check_hosts(read_allocation("lsf")); });
  attempt([] { check_hosts(read_slurm_hosts()); });
}

}  // namespace
}  // namespace weft::mpiexec

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  weft::mpiexec::parse_input({reinterpret_cast<const char*>(data), size});
  return 0;
}
