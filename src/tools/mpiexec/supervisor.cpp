#include "tools/mpiexec/supervisor.hpp"

#include <fcntl.h>
#include <sys/signalfd.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <list>

#include "tools/mpiexec/descendants.hpp"
#include "tools/mpiexec/exit_policy.hpp"
#include "tools/mpiexec/pmi_server.hpp"
#include "tools/mpiexec/rank_launch.hpp"

namespace weft::mpiexec {
namespace {

// Ranks often fail together, and the slowest may be the one that prints the reason.
constexpr Nanoseconds sigterm_delay = 100 * millisecond;
constexpr Nanoseconds sigkill_delay = 400 * millisecond;
// For a process that outlives the ranks and keeps their output open, such as a filter.
constexpr Nanoseconds linger_timeout = 2 * second;
// A process that a rank has started just before its exit may not have called setsid yet.
constexpr Nanoseconds detach_timeout = 500 * millisecond;
constexpr Nanoseconds detach_poll_interval = 10 * millisecond;
constexpr Nanoseconds no_deadline = max_count;
constexpr int timeout_status = 124;

class Supervisor final : PmiServer::Delegate {
 public:
  Supervisor(const Options& options, const WatchdogChannel& watchdog, ProcessTable& table);
  int run();

 private:
  void on_rank_failure(Rank& rank, int status, const std::string& cause) override;
  void spawn(const Options& options, std::map<std::string, std::string> values) override;

  void start_first_job();
  void adopt_parent(Rank& parent);
  void end_remaining_processes(pid_t rank_group);
  void run_until(FunctionRef<bool()> done, Nanoseconds deadline = no_deadline);
  std::string describe_waits() const;
  void process_deadlines();
  void handle_signal();
  void reap_children();
  void handle_exit(Rank& rank, int wait_status);
  void handle_failure(const std::optional<Failure>& failure);
  void report_failure(int status, const std::string& message);
  void terminate_job(int status, const std::string& message);
  void signal_ranks(int number, pid_t excluded_group = -1);
  Rank* find_rank(FunctionRef<bool(const Rank&)> predicate);
  bool has_running_rank() {
    return find_rank([](const Rank& rank) { return rank.running; }) != nullptr;
  }

  const Options& options_;
  const WatchdogChannel& watchdog_;
  ProcessTable& table_;
  Output output_;
  PmiServer server_;
  UniqueFd child_signals_;
  std::list<Job> jobs_;  // the first, and the spawned ones that still run
  int spawned_jobs_ = 0;
  Rank* parent_ = nullptr;  // with --serve-parent: a rank that is not our child

