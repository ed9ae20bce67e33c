#include "tools/mpiexec/parameters.hpp"

#include <unistd.h>

#include <algorithm>
#include <cstdlib>

#include "tools/mpiexec/option_values.hpp"

namespace weft::mpiexec {
namespace {

struct Parameter {
  std::string_view name;
  std::string_view option;
  bool is_flag = false;
};

constexpr Parameter mca_parameters[] = {
    {"rmaps_base_mapping_policy", "-map-by"},
    {"rmaps_default_mapping_policy", "-map-by"},
    {"rmaps_base_ranking_policy", "-rank-by"},
    {"rmaps_default_ranking_policy", "-rank-by"},
    {"hwloc_base_binding_policy", "-bind-to"},
    {"hwloc_default_binding_policy", "-bind-to"},
    {"hwloc_base_cpu_list", "-cpu-list"},
    {"hwloc_base_cpu_set", "-cpu-list"},
    {"hwloc_default_cpu_list", "-cpu-list"},
    {"hwloc_base_report_bindings", "-report-bindings", true},
    {"hwloc_base_use_hwthreads_as_cpus", "-use-hwthread-cpus", true},
    {"rmaps_base_oversubscribe", "-oversubscribe", true},
    {"rmaps_rank_file_path", "-rankfile"},
    {"rmaps_rank_file_physical", "-physical-slots", true},
    {"orte_default_hostfile", "-default-hostfile"},
    {"prte_default_hostfile", "-default-hostfile"},
    {"plm_rsh_agent", "-launcher-exec"},
    {"plm_ssh_agent", "-launcher-exec"},
};

constexpr Parameter hydra_variables[] = {
    {"HYDRA_HOST_FILE", "-default-hostfile"},
    {"HYDRA_BINDING", "-bind-to"},
    {"HYDRA_MAPPING", "-map-by"},
    {"HYDRA_MEMBIND", "-membind"},
    {"HYDRA_RMK", "-rmk"},
};

const Parameter* find_parameter(std::span<const Parameter> table, std::string_view name) {
  const auto found = std::ranges::find(table, name, &Parameter::name);
  return found != table.end() ? &*found : nullptr;
}

const Parameter* find_variable(std::string_view variable) {
  constexpr std::size_t prefix_size = std::string_view("OMPI_MCA_").size();
  const std::string_view name = variable.substr(0, variable.find('='));
  if (name.starts_with("OMPI_MCA_") || name.starts_with("PRTE_MCA_"))
    return find_parameter(mca_parameters, name.substr(prefix_size));
  return name.starts_with("HYDRA_") ? find_parameter(hydra_variables, name) : nullptr;
}

void apply_parameter(ParseState& state, const Parameter& parameter, std::string_view value) try {
  if (value.empty() || (parameter.is_flag && !is_true(value))) return;
  apply_option(state, {parameter.option, std::string(value), {}});
} catch (const Error& error) {
  fail(ErrorClass::arg, "{}: {}", parameter.name, error.what());
}

}  // namespace

void apply_mca_parameter(ParseState& state, const ParsedOption& parsed) {
  const std::string& name = parsed.value;
  const std::string& value = parsed.second_value;
  if (const Parameter* parameter = find_parameter(mca_parameters, name))
    return apply_parameter(state, *parameter, value);
  if (name == "rmaps" && value == "seq") apply_option(state, {"-map-by", value, {}});
  if (name == "mca_base_env_list") {
    for (const std::string& variable : split(value, ";")) apply_option(state, {"-x", variable, {}});
  }
  // These configure the remote shell and the control network of Open MPI's launcher.
  if (name.starts_with("plm") || name.starts_with("oob") || name.starts_with("routed"))
    append(state.options.open_mpi_options, {"--mca", name, value});
}

void apply_launcher_variables(ParseState& state) {
  // Open MPI's launcher exports its own options to its ranks, but they are not meant for a nested job.
  if (std::getenv("PMIX_RANK") != nullptr) return;
  for (char** variable = environ; *variable != nullptr; ++variable) {
    if (const Parameter* parameter = find_variable(*variable))
      apply_parameter(state, *parameter, split_at(*variable, '=').second);
  }
}

bool is_launcher_variable(const std::string& variable) { return find_variable(variable) != nullptr; }

}  // namespace weft::mpiexec
