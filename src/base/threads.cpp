#include "base/threads.hpp"

#include <linux/futex.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <algorithm>
#include <cinttypes>
#include <csignal>
#include <cstdio>
#include <filesystem>
#include <fstream>

#include "base/process_state.hpp"
#include "base/system.hpp"

namespace weft {
namespace {

// Returns -1 if the field is missing.
Count parse_status_field(std::string_view status, std::string_view name) {
  const size_t start = status.find(name);
  if (start == std::string_view::npos) return -1;
  status.remove_prefix(start + name.size());
  Count value = 0;
  return parse_integer(trim(status.substr(0, status.find('\n'))), value) ? value : -1;
}

// A prefix would not do, since the program's threads inherit the name of its executable.
bool is_internal_thread(std::string_view name) {
  return name == library_thread_name || name == internal_thread_name;
}

bool is_in_private_mapping(std::uintptr_t address) {
  std::ifstream maps("/proc/self/maps");
  for (std::string line; std::getline(maps, line);) {
    std::uintptr_t start = 0, end = 0;
    char sharing = 0;
    if (std::sscanf(line.c_str(), "%" SCNxPTR "-%" SCNxPTR " %*3c%c", &start, &end, &sharing) == 3 &&
        address >= start && address < end)
      return sharing == 'p';
  }
  return false;
}

// `system_call` is the contents of a thread's `syscall` file: the number, and then the arguments.
bool is_untimed_private_wait(const std::string& system_call) {
  long number = 0;
  std::uintptr_t address = 0, operation = 0, timeout = 0;
  if (std::sscanf(system_call.c_str(), "%ld %" SCNxPTR " %" SCNxPTR " %*s %" SCNxPTR, &number, &address,
                  &operation, &timeout) != 4 ||
      number != SYS_futex || timeout != 0)
    return false;
  const int command = static_cast<int>(operation) & FUTEX_CMD_MASK;
  // pthread_join does not set the private flag.
  return (command == FUTEX_WAIT || command == FUTEX_WAIT_BITSET) &&
         ((operation & FUTEX_PRIVATE_FLAG) != 0 || is_in_private_mapping(address));
}

// Ignores the signals that dump core, for which run-time libraries such as Fortran's install crash handlers.
bool has_signal_handler() {
  static constexpr int core_signals[] = {SIGQUIT, SIGILL,  SIGTRAP, SIGABRT, SIGBUS,
                                         SIGFPE,  SIGSEGV, SIGXCPU, SIGXFSZ, SIGSYS};
  for (int signal_number = 1; signal_number < NSIG; ++signal_number) {
    struct sigaction action {};
    if (std::ranges::count(core_signals, signal_number) == 0 &&
        sigaction(signal_number, nullptr, &action) == 0 && action.sa_handler != SIG_DFL &&
        action.sa_handler != SIG_IGN)
      return true;
  }
  return false;
}

}  // namespace

std::optional<std::uint64_t> get_blocked_threads_fingerprint() {
  std::uint64_t fingerprint = no_other_threads;
  std::error_code error;
  for (std::filesystem::directory_iterator task("/proc/self/task", error), end; !error && task != end;
       task.increment(error)) {
    const std::filesystem::path& path = task->path();
    Count thread_id = 0;
    if (!parse_integer(path.filename().native(), thread_id) || thread_id == gettid()) continue;
    if (thread_id != getpid() && is_internal_thread(trim(read_small_file(path / "comm")))) continue;
    const Count switch_count =
        parse_status_field(read_small_file(path / "status"), "\nvoluntary_ctxt_switches:");
    if (switch_count < 0 || !is_untimed_private_wait(read_small_file(path / "syscall"))) return std::nullopt;
    fingerprint += static_cast<std::uint64_t>(thread_id << 32) + switch_count;
  }
  // A signal handler may wake a thread with sem_post.
  if (error || (fingerprint != no_other_threads && has_signal_handler())) return std::nullopt;
  return fingerprint;
}

bool is_being_traced() {
  return parse_status_field(read_small_file("/proc/self/status"), "\nTracerPid:") != 0;
}

}  // namespace weft
