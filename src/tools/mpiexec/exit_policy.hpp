// Decides whether the exit of a rank is a failure, and whether it terminates the job.
#pragma once

#include <optional>

#include "tools/mpiexec/job.hpp"

namespace weft::mpiexec {

struct Failure {
  int status;  // for the launcher to exit with
  std::string message;
  bool ends_job = true;
};

std::string describe_signal(int number);

// Converts a wait status as a shell does.
int to_exit_status(int wait_status);

std::optional<Failure> classify_exit(const Rank& rank, int wait_status);

// Finds a rank that exited with status 0 while other processes still wait for it.
std::optional<Failure> find_early_exit(const Job& job);

}  // namespace weft::mpiexec
