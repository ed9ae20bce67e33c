#include "tools/mpiexec/descendants.hpp"

#include <dirent.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>
#include <cstdlib>
#include <vector>

#include "base/system.hpp"
#include "base/text.hpp"

namespace weft::mpiexec {
namespace {

bool is_child(idtype_t type, pid_t pid) {
  siginfo_t state{};
  return waitid(type, pid, &state, WEXITED | WNOHANG | WNOWAIT) == 0;
}

// The id of a child cannot be reused before this process reaps it.
std::vector<pid_t> find_children(ProcessFilter filter) {
  std::vector<pid_t> children;
  DIR* proc_directory = is_child(P_ALL, 0) ? opendir("/proc") : nullptr;
  if (proc_directory == nullptr) return children;  // without /proc, ranks still die with their parent
  while (const dirent* entry = readdir(proc_directory)) {
    const pid_t pid = std::atoi(entry->d_name);
    if (pid > 0 && is_child(P_PID, pid) && filter(pid)) children.push_back(pid);
  }
  closedir(proc_directory);
  return children;
}

bool ignores_hangup(pid_t pid) {
  constexpr std::string_view field = "\nSigIgn:";
  const std::string status = read_small_file(format_text("/proc/{}/status", pid));
  const std::size_t offset = status.find(field);
  return offset != std::string::npos &&
         (std::strtoull(&status[offset + field.size()], nullptr, 16) >> (SIGHUP - 1) & 1) != 0;
}

}  // namespace

bool is_detached(pid_t pid, pid_t rank_group) {
  const pid_t group = getpgid(pid);
  return (group != rank_group && group != getpgrp()) || (ignores_hangup(pid) && !ignores_hangup(getpid()));
}

bool has_child(ProcessFilter filter) { return !find_children(filter).empty(); }

// Each iteration reparents the next generation to this process.
bool kill_descendants(ProcessFilter filter) {
  for (bool has_killed = false;; has_killed = true) {
    std::vector<pid_t> children = find_children(filter);
    std::erase_if(children, [](pid_t pid) { return kill(pid, SIGKILL) != 0; });
    if (children.empty()) return has_killed;
    for (const pid_t pid : children) waitpid(pid, nullptr, 0);
  }
}

void kill_descendants() {
  kill_descendants([](pid_t) { return true; });
}

}  // namespace weft::mpiexec
