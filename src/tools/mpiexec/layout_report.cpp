#include "tools/mpiexec/layout_report.hpp"

#include "tools/mpiexec/binding.hpp"

namespace weft::mpiexec {

void print_layout(const Options& options) {
  const Layout& layout = options.layout;
  if (options.display_allocation) {
    for (const Host& host : merge_hosts(layout.available_hosts))
      print(format_text("{}{}\n", host.name, host.slots > 0 ? format_text(" slots={}", host.slots) : ""));
  }
  if (!options.display_map) return;
  if (layout.hosts.empty()) return print("srun places the ranks\n");
  const DefaultBinding default_binding =
      layout.is_local() ? DefaultBinding::equal_blocks : DefaultBinding::none;
  const std::vector<std::vector<int>> ranks_by_host = layout.get_ranks_by_host();
  StringList lines(layout.host_of_rank.size());
  for (std::size_t index = 0; index < layout.hosts.size(); ++index) {
    const Host& host = layout.hosts[index];
    const std::vector<int>& ranks = ranks_by_host[index];
    const std::vector<CpuSet> bindings =
        compute_bindings(options.placement, layout, host, ranks, default_binding);
    for (std::size_t local_rank = 0; local_rank < ranks.size(); ++local_rank) {
      lines[ranks[local_rank]] = format_text("rank {} on {} {}\n", ranks[local_rank], host.name,
                                             describe_binding(bindings, local_rank));
    }
  }
  print(join_with(lines, ""));
}

}  // namespace weft::mpiexec
