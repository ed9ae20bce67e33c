#include "tools/mpiexec/watchdog.hpp"

#include <fcntl.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include <cstring>

#include "tools/mpiexec/descendants.hpp"

namespace weft::mpiexec {
namespace {

// A signal that was ignored at start-up, as under nohup, stays ignored.
sigset_t get_relayed_signals() {
  sigset_t signals;
  sigemptyset(&signals);
  sigaddset(&signals, SIGCHLD);
  for (const int number : {SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGALRM, SIGUSR1, SIGUSR2, SIGTSTP, SIGCONT}) {
    struct sigaction action {};
    sigaction(number, nullptr, &action);
    if (action.sa_handler != SIG_IGN) sigaddset(&signals, number);
  }
  return signals;
}

// Uses SIGTSTP's default action, which unlike SIGSTOP does not stop an orphaned process group.
void stop_self() {
  sigset_t stop;
  sigemptyset(&stop);
  sigaddset(&stop, SIGTSTP);
  raise(SIGTSTP);
  sigprocmask(SIG_UNBLOCK, &stop, nullptr);
  sigprocmask(SIG_BLOCK, &stop, nullptr);
}

void relay_signal(int relay, const RelayedSignal& relayed) {
  [[maybe_unused]] const ssize_t written = write(relay, &relayed, sizeof relayed);
}

int run_watchdog(pid_t supervisor, int relay, ProcessTable& table) {
  const sigset_t signals = get_relayed_signals();
  // Other signals keep their default action, so SIGTTIN stops this process together with the ranks.
  sigprocmask(SIG_SETMASK, &signals, nullptr);
  for (;;) {
    siginfo_t received{};
    if (sigwaitinfo(&signals, &received) < 0) continue;
    if (received.si_signo != SIGCHLD) {
      const bool from_keyboard =
          received.si_code == SI_KERNEL && received.si_signo != SIGHUP && received.si_signo != SIGALRM;
      relay_signal(relay, {received.si_signo, from_keyboard ? getpgrp() : -1});
      if (received.si_signo == SIGTSTP) stop_self();
      continue;
    }
    if (table.announce() && table.holds_ranks()) relay_signal(relay, {RelayedSignal::release_ranks, -1});
    if (int status = 0; waitpid(supervisor, &status, WNOHANG) == supervisor) {
      if (WIFEXITED(status)) return WEXITSTATUS(status);
      kill_descendants();
      fail(ErrorClass::other, "the job's supervisor was killed: {}", strsignal(WTERMSIG(status)));
    }
  }
}

}  // namespace

int run_with_watchdog(ProcessTable& table, FunctionRef<int(const WatchdogChannel&)> supervise) {
  WatchdogChannel watchdog{};
  sigset_t all;
  sigfillset(&all);
  signal(SIGCHLD, SIG_DFL);
  sigprocmask(SIG_SETMASK, &all, &watchdog.original_mask);

  int fds[2];
  check_system(pipe2(fds, O_CLOEXEC | O_NONBLOCK), "make a pipe");
  watchdog.signals = UniqueFd(fds[0]);
  UniqueFd relay(fds[1]);
  prctl(PR_SET_CHILD_SUBREAPER, 1);
  const pid_t supervisor = check_system(fork(), "create a process");
  if (supervisor > 0) return run_watchdog(supervisor, relay.get(), table);

  relay = {};
  prctl(PR_SET_CHILD_SUBREAPER, 1);
  prctl(PR_SET_NAME, "weft-supervisor");  // so that `killall -9 mpiexec` leaves it to clean up
  return supervise(watchdog);
}

}  // namespace weft::mpiexec
