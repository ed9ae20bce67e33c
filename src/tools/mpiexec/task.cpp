#include "tools/mpiexec/task.hpp"

#include <fcntl.h>
#include <sched.h>
#include <unistd.h>

#include <algorithm>
#include <cstdio>
#include <cstdlib>

#include "job/process_mapping.hpp"
#include "tools/installation.hpp"
#include "tools/mpiexec/binding.hpp"
#include "tools/mpiexec/environment.hpp"
#include "tools/mpiexec/option_values.hpp"
#include "tools/mpiexec/slurm_allocation.hpp"

namespace weft::mpiexec {
namespace {

// Returns one program and its options as a quoted command line.
std::string encode_program(const Options& options, std::size_t index) {
  const Program& program = options.programs[index];
  StringList arguments;
  if (program.ranks > 0) append(arguments, {"-n", std::to_string(program.ranks)});
  if (!program.directory.empty()) append(arguments, {"-wdir", program.directory});
  if (const Inheritance inheritance = get_inheritance(program, options); !inheritance.all)
    append(arguments, {"-envlist", join_with(inheritance.names, ",")});
  for (const EnvironmentChanges* changes : {&options.environment, &program.environment}) {
    for (const std::string& assignment : changes->assignments) append(arguments, {"-env", assignment});
  }
  append(arguments, {"-env", format_text("WEFT_APPNUM={}", index), "--"});
  // A program that is not found here may still exist on the other hosts.
  const std::string path = resolve_program_path(program, build_environment(program, options));
  arguments.push_back(path.empty() ? program.command.front() : path);
  arguments.insert(arguments.end(), program.command.begin() + 1, program.command.end());
  return quote_command(arguments);
}

StringList encode_layout(const Layout& layout) {
  if (layout.host_of_rank.empty()) return {};
  StringList arguments{"-task-layout", std::to_string(layout.host_of_rank.size()),
                       format_process_mapping(layout.host_of_rank)};
  for (std::size_t index = 0; index < layout.hosts.size(); ++index) {
    if (const std::string& binding = layout.hosts[index].binding; !binding.empty())
      append(arguments, {"-task-binding", std::to_string(index), binding});
  }
  for (const auto& [rank, slot_list] : layout.slot_lists)
    append(arguments, {"-task-slots", std::to_string(rank), slot_list});
  return arguments;
}

int read_number(const char* variable, int max_value = max_rank_count) {
  return parse_number(variable, get_environment_value(variable), 0, max_value);
}

struct Task {
  RankPosition position = {};
  std::vector<int> local_ranks = {};  // the ranks of its host
  int host_index = -1;                // -1 if srun has placed the ranks
};

Task locate_task(const Options& options) {
  const std::vector<int>& host_of_rank = options.layout.host_of_rank;
  Task task;
  RankPosition& position = task.position;
  position.size = options.get_rank_count() > 0 ? options.get_rank_count() : read_number("PMI_SIZE");
  position.rank =
      read_number(std::getenv("PMI_RANK") != nullptr ? "PMI_RANK" : "PMIX_RANK", position.size - 1);
  if (host_of_rank.empty()) {
    const std::vector<int> task_counts = read_slurm_counts("SLURM_STEP_TASKS_PER_NODE");
    position.local_size =
        task_counts.at(read_number("SLURM_NODEID", static_cast<int>(task_counts.size()) - 1));
    position.local_rank = read_number("SLURM_LOCALID", position.local_size - 1);
    task.local_ranks.resize(position.local_size);  // only a rank file needs their numbers
    return task;
  }
  // Hydra's own local ranks start again at each entry of its host file.
  task.host_index = host_of_rank.at(position.rank);
  task.local_ranks = std::move(options.layout.get_ranks_by_host()[task.host_index]);
  position.local_size = static_cast<int>(task.local_ranks.size());
  position.local_rank =
      static_cast<int>(std::ranges::find(task.local_ranks, position.rank) - task.local_ranks.begin());
  return task;
}

void bind_task(const Options& options, const Task& task) {
  const Layout& layout = options.layout;
  const int local_rank = task.position.local_rank;
  const std::vector<CpuSet> bindings = compute_bindings(
      options.placement, layout, task.host_index >= 0 ? layout.hosts[task.host_index] : Host(),
      task.local_ranks, DefaultBinding::none);
  if (!bindings.empty() && !bindings[local_rank].empty())
    check_system(sched_setaffinity(0, sizeof(CpuSet::parts), bindings[local_rank].parts), "bind the rank");
  if (options.report_bindings) {
    std::fputs(
        format_text("mpiexec: rank {} {}\n", task.position.rank, describe_binding(bindings, local_rank))
            .c_str(),
        stderr);
  }
  apply_memory_policy(options.placement.memory_policy);
}

// Ranks may share the file, which the launcher has truncated.
void redirect_output(int descriptor, std::string_view pattern, int rank) {
  if (pattern.empty()) return;
  const std::string path = expand_rank(pattern, std::to_string(rank));
  make_parent_directories(path);
  const UniqueFd file(check_system(open(path.c_str(), O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC, 0666),
                                   format_text("write {}", path)));
  dup2(file.get(), descriptor);
}

const Program& select_program(const Options& options, int rank) {
  for (const Program& program : options.programs) {
    if (rank < program.ranks) return program;
    rank -= program.ranks;
  }
  return options.programs.back();
}

}  // namespace

StringList build_task_command(const Options& options, StringList task_options) {
  append(task_options, encode_layout(options.layout));
  if (options.universe_size > 0) append(task_options, {"-usize", std::to_string(options.universe_size)});
  StringList programs;
  for (std::size_t index = 0; index < options.programs.size(); ++index)
    programs.push_back(encode_program(options, index));
  const std::string arguments = format_text("{} {}", quote_command(task_options), join_with(programs, " : "));

  // Linux limits one argument to 128 KiB.
  constexpr std::size_t chunk_size = 64 << 10;
  StringList command{installation::get_program_path("mpiexec")};
  for (std::size_t offset = 0; offset < arguments.size(); offset += chunk_size)
    command.push_back("--as-task=" + arguments.substr(offset, chunk_size));
  return command;
}

void execute_task(const Options& options) {
  const Task task = locate_task(options);
  const Program& program = select_program(options, task.position.rank);
  StringList environment = build_environment(program, options);
  for (std::string& variable : get_rank_variables(task.position, options.universe_size))
    set_variable(environment, std::move(variable));
  if (task.host_index >= 0) set_variable(environment, format_text("WEFT_HOST_INDEX={}", task.host_index));
  if (options.universe_size > 0)
    set_variable(environment, format_text("WEFT_UNIVERSE_SIZE={}", options.universe_size));
  bind_task(options, task);
  redirect_output(STDOUT_FILENO, options.output_file, task.position.rank);
  redirect_output(STDERR_FILENO, options.error_file, task.position.rank);
  if (options.merge_errors) dup2(STDOUT_FILENO, STDERR_FILENO);
  if (!program.directory.empty()) {
    check_system(chdir(program.directory.c_str()), format_text("enter the directory {}", program.directory));
  }
  execute(program.command, environment);
}

}  // namespace weft::mpiexec
