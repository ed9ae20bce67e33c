// The launcher's state for the processes that share an MPI_COMM_WORLD.
#pragma once

#include <sys/types.h>

#include <deque>
#include <list>
#include <map>
#include <string>
#include <vector>

#include "base/unique_fd.hpp"
#include "job/pmi_message.hpp"
#include "tools/mpiexec/binding.hpp"
#include "tools/mpiexec/options.hpp"
#include "tools/mpiexec/spawn_request.hpp"

namespace weft::mpiexec {

struct Job;

struct Rank {
  Job& job;
  int number;
  int program;  // its index, which is MPI_APPNUM
  pid_t pid = 0;
  bool running = false;

  // The PMI connection.
  UniqueFd socket = {};
  LineReader requests{-1};
  std::string replies = {};
  SpawnRequest spawn = {};
  bool has_reconnected = false;  // see job/reconnect.hpp
  bool ever_initialized = false;
  bool initialized = false;
  bool in_barrier = false;
  bool is_lost = false;  // it has died, and a fault-tolerant job goes on without it

  // As in "rank 3", or "rank 3 of spawned job 1".
  std::string get_name() const;

  void attach(UniqueFd connection);
};

struct Job {
  Job(int job_number, std::vector<Program> job_programs);
  Job(const Job&) = delete;

  void compute_bindings(const Options& options, DefaultBinding default_binding);

  // True if `flag` is set for any rank.
  bool has_rank_with(bool Rank::*flag) const;

  // Formats the wait state of each rank. Each line starts with a newline.
  std::string describe_waits() const;

  int number;  // 0 for the initial job; spawned jobs are numbered from 1
  std::uint64_t id;
  std::vector<Program> programs;
  StringList paths;  // of the programs
  std::deque<Rank> ranks;
  std::vector<CpuSet> bindings;
  UniqueFd node_memory;               // the library sizes it and lays it out
  UniqueFd listener;                  // for ranks that have lost their descriptors
  std::list<UniqueFd> reconnections;  // accepted, but not yet assigned to a rank

  std::map<std::string, std::string> values;  // PMI's key-value space
  std::size_t in_barrier = 0, lost_count = 0;
  bool has_passed_barrier = false;  // in a fault-tolerant job, the first one ends the initialization
  bool awaited_by_parent = false;
  bool awaits_debugger = false;
};

}  // namespace weft::mpiexec