  int status_ = 0;
  int lost_rank_status_ = 0;  // the job's, unless another rank finishes
  bool has_finished_rank_ = false;
  bool terminating_ = false;  // the root cause has been reported; later failures are its consequences
  bool holds_ranks_;          // PMI is not served until a debugger has attached to the ranks
  bool orphaned_ = false;     // the watchdog has been killed
  Nanoseconds timeout_at_;
  Nanoseconds terminate_at_ = no_deadline;
  Nanoseconds kill_at_ = no_deadline;
  Nanoseconds discard_output_at_ = no_deadline;  // applies to output that is not being read
};

Supervisor::Supervisor(const Options& options, const WatchdogChannel& watchdog, ProcessTable& table)
    : options_(options),
      watchdog_(watchdog),
      table_(table),
      output_(options),
      server_(*this, options.universe_size),
      holds_ranks_(table.holds_ranks()),
      timeout_at_(options.timeout > 0 ? get_time_ns() + options.timeout : no_deadline) {
  sigset_t children;
  sigemptyset(&children);
  sigaddset(&children, SIGCHLD);
  child_signals_ = UniqueFd(check_system(signalfd(-1, &children, SFD_CLOEXEC | SFD_NONBLOCK), "watch ranks"));
}

int Supervisor::run() {
  start_first_job();
  // The ranks stay in the user's process group for job control. The supervisor leaves it to survive killpg.
  const pid_t rank_group = getpgrp();
  setpgid(0, 0);
  run_until([&] { return !has_running_rank(); });
  timeout_at_ = no_deadline;
  if (status_ == 0 && !has_finished_rank_) status_ = lost_rank_status_;
  end_remaining_processes(rank_group);
  output_.close_streams();
  run_until([&] { return output_.is_flushed() || get_time_ns() >= discard_output_at_; });
  return status_ == 0 && output_.has_write_error() ? 1 : status_;
}

// Only a successful job may leave detached processes running.
void Supervisor::end_remaining_processes(pid_t rank_group) {
  const Nanoseconds start_time = get_time_ns();
  run_until([&] { return terminating_ || !output_.has_open_streams(); }, start_time + linger_timeout);
  const auto has_succeeded = [&] { return !terminating_ && status_ == 0; };
  const auto must_end = [&](pid_t pid) { return !has_succeeded() || !is_detached(pid, rank_group); };
  while (has_succeeded() && get_time_ns() < start_time + detach_timeout && has_child(must_end))
    run_until([&] { return terminating_; }, get_time_ns() + detach_poll_interval);
  const bool had_open_streams = output_.has_open_streams();
  if (kill_descendants(must_end) && had_open_streams && !terminating_)
    output_.print_message("ending the processes that the ranks left running");
}

void Supervisor::start_first_job() {
  try {
    Job& job = jobs_.emplace_back(0, options_.programs);
    if (options_.parent_socket >= 0) return adopt_parent(job.ranks.front());
    job.awaits_debugger = holds_ranks_;
    job.compute_bindings(options_, DefaultBinding::equal_blocks);
    start_ranks(job, options_, output_, watchdog_.original_mask);
    table_.fill(job);
  } catch (const StartError& error) {
    terminate_job(error.get_status(), error.what());
  } catch (const Error& error) {
    terminate_job(1, error.what());
  }
}

void Supervisor::adopt_parent(Rank& parent) {
  ucred creator{};
  socklen_t size = sizeof creator;
  check_system(getsockopt(options_.parent_socket, SOL_SOCKET, SO_PEERCRED, &creator, &size),
               "find the parent");
  fcntl(options_.parent_socket, F_SETFD, FD_CLOEXEC);
  parent.attach(UniqueFd(options_.parent_socket));
  parent.pid = creator.pid;
  parent.running = true;
  parent_ = &parent;
}

void Supervisor::spawn(const Options& options, std::map<std::string, std::string> values) {
  if (terminating_) fail(ErrorClass::spawn, "the job is ending");
  Job& job = jobs_.emplace_back(spawned_jobs_ + 1, options.programs);
  job.awaited_by_parent = values.contains(std::string(parent_port_key));
  job.values.merge(values);
  try {
    // The initial job's ranks occupy all cores.
    job.compute_bindings(options, DefaultBinding::none);
    start_ranks(job, options_, output_, watchdog_.original_mask);
  } catch (const Error&) {
    for (const Rank& rank : job.ranks) {
      if (rank.running) kill(rank.pid, SIGKILL);
    }
    jobs_.pop_back();
    throw;
  }
  ++spawned_jobs_;
}

void Supervisor::run_until(FunctionRef<bool()> done, Nanoseconds deadline) {
  for (;;) {
    Poller poller;
    process_deadlines();
    poller.on_readable(child_signals_.get(), [this] { reap_children(); });
    if (!orphaned_) poller.on_readable(watchdog_.signals.get(), [this] { handle_signal(); });
    output_.watch(poller);
    if (done() || get_time_ns() >= deadline) return;
    for (Job& job : jobs_) {
      if (!holds_ranks_) server_.watch(job, poller);
    }
    server_.watch_names(poller);
    poller.add_deadline(std::min({deadline, timeout_at_, terminate_at_, kill_at_}));
    if (discard_output_at_ > get_time_ns()) poller.add_deadline(discard_output_at_);
    poller.wait();

    if (parent_ != nullptr && parent_->running && !parent_->socket) handle_exit(*parent_, 0);
    for (Job& job : jobs_) {
      handle_failure(find_early_exit(job));
      if (!job.has_rank_with(&Rank::running)) job.node_memory = {};
    }
    jobs_.remove_if([](const Job& job) { return job.number > 0 && !job.has_rank_with(&Rank::running); });
  }
}

std::string Supervisor::describe_waits() const {
  std::string text;
  for (const Job& job : jobs_) text += job.describe_waits();
  return text;
}

void Supervisor::process_deadlines() {
  const auto has_expired = [time = get_time_ns()](Nanoseconds& deadline) {
    return time >= deadline && (deadline = no_deadline) != 0;
  };
  if (has_expired(timeout_at_))
    terminate_job(timeout_status,
                  format_text("timed out after {} ms{}", options_.timeout / millisecond, describe_waits()));
  if (has_expired(terminate_at_)) signal_ranks(SIGTERM);
  if (has_expired(kill_at_)) {
    if (status_ == 0 && has_running_rank()) {
      report_failure(128 + SIGKILL, "killing the ranks that are still running");
    }
    signal_ranks(SIGKILL);
    if (parent_ != nullptr) parent_->running = false;
  }
}

void Supervisor::handle_signal() {
  RelayedSignal relayed{};
  if (read(watchdog_.signals.get(), &relayed, sizeof relayed) == 0) {
    orphaned_ = terminating_ = true;
    status_ = 128 + SIGKILL;
    kill_at_ = discard_output_at_ = get_time_ns();
    return;
  }
  const int number = relayed.number;
  if (number == RelayedSignal::release_ranks) {
    holds_ranks_ = false;
    return;
  }
  if (number == SIGQUIT) {
    output_.print_message(format_text("what the ranks wait for{}", describe_waits()));
    if (relayed.signaled_group < 0) return;  // a terminal has sent it to the ranks too, which ends them
  }
  signal_ranks(number, relayed.signaled_group);
  if (number == SIGUSR1 || number == SIGUSR2 || number == SIGTSTP || number == SIGCONT) return;
  // The ranks may catch the signal and exit cleanly, so their status is the job's.
  if (!std::exchange(terminating_, true))
    output_.print_message(format_text("ending the job on {}", describe_signal(number)));
  if (discard_output_at_ != no_deadline) return;
  // A signal from the terminal may have killed a rank before it got here. The others keep the grace period.
  if (status_ == 128 + number) terminate_at_ = kill_at_ = no_deadline;
  kill_at_ = std::min(kill_at_, get_time_ns() + options_.grace);
  discard_output_at_ = kill_at_ + linger_timeout;
}

void Supervisor::reap_children() {
  signalfd_siginfo first{};
  // SIGCHLDs coalesce, and the pending one identifies the child that exited first.
  pid_t target_pid =
      read(child_signals_.get(), &first, sizeof first) > 0 ? static_cast<pid_t>(first.ssi_pid) : -1;
  for (;; target_pid = -1) {
    int wait_status = 0;
    const pid_t pid = waitpid(target_pid, &wait_status, WNOHANG);
    if (pid <= 0 && target_pid == -1) return;
    if (Rank* rank = find_rank([&](const Rank& other) { return other.running && other.pid == pid; })) {
      handle_exit(*rank, wait_status);
    }
  }
}

void Supervisor::handle_exit(Rank& rank, int wait_status) {
  rank.running = false;
  server_.finish(rank);
  if (terminating_ && status_ == 0) status_ = to_exit_status(wait_status);
  const std::optional<Failure> failure = classify_exit(rank, wait_status);
  has_finished_rank_ |= !failure;
  if (!failure || !failure->ends_job || terminating_ || !options_.is_fault_tolerant ||
      !rank.job.has_passed_barrier)
    return handle_failure(failure);
  PmiServer::mark_lost(rank);
  lost_rank_status_ = failure->status;
  output_.drain_streams();
  output_.print_message(failure->message + "; the job goes on");
}

void Supervisor::handle_failure(const std::optional<Failure>& failure) {
  if (!failure || terminating_) return;
  if (failure->ends_job) {
    terminate_job(failure->status, failure->message);
  } else if (status_ == 0) {
    report_failure(failure->status, failure->message);
  }
}

void Supervisor::on_rank_failure(Rank& rank, int status, const std::string& cause) {
  terminate_job(status, format_text("{} {}", rank.get_name(), cause));
}

void Supervisor::report_failure(int status, const std::string& message) {
  if (status_ == 0) status_ = status;
  output_.drain_streams();
  output_.print_message(message);
}

void Supervisor::terminate_job(int status, const std::string& message) {
  if (std::exchange(terminating_, true)) return;
  report_failure(status, message);
  terminate_at_ = get_time_ns() + sigterm_delay;
  kill_at_ = terminate_at_ + sigkill_delay;
}

void Supervisor::signal_ranks(int number, pid_t excluded_group) {
  for (const Job& job : jobs_) {
    for (const Rank& rank : job.ranks) {
      // A --serve-parent rank is signaled only for termination, and only while it is initialized.
      if (&rank == parent_ && !(rank.initialized && terminating_)) continue;
      if (rank.running && (excluded_group < 0 || getpgid(rank.pid) != excluded_group)) kill(rank.pid, number);
    }
  }
}

Rank* Supervisor::find_rank(FunctionRef<bool(const Rank&)> predicate) {
  for (Job& job : jobs_) {
    for (Rank& rank : job.ranks) {
      if (predicate(rank)) return &rank;
    }
  }
  return nullptr;
}

}  // namespace

int supervise(const Options& options, const WatchdogChannel& watchdog, ProcessTable& table) {
  try {
    return Supervisor(options, watchdog, table).run();
  } catch (...) {
    kill_descendants();
    throw;
  }
}

}  // namespace weft::mpiexec
