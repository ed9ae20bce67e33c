#include "tools/mpiexec/allocation.hpp"

#include <algorithm>

#include "tools/mpiexec/option_values.hpp"

namespace weft::mpiexec {
namespace {

Host parse_host_and_slots(std::string_view name, std::string_view slots) {
  return parse_host(format_text("{}:{}", name, slots));
}

// Each line has a host, its slots, its queue and its processors.
void read_grid_engine_file(Hosts& hosts, const std::string& path) {
  for_each_line(path, [&](std::string_view line) {
    const StringList fields = split_fields(line);
    if (!fields.empty()) hosts.push_back(parse_host_and_slots(fields[0], fields.size() > 1 ? fields[1] : ""));
  });
}

// The list has a name for each slot.
void read_names(Hosts& hosts, const std::string& list) {
  for (const std::string& name : split(list, " \t\r\n")) hosts.push_back(parse_host(name));
}

// The list has the form "a 4 b 2".
void read_names_and_slots(Hosts& hosts, const std::string& list) {
  const StringList words = split(list, " \t\r\n");
  for (std::size_t index = 0; index < words.size(); index += 2)
    hosts.push_back(parse_host_and_slots(words[index], index + 1 < words.size() ? words[index + 1] : ""));
}

struct HostSource {
  std::string_view batch_system;
  const char* variable;
  void (*read)(Hosts& hosts, const std::string& value);
};

// LSF omits its lists when they are too long for a variable.
constexpr HostSource host_sources[] = {
    {"pbs", "PBS_NODEFILE", add_hosts_from_file},       {"lsf", "LSB_MCPU_HOSTS", read_names_and_slots},
    {"lsf", "LSB_DJOB_HOSTFILE", add_hosts_from_file},  {"lsf", "LSB_HOSTS", read_names},
    {"sge", "PE_HOSTFILE", read_grid_engine_file},      {"ll", "LOADL_HOSTFILE", add_hosts_from_file},
    {"cobalt", "COBALT_NODEFILE", add_hosts_from_file},
};

}  // namespace

Hosts read_allocation(std::string_view batch_system) {
  for (const HostSource& source : host_sources) {
    const std::string_view value = trim(get_environment_value(source.variable));
    if (value.empty() || (!batch_system.empty() && batch_system != source.batch_system)) continue;
    Hosts hosts;
    try {
      source.read(hosts, std::string(value));
      if (hosts.empty()) fail(ErrorClass::arg, "{} contains no host", value);
      for (Host& host : hosts) {
        if (host.is_relative() || host.is_excluded)
          fail(ErrorClass::arg, "'{}' is not a host name", host.name);
        host.slots = std::max(host.slots, 1);
      }
    } catch (const Error& error) {
      fail(ErrorClass::arg, "cannot use the allocation in {} (-rmk user ignores it): {}", source.variable,
           error.what());
    }
    return merge_hosts(hosts);
  }
  if (!batch_system.empty())
    fail(ErrorClass::arg, "-rmk is {}, but there is no such allocation", batch_system);
  return {};
}

}  // namespace weft::mpiexec
