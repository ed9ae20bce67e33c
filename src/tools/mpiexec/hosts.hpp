// Lists of hosts, in the forms of both Hydra and Open MPI.
#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace weft::mpiexec {

struct Host {
  std::string name;
  int slots = 0;      // 0 if unspecified
  int max_slots = 0;  // 0 if unlimited
  std::string user = {};
  std::string binding = {};  // replaces the value of -bind-to
  bool is_excluded = false;

  bool is_local() const;

  // "+nINDEX" is a host of another list, and "+e" or "+e:COUNT" are hosts of that list that are still unused.
  bool is_relative() const { return name.starts_with('+'); }
};

using Hosts = std::vector<Host>;

// Parses "[^][USER@]NAME[:SLOTS]".
Host parse_host(std::string_view input);

// Parses a list such as "a,b:4".
void add_hosts(Hosts& hosts, std::string_view list);

// Each line has a host, and attributes such as "slots=4".
void add_hosts_from_file(Hosts& hosts, const std::string& path);

// Returns one entry for each name, in the order of first appearance. An entry of a repeated name counts as
// one slot unless it has more.
Hosts merge_hosts(const Hosts& hosts);

// Splits a line of a host file or rank file into words, without its comment. Spaces around the characters
// "=:,;" separate nothing.
std::vector<std::string> split_fields(std::string_view line);

}  // namespace weft::mpiexec
