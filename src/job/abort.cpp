// Terminates the job. The calling process runs only async-signal-safe functions here.
#include <stdio_ext.h>
#include <sys/uio.h>
#include <sys/wait.h>
#include <unistd.h>

#include <cerrno>
#include <csignal>
#include <cstdio>

#include "job/launcher.hpp"

namespace weft {
namespace {

constexpr unsigned flush_timeout_seconds = 2;

// Not async-signal-safe. If a stream stays locked, or nobody reads it, SIGALRM kills the process.
void flush_streams_with_timeout() {
  signal(SIGALRM, SIG_DFL);
  sigset_t blocked;
  sigfillset(&blocked);
  sigdelset(&blocked, SIGALRM);
  pthread_sigmask(SIG_SETMASK, &blocked, nullptr);
  alarm(flush_timeout_seconds);
  // Another thread may hold their locks, for example while it waits for input.
  for (std::FILE* stream : {stdin, stdout, stderr}) __fsetlocking(stream, FSETLOCKING_BYCALLER);
  std::fflush(stdout);  // first, in case another stream blocks
  std::fflush(nullptr);
  alarm(0);
}

// A signal may have interrupted stdio or malloc, so a child flushes its copy of the buffers. If it deadlocks
// or crashes, the abort still proceeds. Unlike fork(), _Fork() takes no lock and runs no atfork handler.
void flush_streams_in_child() {
  const pid_t child = _Fork();
  if (child > 0) {
    TEMP_FAILURE_RETRY(waitpid(child, nullptr, 0));
    return;
  }
  flush_streams_with_timeout();  // also the last resort if the process cannot fork
  if (child == 0) _exit(0);
}

void print_line(std::string_view text) {
  char newline = '\n';
  const iovec parts[] = {{const_cast<char*>(text.data()), text.size()}, {&newline, 1}};
  [[maybe_unused]] const ssize_t size = TEMP_FAILURE_RETRY(writev(STDERR_FILENO, parts, 2));
}

}  // namespace

void abort_job(int status, std::string_view message) {
  // The steps below can raise these, and a handler of the program could call MPI_Abort again.
  sigset_t blocked;
  sigemptyset(&blocked);
  sigaddset(&blocked, SIGCHLD);
  sigaddset(&blocked, SIGPIPE);
  pthread_sigmask(SIG_BLOCK, &blocked, nullptr);

  flush_streams_in_child();
  if (!message.empty()) print_line(message);
  if (status % 256 == 0 && status != 0) status = 1;  // an exit status has only eight bits
  if (Launcher* launcher = Launcher::find_instance()) launcher->abort(status);
  _exit(status);
}

}  // namespace weft
