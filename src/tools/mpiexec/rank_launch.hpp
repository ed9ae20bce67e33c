// Starts the processes of a job.
#pragma once

#include <csignal>

#include "tools/mpiexec/job.hpp"
#include "tools/mpiexec/output.hpp"

namespace weft::mpiexec {

// A program that could not be run.
class StartError : public Error {
 public:
  StartError(const std::string& action, int error_number);
  int get_status() const { return status_; }

 private:
  int status_;
};

// If it throws, some of the ranks may be running. The ranks get `signal_mask`.
void start_ranks(Job& job, const Options& options, Output& output, const sigset_t& signal_mask);

}  // namespace weft::mpiexec
