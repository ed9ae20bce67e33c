// The parsed command line of mpiexec.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "base/system.hpp"
#include "tools/command.hpp"
#include "tools/mpiexec/layout.hpp"
#include "tools/mpiexec/placement.hpp"

namespace weft::mpiexec {

// Which of the launcher's variables a program inherits.
struct Inheritance {
  bool all = true;
  StringList names = {};  // used unless `all` is set
};

// How a program's environment differs from the launcher's.
struct EnvironmentChanges {
  StringList assignments;                  // NAME=VALUE; a later one wins
  std::optional<Inheritance> inheritance;  // a program's overrides the job's
};

// One of the colon-separated parts of a job.
struct Program {
  StringList command;
  int ranks = 0;  // 0 only in a Slurm allocation, where srun then chooses
  std::string directory;
  std::string search_path;
  EnvironmentChanges environment;
  Hosts hosts;
};

struct Options {
  enum class Action { run, dry_run, show_help, show_version, serve_parent, execute_task };
  static constexpr int no_rank = -1;
  static constexpr int unknown_universe_size = -1, system_universe_size = -2;

  Action action = Action::run;
  std::vector<Program> programs;
  EnvironmentChanges environment;  // of every program
  int universe_size = 0;           // positive if an option or an allocation gives it

  HostSelection host_selection;
  Placement placement;
  StringList placement_arguments;  // the options that set `placement`, for the tasks of another launcher
  Layout layout;
  bool report_bindings = false;
  bool display_allocation = false;
  bool display_map = false;

  // For a job on other hosts.
  bool in_slurm_allocation = false;  // so srun starts the job
  std::string launcher;
  std::string remote_shell;
  std::string interface;
  StringList hydra_options;
  StringList open_mpi_options;

  // In these three, %r stands for the rank.
  std::string label;
  std::string output_file;
  std::string error_file;
  bool merge_errors = false;
  int input_rank = 0;

  bool is_fault_tolerant = false;
  Nanoseconds timeout = 0;
  Nanoseconds grace = 2 * second;  // from a terminating signal to SIGKILL
  int parent_socket = -1;
  std::string pid_file;  // "-" is standard output, and "+" standard error

  int get_rank_count() const;
};

Options parse_options(const StringList& arguments);
std::string get_help_text();

}  // namespace weft::mpiexec
