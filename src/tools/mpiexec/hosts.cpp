#include "tools/mpiexec/hosts.hpp"

#include <sys/utsname.h>

#include <algorithm>
#include <map>

#include "tools/mpiexec/option_values.hpp"
#include "tools/mpiexec/placement.hpp"

namespace weft::mpiexec {
namespace {

// Host and user names are passed on the command line of a remote shell.
bool is_valid_name(std::string_view name) {
  return !name.empty() && name.size() <= 255 && !name.starts_with('-') &&
         std::ranges::all_of(name, [](unsigned char character) {
           return std::isalnum(character) != 0 ||
                  std::string_view("-._@").find(character) != std::string_view::npos;
         });
}

void set_user(Host& host, std::string_view user) {
  if (!is_valid_name(user)) fail(ErrorClass::arg, "'{}' is not a user name", user);
  host.user = user;
}

int parse_slots(const Host& host, std::string_view input) {
  return parse_number(format_text("the number of slots on {}", host.name), input, 1);
}

void set_attribute(Host& host, std::string_view attribute) {
  const auto [name, value] = split_at(attribute, '=');
  const std::string key = replace_all(to_lower_case(name), "-", "_");
  if (key == "slots" || key == "cpu" || key == "count") {
    host.slots = parse_slots(host, value);
  } else if (key == "max_slots" || key == "slots_max" || key == "max_cpu" || key == "max_count") {
    host.max_slots = parse_slots(host, value);
  } else if (key == "user" || key == "username" || key == "user_name") {
    set_user(host, value);
  } else if (key == "binding") {
    Placement validated;
    parse_binding("binding", value, validated);
    host.binding = value;
  } else {
    fail(ErrorClass::arg,
         "{} has '{}', but Weft supports only slots=, max_slots=, user= and binding=", host.name, attribute);
  }
}

// True if `name` is `short_name` with a domain.
bool has_domain_suffix(std::string_view name, std::string_view short_name) {
  return name.starts_with(short_name) && name.substr(short_name.size()).starts_with('.');
}

}  // namespace

bool Host::is_local() const {
  const std::string host_name = to_lower_case(name);
  if (host_name == "localhost" || host_name == "127.0.0.1") return true;
  utsname machine{};
  uname(&machine);
  const std::string local_name = to_lower_case(machine.nodename);
  return host_name == local_name || has_domain_suffix(local_name, host_name) ||
         has_domain_suffix(host_name, local_name);
}

Host parse_host(std::string_view input) {
  auto [name, slots] = split_at(input, ':');
  const bool has_slots = input.find(':') != std::string_view::npos;
  Host host{to_lower_case(name)};
  if (host.name == "+e") {
    if (has_slots) host.name += format_text(":{}", parse_number("the count after +e:", slots, 1));
    return host;
  }
  if (host.name.starts_with("+n")) {
    host.name = format_text("+n{}", parse_number("the index after +n", name.substr(2), 0));
  } else {
    host.is_excluded = name.starts_with('^');
    if (host.is_excluded) name.remove_prefix(1);
    if (const std::size_t at = name.rfind('@'); at != std::string_view::npos) {
      set_user(host, name.substr(0, at));
      name.remove_prefix(at + 1);
    }
    if (!is_valid_name(name)) fail(ErrorClass::arg, "'{}' is not a host name", trim(input));
    host.name = name;
  }
  if (has_slots) host.slots = parse_slots(host, slots);
  return host;
}

void add_hosts(Hosts& hosts, std::string_view list) {
  // Open MPI's "!^a,b" excludes every host of the list.
  const bool is_exclusion = list.starts_with("!^");
  const StringList entries = split(list.substr(is_exclusion ? 2 : 0), ",");
  if (entries.empty()) fail(ErrorClass::arg, "the list of hosts is empty");
  for (const std::string& entry : entries) hosts.emplace_back(parse_host(entry)).is_excluded |= is_exclusion;
}

void add_hosts_from_file(Hosts& hosts, const std::string& path) {
  const std::size_t previous_size = hosts.size();
  for_each_line(path, [&](std::string_view line) {
    const StringList fields = split_fields(line);
    if (fields.empty()) return;
    Host& host = hosts.emplace_back(parse_host(fields.front()));
    for (const std::string& attribute : std::span(fields).subspan(1)) set_attribute(host, attribute);
    if (host.slots == 0) host.slots = host.max_slots;
    if (host.max_slots > 0 && host.slots > host.max_slots)
      fail(ErrorClass::arg, "{} has {} slots, but max_slots={}", host.name, host.slots, host.max_slots);
  });
  if (hosts.size() == previous_size) fail(ErrorClass::arg, "{} contains no host", path);
}

Hosts merge_hosts(const Hosts& hosts) {
  Hosts merged;
  std::map<std::string_view, std::size_t> index_by_name;
  for (const Host& host : hosts) {
    const auto [entry, is_new] = index_by_name.try_emplace(host.name, merged.size());
    if (is_new) {
      merged.push_back(host);
      continue;
    }
    Host& total = merged[entry->second];
    total.slots = std::min(std::max(total.slots, 1) + std::max(host.slots, 1), max_rank_count);
    total.max_slots = total.max_slots > 0 && host.max_slots > 0
                          ? std::min(total.max_slots + host.max_slots, max_rank_count)
                          : 0;
  }
  // In a list with a line for each slot, a name that appears once has one slot.
  if (merged.size() < hosts.size()) {
    for (Host& host : merged) host.slots = std::max(host.slots, 1);
  }
  return merged;
}

StringList split_fields(std::string_view line) {
  const auto is_connector = [](char character) {
    return std::string_view("=:,;").find(character) != std::string_view::npos;
  };
  StringList fields;
  for (std::string& word : split(line.substr(0, line.find('#')), " \t")) {
    if (!fields.empty() && (is_connector(fields.back().back()) || is_connector(word.front()))) {
      fields.back() += word;
    } else {
      fields.push_back(std::move(word));
    }
  }
  return fields;
}

}  // namespace weft::mpiexec
