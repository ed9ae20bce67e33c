// The interface between a rank and its process manager: PMI-1, PMIx or none (a singleton).
#pragma once

#include <climits>
#include <cstdint>
#include <cstdlib>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "base/function_ref.hpp"
#include "base/text.hpp"
#include "base/unique_fd.hpp"

namespace weft {

struct ProcessId {
  std::uint64_t job = 0;
  std::int64_t rank = 0;

  friend auto operator<=>(const ProcessId&, const ProcessId&) = default;
};

class Launcher {
 public:
  struct Identity {
    ProcessId self;
    int size = 1;
    int application_index = 0;  // MPI_APPNUM
    bool spawned = false;
  };

  struct Program {
    using Hints = std::vector<std::pair<std::string, std::string>>;

    std::vector<std::string> command;
    int rank_count;
    Hints hints;
    bool uses_mpi = true;
  };

  // The launcher of this process, selected from the environment. It survives a restart of MPI.
  static Launcher& get_instance();

  // Returns null before the first get_instance(). Async-signal-safe.
  static Launcher* find_instance();

  virtual ~Launcher() = default;

  // The launcher aborts the job if a rank exits between these two calls.
  virtual Identity init() = 0;
  virtual void finalize() = 0;

  // Identifies this rank's host, for comparison with the other ranks'. Empty if the launcher does not report
  // it.
  virtual std::string get_host_id() { return {}; }

  // The job's shared memory on this host, if the launcher creates it. All ranks then share it.
  virtual UniqueFd get_shared_memory() { return {}; }

  // The key-value store. A put is visible after the next barrier. Keys and values are printable, without
  // spaces.
  virtual void put(std::string_view key, std::string_view value) = 0;
  virtual std::string get(int rank, std::string_view key) = 0;

  // Waits for every rank of the job, and calls `make_progress` about once a millisecond.
  virtual void barrier(FunctionRef<void()> make_progress) = 0;

  // Requests termination of the whole job. It may return, and must be async-signal-safe.
  virtual void abort(int status) = 0;

  // MPI_UNIVERSE_SIZE, or 0 unless an option of the launcher or a batch allocation gives it.
  virtual int get_universe_size() { return 0; }
  virtual bool is_single_host() const { return false; }

  // Starts a job, whose ranks get `port` from get_parent_port(). It is empty if they do not use MPI.
  virtual void spawn(std::span<const Program>, std::string_view /*port*/) {
    fail(ErrorClass::spawn, "the launcher of this job cannot spawn; Weft's mpiexec and Hydra can");
  }
  virtual std::string get_parent_port() {
    fail(ErrorClass::spawn, "the launcher of this job reports no parent port");
  }

  // The name service. Names may be any text. Returns false or nullopt if the launcher rejects the request.
  virtual bool publish(std::string_view /*service*/, std::string_view /*port*/) { return false; }
  virtual bool unpublish(std::string_view /*service*/) { return false; }
  virtual std::optional<std::string> lookup(std::string_view /*service*/) { return std::nullopt; }

 protected:
  // Reads a variable by which Weft's mpiexec passes a value through the launcher that it has delegated to.
  static std::optional<int> get_delegated_number(const char* variable) {
    const char* value = std::getenv(variable);
    std::int64_t number = 0;
    if (value == nullptr || !parse_integer(value, number) || number < 0 || number > INT_MAX)
      return std::nullopt;
    return static_cast<int>(number);
  }
};

// Flushes the program's output, prints `message` unless it is empty, and terminates the job.
// Async-signal-safe, and valid before MPI is initialized.
[[noreturn]] void abort_job(int status, std::string_view message);

}  // namespace weft
