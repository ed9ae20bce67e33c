#include "tools/mpiexec/exit_policy.hpp"

#include <sys/wait.h>

#include <cstring>

namespace weft::mpiexec {

std::string describe_signal(int number) { return format_text("signal {} ({})", number, strsignal(number)); }

int to_exit_status(int wait_status) {
  return WIFSIGNALED(wait_status) ? 128 + WTERMSIG(wait_status) : WEXITSTATUS(wait_status);
}

std::optional<Failure> classify_exit(const Rank& rank, int wait_status) {
  const int status = to_exit_status(wait_status);
  if (WIFSIGNALED(wait_status))
    return Failure{
        status, format_text("{} was killed by {}", rank.get_name(), describe_signal(WTERMSIG(wait_status)))};
  const std::string exited =
      format_text("{} exited{}", rank.get_name(), status != 0 ? format_text(" with status {}", status) : "");
  if (rank.initialized) return Failure{status != 0 ? status : 1, exited + " without calling MPI_Finalize"};
  if (status == 0) return std::nullopt;
  // If it has finalized, the other ranks can run to completion.
  return Failure{status, exited, !rank.ever_initialized};
}

std::optional<Failure> find_early_exit(const Job& job) {
  const bool others_running = job.has_rank_with(&Rank::running),
             others_initialized = others_running && job.has_rank_with(&Rank::initialized);
  for (const Rank& rank : job.ranks) {
    if (rank.running || rank.is_lost) continue;
    const auto make_failure = [&](const char* how) {
      return Failure{1, format_text("{} exited {}", rank.get_name(), how)};
    };
    if (!rank.ever_initialized && job.awaited_by_parent)
      return make_failure("without calling MPI_Init, while its parent waits for it");
    if (!rank.ever_initialized && others_initialized)
      return make_failure("without calling MPI_Init, while other ranks wait for it");
    if (!rank.in_barrier && job.in_barrier > 0 && others_running)
      return make_failure("while other ranks wait for it in a start-up barrier");
  }
  return std::nullopt;
}

}  // namespace weft::mpiexec
