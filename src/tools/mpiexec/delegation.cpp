#include "tools/mpiexec/delegation.hpp"

#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <cstdlib>

#include "tools/mpiexec/environment.hpp"
#include "tools/mpiexec/option_values.hpp"
#include "tools/mpiexec/parameters.hpp"
#include "tools/mpiexec/slurm_allocation.hpp"
#include "tools/mpiexec/task.hpp"

namespace weft::mpiexec {
namespace {

// Returns the path of a file in memory, which disappears when the other launcher exits. A list of hosts
// could exceed the limit of one argument.
std::string create_host_file(std::string_view content) {
  const int descriptor = check_system(memfd_create("weft-hosts", 0), "create a host file");
  while (!content.empty())
    content.remove_prefix(
        check_system(write(descriptor, content.data(), content.size()), "write a host file"));
  return format_text("/proc/self/fd/{}", descriptor);
}

// Returns a line for each run of consecutive ranks on one host.
std::string format_runs(const Layout& layout, std::span<const int> host_of_rank,
                        FunctionRef<std::string(const Host& host, Count rank_count)> format_line) {
  std::string content;
  for (auto begin = host_of_rank.begin(); begin != host_of_rank.end();) {
    const auto end = std::find_if(begin, host_of_rank.end(), [&](int host) { return host != *begin; });
    content += format_line(layout.hosts[*begin], end - begin) + '\n';
    begin = end;
  }
  return content;
}

// Returns the ranks before any host is visited again, if their repetition gives the layout, or else all.
std::span<const int> get_first_cycle(std::span<const int> host_of_rank) {
  // Hosts are numbered in the order of their first rank.
  const auto period = std::ranges::is_sorted_until(host_of_rank) - host_of_rank.begin();
  const bool repeats = std::equal(host_of_rank.begin() + period, host_of_rank.end(), host_of_rank.begin());
  return repeats ? host_of_rank.first(period) : host_of_rank;
}

// Returns the value of --cpu-bind, or null if srun cannot express the placement.
const char* to_slurm_binding(const Options& options) {
  const Placement& placement = options.placement;
  const Binding& binding = placement.binding;
  const bool has_host_binding =
      std::ranges::any_of(options.layout.hosts, [](const Host& host) { return !host.binding.empty(); });
  if (placement.mapping.level != Level::automatic || placement.ranking.level != Level::automatic ||
      !placement.pe_list.empty() || placement.memory_policy.mode != MemoryPolicy::Mode::inherited ||
      binding.follows_cpu_numbers || !binding.cpus_by_rank.empty() || !options.layout.slot_lists.empty() ||
      has_host_binding) {
    return nullptr;
  }
  switch (binding.level) {
    case Level::automatic: return "";
    case Level::none: return "none";
    case Level::hwthread: return "threads";
    case Level::core: return "cores";
    case Level::numa: return binding.width == 1 ? "ldoms" : nullptr;
    case Level::package: return binding.width == 1 ? "sockets" : nullptr;
    default: return nullptr;
  }
}

int get_cpus_per_task(const Options& options, bool srun_binds) {
  const Placement& placement = options.placement;
  if (srun_binds && placement.pes_per_rank > 0) return placement.pes_per_rank;
  if (srun_binds && placement.binding.width > 1) return placement.binding.width;
  std::size_t max_local_size = options.layout.hosts.empty() ? options.host_selection.ranks_per_host : 0;
  for (const std::vector<int>& ranks : options.layout.get_ranks_by_host())
    max_local_size = std::max(max_local_size, ranks.size());
  return get_slurm_cpus_per_task(options.get_rank_count(), static_cast<int>(max_local_size));
}

std::string to_slurm_pattern(std::string_view pattern) { return expand_rank(pattern, "%t", "%%"); }

std::string get_input_rank(const Options& options) {
  return options.input_rank == Options::no_rank ? "none" : std::to_string(options.input_rank);
}

StringList build_srun_command(const Options& options, const std::string& path) {
  StringList command{path, "--mpi=pmi2",
                     options.is_fault_tolerant ? "--kill-on-bad-exit=0" : "--kill-on-bad-exit=1",
                     "--export=ALL"};
  const auto add = [&](bool condition, const auto&... parts) {
    if (condition) command.push_back((format_text("{}", parts) + ...));
  };
  const Layout& layout = options.layout;
  const HostSelection& selection = options.host_selection;
  // Without --overlap, a step waits until the other steps of its allocation have ended.
  add(std::getenv("SLURM_EXCLUSIVE") == nullptr, "--overlap");
  add(options.is_fault_tolerant, "--no-kill");
  add(options.get_rank_count() > 0, "--ntasks=", options.get_rank_count());
  if (!layout.hosts.empty()) {
    const auto format_line = [](const Host& host, Count count) {
      return format_text("{}*{}", host.name, count);
    };
    append(command, {"--nodelist=" + create_host_file(format_runs(layout, layout.host_of_rank, format_line)),
                     "--distribution=arbitrary"});
  }
  add(layout.hosts.empty() && selection.ranks_per_host > 0, "--ntasks-per-node=", selection.ranks_per_host);
  add(selection.allows_oversubscription, "--overcommit");
  const char* binding = to_slurm_binding(options);
  if (binding == nullptr) {
    add(true, "--cpu-bind=none");
  } else if (*binding != '\0' || options.report_bindings) {
    add(true, "--cpu-bind=",
        join_with(split(format_text("{} {}", options.report_bindings ? "verbose" : "", binding), " "), ","));
  }
  const int cpus_per_task = get_cpus_per_task(options, binding != nullptr);
  add(cpus_per_task > 0, "--cpus-per-task=", cpus_per_task);
  add(!options.label.empty(), "--label");
  add(!options.output_file.empty(), "--output=", to_slurm_pattern(options.output_file));
  add(!options.error_file.empty(), "--error=", to_slurm_pattern(options.error_file));
  add(true, "--input=", get_input_rank(options));
  append(command,
         build_task_command(options, binding == nullptr ? options.placement_arguments : StringList()));
  return command;
}

StringList build_hydra_command(const Options& options, const std::string& path, StringList& environment) {
  if (options.input_rank > 0)
    fail(ErrorClass::arg, "-stdin is {}, but under Hydra only rank 0 can read", options.input_rank);
  StringList command{path};
  const auto add = [&](const char* name, const std::string& value) {
    if (!value.empty()) append(command, {name, value});
  };
  append(command, options.hydra_options);
  add("-launcher", options.launcher);
  add("-iface", options.interface);
  // Open MPI's form is a list of alternative commands, as in "ssh -q : rsh".
  const StringList shell = split(split_at(options.remote_shell, ':').first, " ");
  const bool is_path = access(options.remote_shell.c_str(), X_OK) == 0;
  if (is_path || shell.empty()) {
    add("-launcher-exec", options.remote_shell);
  } else {
    add("-launcher-exec", shell.front());
    if (shell.size() > 1)
      set_variable(environment,
                   "HYDRA_LAUNCHER_EXTRA_ARGS=" + join_with({shell.begin() + 1, shell.end()}, " "));
  }
  // Hydra logs in once for each line, and starts again at the first line until all ranks are placed.
  const auto format_line = [](const Host& host, Count count) {
    return format_text("{}:{}{}{}", host.name, count, host.user.empty() ? "" : " user=", host.user);
  };
  add("-f", create_host_file(
                format_runs(options.layout, get_first_cycle(options.layout.host_of_rank), format_line)));
  if (options.universe_size > 0) add("-usize", std::to_string(options.universe_size));
  add("-prepend-pattern", options.label);
  add("-outfile-pattern", options.output_file);
  add("-errfile-pattern", options.error_file);
  add("-n", std::to_string(options.get_rank_count()));
  append(command, build_task_command(options, options.placement_arguments));
  return command;
}

StringList build_open_mpi_command(const Options& options, const std::string& path, StringList& environment) {
  if (!options.hydra_options.empty() || !(options.launcher.empty() || options.launcher == "ssh")) {
    fail(ErrorClass::arg, "{} needs mpiexec.hydra: install the package mpich",
         options.hydra_options.empty() ? "-launcher " + options.launcher : options.hydra_options.front());
  }
  std::string host_file;
  for (const int index : options.layout.host_of_rank) {
    const Host& host = options.layout.hosts[index];
    host_file += format_text("{}{}{}\n", host.user, host.user.empty() ? "" : "@", host.name);
  }
  StringList command{path, "--allow-run-as-root", "--bind-to", "none", "--map-by", "seq:oversubscribe"};
  append(command, {"--hostfile", create_host_file(host_file), "--stdin", get_input_rank(options)});
  append(command, options.open_mpi_options);
  const bool is_prterun = path.ends_with("/prterun");
  if (!options.label.empty())
    append(command, is_prterun ? StringList{"--output", "tag"} : StringList{"--tag-output"});
  // It forwards only the variables that it is told to, and its own.
  for (const std::string& variable : environment) {
    const std::string name = variable.substr(0, variable.find('='));
    if (!name.empty() && !name.starts_with("OMPI_") && !name.starts_with("PMIX_") &&
        !name.starts_with("PRTE_"))
      append(command, {"-x", name});
  }
  const auto set_parameter = [&](const char* variable, const std::string& value) {
    if (!value.empty()) set_variable(environment, format_text("{}={}", variable, value));
  };
  // mpiexec.openmpi may be of version 4, or of version 5, which reads PRTE's variables.
  set_parameter("PRTE_MCA_plm_ssh_agent", options.remote_shell);
  set_parameter("PRTE_MCA_prte_if_include", options.interface);
  if (!is_prterun) {
    set_parameter("OMPI_MCA_plm_rsh_agent", options.remote_shell);
    set_parameter("OMPI_MCA_oob_tcp_if_include", options.interface);
  }

  // It has no patterns for file names, so the tasks open the files.
  StringList task_options = options.placement_arguments;
  if (!options.output_file.empty()) append(task_options, {"-outfile-pattern", options.output_file});
  if (!options.error_file.empty()) append(task_options, {"-errfile-pattern", options.error_file});
  if (options.merge_errors) task_options.emplace_back("-merge-stderr-to-stdout");
  append(command, {"-n", std::to_string(options.get_rank_count())});
  append(command, build_task_command(options, std::move(task_options)));
  return command;
}

StringList build_command(const Options& options, StringList& environment) {
  const auto find = [](const char* name) { return find_program(name, get_environment_value("PATH")); };
  if (options.in_slurm_allocation) {
    const std::string path = find("srun");
    if (path.empty())
      fail(ErrorClass::other, "a job in a Slurm allocation needs srun: install the package slurm-client");
    // The ranks would otherwise assume that they may outlive one another.
    if (!options.is_fault_tolerant) set_variable(environment, "WEFT_FAULT_TOLERANCE=off");
    return build_srun_command(options, path);
  }
  if (options.is_fault_tolerant)
    fail(ErrorClass::arg, "-with-ft needs a Slurm allocation for a job on other hosts");
  if (const std::string path = find("mpiexec.hydra"); !path.empty())
    return build_hydra_command(options, path, environment);
  // A plain mpiexec or mpirun may be Weft's own.
  for (const char* name : {"mpiexec.openmpi", "orterun", "prterun"}) {
    if (const std::string path = find(name); !path.empty())
      return build_open_mpi_command(options, path, environment);
  }
  fail(ErrorClass::other,
       "a job on other hosts needs Open MPI's launcher or mpiexec.hydra: install the package mpich or "
       "openmpi-bin");
}

// No other launcher creates directories, and tasks only append.
void prepare_output_files(const Options& options) {
  for (const std::string& pattern : {options.output_file, options.error_file}) {
    for (int rank = 0; !pattern.empty() && rank < options.get_rank_count(); ++rank) {
      const std::string path = expand_rank(pattern, std::to_string(rank));
      make_parent_directories(path);
      [[maybe_unused]] const int result = truncate(path.c_str(), 0);  // it may not exist yet
    }
  }
}

}  // namespace

void delegate_launch(const Options& options) {
  StringList environment = get_environment();
  std::erase_if(environment, is_job_variable);
  std::erase_if(environment, is_launcher_variable);
  StringList command;
  if (options.timeout > 0) {
    command = {"timeout", "--foreground", "--verbose", "--kill-after=5",
               format_text("{}e-9", options.timeout)};
  }
  append(command, build_command(options, environment));
  prepare_output_files(options);
  if (options.merge_errors) dup2(STDOUT_FILENO, STDERR_FILENO);
  if (options.input_rank == Options::no_rank) dup2(open_null_device().get(), STDIN_FILENO);
  execute(command, environment);
}

}  // namespace weft::mpiexec
