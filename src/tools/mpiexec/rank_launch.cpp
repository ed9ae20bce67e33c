#include "tools/mpiexec/rank_launch.hpp"

#include <fcntl.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <cstring>

#include "tools/mpiexec/environment.hpp"

namespace weft::mpiexec {
namespace {

// Scripts that wrap a program use descriptors up to 9 as their own.
constexpr int lowest_inherited_descriptor = 20;

UniqueFd duplicate_for_rank(int descriptor) {
  return UniqueFd(
      check_system(fcntl(descriptor, F_DUPFD_CLOEXEC, lowest_inherited_descriptor), "copy a descriptor"));
}

// The launcher raises its own limit to the maximum. Ranks keep their limit unless their job needs more,
// because a program that uses select() relies on it.
rlimit get_rank_descriptor_limit(std::size_t ranks) {
  static const rlimit original = [] {
    rlimit limit{};
    getrlimit(RLIMIT_NOFILE, &limit);
    const rlimit raised{limit.rlim_max, limit.rlim_max};
    setrlimit(RLIMIT_NOFILE, &raised);
    return limit;
  }();
  return {std::clamp<rlim_t>(4 * ranks + 256, original.rlim_cur, original.rlim_max), original.rlim_max};
}

// Prepared before vfork: until execve, the child shares this address space and must not allocate.
struct ExecContext {
  std::string path;
  std::vector<char*> arguments;
  const std::string& directory;
  const sigset_t& signal_mask;
  rlimit descriptor_limit;
  pid_t launcher = getpid();
  std::vector<char*> environment = {};
  int standard[3] = {};
  int inherited[2] = {};
  const CpuSet* cpus = nullptr;

  volatile int error_number = 0;
  volatile bool entered_directory = false;
};

[[noreturn]] void execute_rank(ExecContext& context) {
  prctl(PR_SET_PDEATHSIG, SIGKILL);
  if (getppid() != context.launcher) _exit(1);
  if (context.cpus != nullptr) sched_setaffinity(0, sizeof context.cpus->parts, context.cpus->parts);
  for (int number = 0; number < 3; ++number) dup2(context.standard[number], number);
  for (const int descriptor : context.inherited) fcntl(descriptor, F_SETFD, 0);
  setrlimit(RLIMIT_NOFILE, &context.descriptor_limit);
  sigprocmask(SIG_SETMASK, &context.signal_mask, nullptr);
  context.entered_directory = context.directory.empty() || chdir(context.directory.c_str()) == 0;
  if (context.entered_directory)
    execvpe(context.path.c_str(), context.arguments.data(), context.environment.data());
  context.error_number = errno;
  _exit(127);
}

[[gnu::noinline]] pid_t create_process(ExecContext& context) {
  const pid_t pid = vfork();  // NOLINT(bugprone-unsafe-functions): posix_spawn cannot bind or set limits
  if (pid == 0) execute_rank(context);
  return check_system(pid, "create a process");
}

// Returns the rank's end of the socket pair.
UniqueFd connect_pmi(Rank& rank) {
  int fds[2];
  check_system(socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, fds), "make a socket");
  const UniqueFd rank_end(fds[1]);
  rank.attach(UniqueFd(fds[0]));
  return duplicate_for_rank(rank_end.get());
}

void start_rank(Rank& rank, ExecContext& context, const StringList& shared_environment, int universe_size,
                Output& output) {
  const int job = rank.job.number;
  const Output::WriteFds fds =
      output.connect(job == 0 ? std::to_string(rank.number) : format_text("{}.{}", job, rank.number));
  const UniqueFd socket = connect_pmi(rank);
  context.standard[STDOUT_FILENO] = fds.output.get();
  context.standard[STDERR_FILENO] = (fds.errors ? fds.errors : fds.output).get();
  context.inherited[1] = socket.get();

  const int size = static_cast<int>(rank.job.ranks.size());
  StringList rank_variables = get_rank_variables({rank.number, size, rank.number, size}, universe_size);
  rank_variables.push_back(format_text("PMI_FD={}", socket.get()));
  const std::vector<char*> shared = to_c_strings(shared_environment);
  context.environment = to_c_strings(rank_variables);
  context.environment.insert(context.environment.begin(), shared.begin(), shared.end() - 1);

  const pid_t pid = create_process(context);
  if (context.error_number != 0) {
    throw StartError(context.entered_directory ? format_text("run {}", context.arguments[0])
                                               : format_text("enter the directory {}", context.directory),
                     context.error_number);
  }
  rank.pid = pid;
  rank.running = true;
}

}  // namespace

StartError::StartError(const std::string& action, int error_number)
    : Error(ErrorClass::spawn, format_text("cannot {}: {}", action, std::strerror(error_number))),
      status_(get_exec_failure_status(error_number)) {}

void start_ranks(Job& job, const Options& options, Output& output, const sigset_t& signal_mask) {
  const rlimit descriptor_limit = get_rank_descriptor_limit(job.ranks.size());
  const UniqueFd no_input = open_null_device();
  const UniqueFd node_memory = duplicate_for_rank(job.node_memory.get());

  // Resolve all executables before starting any rank.
  std::vector<StringList> environments;
  std::vector<ExecContext> contexts;
  for (const Program& program : job.programs) {
    StringList& environment = environments.emplace_back(build_environment(program, options));
    std::erase_if(environment, is_job_variable);
    append(environment,
           {format_text("WEFT_JOB={}", job.id), format_text("WEFT_NODE_FD={}", node_memory.get()),
            format_text("WEFT_APPNUM={}", contexts.size())});
    if (job.number > 0) environment.emplace_back("PMI_SPAWNED=1");
    if (job.awaits_debugger) environment.emplace_back("WEFT_AWAIT_DEBUGGER=1");
    std::string path = resolve_program_path(program, environment);
    if (path.empty()) throw StartError(format_text("run {}", program.command.front()), ENOENT);
    job.paths.push_back(path);
    contexts.push_back(
        {std::move(path), to_c_strings(program.command), program.directory, signal_mask, descriptor_limit});
  }

  const std::vector<CpuSet> bindings = std::exchange(job.bindings, {});
  for (Rank& rank : job.ranks) {
    ExecContext& context = contexts[rank.program];
    context.cpus = bindings.empty() || bindings[rank.number].empty() ? nullptr : &bindings[rank.number];
    context.inherited[0] = node_memory.get();
    const bool reads_stdin = job.number == 0 && rank.number == options.input_rank;
    context.standard[STDIN_FILENO] = reads_stdin ? STDIN_FILENO : no_input.get();
    if (options.report_bindings)
      output.print_message(format_text("{} {}", rank.get_name(), describe_binding(bindings, rank.number)));
    start_rank(rank, context, environments[rank.program], options.universe_size, output);
  }
}

}  // namespace weft::mpiexec
