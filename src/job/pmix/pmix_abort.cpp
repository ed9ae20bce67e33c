// pmix-abort STATUS: asks the PMIx server to terminate the job, on behalf of the rank that started this
// process. PMIx_Abort allocates and locks, so a rank that may be in a signal handler cannot call it.
#include <pmix.h>
#include <unistd.h>

#include <csignal>
#include <cstdlib>

int main(int argc, char** argv) {
  if (argc != 2) return EXIT_FAILURE;
  const auto status = static_cast<int>(std::strtol(argv[1], nullptr, 10));

  // The rank waits for this process, so an unresponsive server must not block it.
  constexpr unsigned timeout_seconds = 10;
  sigset_t none;
  sigemptyset(&none);
  sigprocmask(SIG_SETMASK, &none, nullptr);
  signal(SIGALRM, SIG_DFL);
  alarm(timeout_seconds);

  pmix_proc_t self{};
  if (PMIx_Init(&self, nullptr, 0) == PMIX_SUCCESS) PMIx_Abort(status, "the job was aborted", nullptr, 0);
  _exit(status);
}
