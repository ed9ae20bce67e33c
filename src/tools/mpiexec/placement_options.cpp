// The options for hosts, mapping, ranking and binding.
#include "job/hwloc/topology.hpp"
#include "tools/mpiexec/option_table.hpp"
#include "tools/mpiexec/option_values.hpp"

namespace weft::mpiexec {
namespace {

using Distribution = MappingPolicy::Distribution;

void set_pes_per_rank(ParseState& state, std::string_view name, std::string_view count) {
  state.options.placement.pes_per_rank = parse_number(name, count, 1, CpuSet::capacity);
}

void allow_oversubscription(ParseState& state, bool is_allowed) {
  state.options.host_selection.allows_oversubscription = is_allowed;
  state.options.host_selection.forbids_oversubscription = !is_allowed;
}

// Returns the value of FILE=, or an empty string for any other qualifier.
std::string_view apply_mapping_qualifier(ParseState& state, std::string_view name,
                                         std::string_view qualifier) {
  Placement& placement = state.options.placement;
  if (starts_with_digit(qualifier)) {
    const int count = parse_number(format_text("the count in {}", name), qualifier, 1, CpuSet::capacity);
    (placement.mapping.level == Level::automatic ? placement.pes_per_rank : placement.mapping.width) = count;
    return {};
  }
  const auto [key, value] = split_at(qualifier, '=');
  const std::string keyword = match_keyword(
      name, key, "pe span oversubscribe nooversubscribe nolocal hwtcpus corecpus noinherit ordered file");
  if (keyword == "pe") set_pes_per_rank(state, format_text("PE in {}", name), value);
  if (keyword == "span" && placement.mapping.ranks_per_object == 0)
    placement.mapping.distribution = Distribution::span;
  if (keyword.ends_with("oversubscribe")) allow_oversubscription(state, keyword == "oversubscribe");
  if (keyword == "nolocal") state.options.host_selection.excludes_local_host = true;
  if (keyword.ends_with("cpus")) placement.uses_hwthreads = keyword == "hwtcpus";
  if (keyword == "ordered") placement.is_pe_list_ordered = true;
  return keyword == "file" ? value : std::string_view();
}

// Parses the "COUNT:OBJECT" after "ppr:".
void set_ranks_per_object(ParseState& state, std::string_view name, std::span<const std::string> parts) {
  if (parts.size() < 2) fail(ErrorClass::arg, "{} ppr must be followed by :COUNT:OBJECT", name);
  const int count = parse_number(format_text("the count in {}", name), parts[0], 1);
  const Level level = to_level(match_level(name, parts[1], "node"));
  if (level == Level::automatic || level == Level::none) {
    state.options.host_selection.ranks_per_host = count;
  } else {
    state.options.placement.mapping = {.level = level, .ranks_per_object = count};
  }
}

void set_mapping(ParseState& state, const ParsedOption& parsed) {
  const StringList parts = split(
      parsed.value.empty() || parsed.value.starts_with(':') ? "slot" + parsed.value : parsed.value, ":");
  const auto [head, pe_list] = split_at(parts.front(), '=');
  const std::string policy = match_level(parsed.name, head, "slot node sequential ppr rankfile pe-list");
  MappingPolicy& mapping = state.options.placement.mapping = {};
  if (policy != "none") mapping.level = to_level(policy);
  if (policy == "node") mapping.distribution = Distribution::by_node;
  if (policy == "sequential") mapping.distribution = Distribution::sequential;
  if (policy == "pe-list") state.options.placement.pe_list = parse_index_list(parsed.name, pe_list);
  std::span<const std::string> qualifiers = std::span(parts).subspan(1);
  if (policy == "ppr") {
    set_ranks_per_object(state, parsed.name, qualifiers);
    qualifiers = qualifiers.subspan(2);
  }
  std::string path;
  for (const std::string& qualifier : split(join_with({qualifiers.begin(), qualifiers.end()}, ","), ",")) {
    if (const std::string_view file = apply_mapping_qualifier(state, parsed.name, qualifier); !file.empty())
      path = file;
  }
  if (path.empty()) {
    if (policy == "rankfile") state.needs_rank_file = true;
  } else if (policy == "rankfile") {
    state.options.host_selection.rank_file = path;
  } else if (policy != "sequential") {
    fail(ErrorClass::arg, "{} takes FILE= only after seq or rankfile", parsed.name);
  } else if (!state.is_task) {
    add_hosts_from_file(state.sequence, path);
  }
}

void set_host_order(ParseState& state, const ParsedOption& parsed) {
  const bool is_ascending = match_keyword(parsed.name, parsed.value, "ascending descending") == "ascending";
  state.options.host_selection.order =
      is_ascending ? HostSelection::Order::ascending : HostSelection::Order::descending;
}

// clang-format off
constexpr Option host_options[] = {
    {"host H", "HOSTS", "Run the program on these hosts, as in a:4,b:4",
     [](ParseState& s, const ParsedOption& o) { add_hosts(s.program.hosts, o.value); }},
    {"hosts", "HOSTS", "Run all programs on these hosts",
     [](ParseState& s, const ParsedOption& o) { add_hosts(s.options.host_selection.hosts, o.value); }},
    {"f hostfile machinefile", "FILE", "Run all programs on the hosts in this file",
     [](ParseState& s, const ParsedOption& o) {
       add_hosts_from_file(s.options.host_selection.hosts, o.value);
     }},
    {"default-hostfile", "FILE", "The hosts of a job that has no allocation and no other host option",
     [](ParseState& s, const ParsedOption& o) { s.options.host_selection.default_host_file = o.value; }},
    {"rmk", "NAME", "Use the allocation of slurm, pbs, lsf, sge, ll or cobalt; user ignores any",
     [](ParseState& s, const ParsedOption& o) {
       s.options.host_selection.batch_system =
           match_keyword(o.name, o.value, "user slurm pbs lsf sge ll cobalt");
     }},
    {"ppn N npernode perhost", "COUNT", "Put this many ranks on each host",
     [](ParseState& s, const ParsedOption& o) {
       s.options.host_selection.ranks_per_host = parse_number(o.name, o.value, 1);
     }},
    {"pernode", "", "Put one rank on each host",
     [](ParseState& s, const ParsedOption&) { s.options.host_selection.ranks_per_host = 1; }},
    {"nolocal skip-launch-node", "", "Put no rank on this machine",
     [](ParseState& s, const ParsedOption&) { s.options.host_selection.excludes_local_host = true; }},
    {"order-nodes", "ORDER", "Sort the hosts by their slots: ascending or descending", set_host_order},
    {"oversubscribe", "", "Allow more ranks than CPUs under Slurm, or than -map-by ppr places",
     [](ParseState& s, const ParsedOption&) { allow_oversubscription(s, true); }},
    {"nooversubscribe", "", "Fail if there are more ranks than slots",
     [](ParseState& s, const ParsedOption&) { allow_oversubscription(s, false); }},
    {"rankfile rf", "FILE", "Read the host and the cores of each rank from this file",
     [](ParseState& s, const ParsedOption& o) { s.options.host_selection.rank_file = o.value; }},
    {"rankmap", "LIST", "The index of each rank's host, as in 1,0,1",
     [](ParseState& s, const ParsedOption& o) { s.options.host_selection.rank_map = o.value; }},
};

constexpr Option placement_options[] = {
    {"map-by", "POLICY[:QUALIFIER...]",
     "Distribute by slot, node, seq, a level, ppr:COUNT:LEVEL, pe-list=LIST or rankfile:FILE=PATH", set_mapping},
    {"rank-by", "ORDER", "Number the ranks by slot, node, fill, span or a level",
     [](ParseState& s, const ParsedOption& o) {
       s.options.placement.ranking = parse_ranking(o.name, o.value);
     }},
    {"bind-to binding", "LEVEL[:COUNT]",
     "Bind each rank to a hwthread, core, l2cache, l3cache, numa or package, or none, rr or user:LIST",
     [](ParseState& s, const ParsedOption& o) { parse_binding(o.name, o.value, s.options.placement); }},
    {"cpus-per-proc cpus-per-rank", "COUNT", "Bind each rank to this many cores",
     [](ParseState& s, const ParsedOption& o) { set_pes_per_rank(s, o.name, o.value); }},
    {"cpu-set cpu-list", "LIST", "Use only these cores of each host, as in 0,4-7",
     [](ParseState& s, const ParsedOption& o) {
       s.options.placement.pe_list = parse_index_list(o.name, o.value);
     }},
    {"use-hwthread-cpus", "", "Count hardware threads instead of cores in PE=, CPU lists and rank files",
     [](ParseState& s, const ParsedOption&) { s.options.placement.uses_hwthreads = true; }},
    {"membind", "POLICY", "The memory policy: firsttouch, bind:NODES or interleave:NODES",
     [](ParseState& s, const ParsedOption& o) {
       s.options.placement.memory_policy = parse_memory_policy(o.name, o.value);
     }},
    {"report-bindings", "", "Show each rank's CPUs",
     [](ParseState& s, const ParsedOption&) { s.options.report_bindings = true; }},
    {"physical-slots", "", "",
     [](ParseState& s, const ParsedOption&) { s.options.placement.has_physical_slots = true; }},

    // Open MPI's older spellings.
    {"npersocket", "COUNT", "",
     [](ParseState& s, const ParsedOption& o) {
       set_ranks_per_object(s, o.name, StringList{o.value, "package"});
     }},
    {"ppr", "COUNT:OBJECT", "",
     [](ParseState& s, const ParsedOption& o) { set_mapping(s, {o.name, "ppr:" + o.value, {}}); }},
    {"bycore byslot bynode bysocket", "", "",
     [](ParseState& s, const ParsedOption& o) {
       set_mapping(s, {o.name, std::string(o.name.substr(o.name.find('y') + 1)), {}});
     }},
    {"bind-to-core bind-to-socket bind-to-none", "", "",
     [](ParseState& s, const ParsedOption& o) {
       parse_binding(o.name, o.name.substr(o.name.rfind('-') + 1), s.options.placement);
     }},
};
// clang-format on

}  // namespace

std::span<const Option> get_host_options() { return host_options; }
std::span<const Option> get_placement_options() { return placement_options; }

}  // namespace weft::mpiexec
