#include "comm/environment.hpp"

#include <sys/utsname.h>
#include <cstdlib>
#include <filesystem>
#include <fstream>

#include "comm/memory_kinds.hpp"

namespace weft {
namespace {

utsname get_uname() {
  utsname names{};
  uname(&names);
  return names;
}

// Empty if it has been removed.
std::filesystem::path get_working_directory() {
  std::error_code ignored;
  return std::filesystem::current_path(ignored);
}

// For use before the job is joined. A launcher that runs inside another's job step comes first.
std::int64_t get_job_size_from_environment() {
  for (const char* name : {"PMI_SIZE", "OMPI_COMM_WORLD_SIZE", "SLURM_STEP_NUM_TASKS"}) {
    const char* value = std::getenv(name);
    if (std::int64_t size = 0; value != nullptr && parse_integer(trim(value), size)) return size;
  }
  return 1;
}

}  // namespace

Ref<Info> create_environment_info(const Job* job, std::vector<std::string> command) {
  if (command.empty()) {
    std::ifstream arguments("/proc/self/cmdline");
    for (std::string argument; std::getline(arguments, argument, '\0');) command.push_back(argument);
  }
  Ref<Info> info = make<Info>();
  if (!command.empty()) info->set("command", command[0]);
  std::string arguments;
  for (size_t i = 1; i < command.size(); ++i) arguments += format_text("{}{}", i > 1 ? " " : "", command[i]);
  if (!arguments.empty()) info->set("argv", arguments);
  info->set("maxprocs", std::to_string(job != nullptr ? job->size() : get_job_size_from_environment()));
  info->set("host", get_host_name());
  info->set("arch", get_uname().machine);
  if (const auto directory = get_working_directory(); !directory.empty())
    info->set("wdir", directory.native());
  if (const char* handler = std::getenv("WEFT_INITIAL_ERRHANDLER"))
    info->set("mpi_initial_errhandler", handler);
  if (const char* kinds = find_launch_memory_kinds()) info->set(memory_kinds_key, kinds);
  return info;
}

Launcher::Program describe_program(std::vector<std::string> command, int ranks, const Info* info) {
  const Ref<Info> hints = info != nullptr ? info->copy() : make<Info>();
  std::filesystem::path directory = get_working_directory();
  if (const std::string* requested = hints->find("wdir")) directory /= *requested;
  if (!directory.empty()) hints->set("wdir", directory.native());
  Launcher::Program program{std::move(command), ranks, {}};
  program.uses_mpi = !HintReader(info).get_boolean("ompi_non_mpi").value_or(false);
  for (const Info::Entry& entry : hints->entries()) program.hints.emplace_back(entry.key, entry.value);
  return program;
}

std::string get_host_name() { return get_uname().nodename; }

}  // namespace weft
