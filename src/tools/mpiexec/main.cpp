#include <fcntl.h>
#include <unistd.h>

#include <cstdio>

#include "config.h"
#include "tools/mpiexec/binding.hpp"
#include "tools/mpiexec/delegation.hpp"
#include "tools/mpiexec/layout_report.hpp"
#include "tools/mpiexec/supervisor.hpp"
#include "tools/mpiexec/task.hpp"

namespace weft::mpiexec {
namespace {

// Otherwise a pipe or socket could take the number of a standard descriptor that the user has closed.
void fill_standard_descriptors() {
  for (int descriptor = STDIN_FILENO; descriptor <= STDERR_FILENO; ++descriptor) {
    if (fcntl(descriptor, F_GETFD) < 0) dup2(open_null_device().get(), descriptor);
  }
}

void report_pid(const std::string& path) {
  const UniqueFd file(check_system(path == "-" || path == "+"
                                       ? dup(path == "-" ? STDOUT_FILENO : STDERR_FILENO)
                                       : creat(path.c_str(), 0666),
                                   format_text("write {}", path)));
  check_system(dprintf(file.get(), "%d\n", getpid()), format_text("write {}", path));
}

int run_mpiexec(const StringList& arguments) {
  fill_standard_descriptors();
  const Options options = parse_options(arguments);
  switch (options.action) {
    case Options::Action::show_help: print(get_help_text()); return 0;
    case Options::Action::show_version: print("mpiexec (Weft) " PACKAGE_VERSION "\n"); return 0;
    case Options::Action::execute_task: execute_task(options);
    case Options::Action::dry_run: print_layout(options); return 0;
    case Options::Action::run:
    case Options::Action::serve_parent: break;
  }
  print_layout(options);
  if (!options.pid_file.empty()) report_pid(options.pid_file);
  if (!options.layout.is_local()) delegate_launch(options);
  apply_memory_policy(options.placement.memory_policy);
  ProcessTable table(options);
  return run_with_watchdog(
      table, [&](const WatchdogChannel& watchdog) { return supervise(options, watchdog, table); });
}

}  // namespace
}  // namespace weft::mpiexec

int main(int argc, char** argv) { return weft::run_tool(argc, argv, weft::mpiexec::run_mpiexec); }
