// One rank's read or write, from the call that starts it to its status.
#pragma once

#include "collective/propagate_error.hpp"
#include "io/data_stream.hpp"
#include "io/file.hpp"

namespace weft::io {

// The arguments of a data access call.
struct AccessSpec {
  AccessKind kind;
  Positioning positioning;
  bool collective;
  Count offset;  // in etypes, for Positioning::offset
  Buffer memory;
  TypeHandleRef type_handle;
};

// `status` reports the bytes transferred, also after an error.
void run(File& file, const AccessSpec& spec, Status& status);
Ref<Request> start(File& file, const AccessSpec& spec);

class Access {
 public:
  // Validates `spec`, and advances the file pointer that it selects.
  Access(File& file, const AccessSpec& spec);
  ~Access();
  Access(const Access&) = delete;

  // Both record an error in `error`, except that the schedule throws if a process is lost.
  void run_independent();
  Schedule run_collective(Collective& c, Status& status);

  // Runs a step of a collective access that makes file system calls, on the I/O worker if the access is
  // nonblocking. `other_size` counts the bytes that it transfers for other ranks. `step` must not throw.
  Schedule run_step(Collective& c, Count other_size, FunctionRef<void()> step);

  // False if the data representation has a user's function that only the program's threads may call.
  bool can_run_on_worker() const;
  // Whether a nonblocking access is too short to hand over, and would overtake no earlier one.
  bool can_run_in_starting_call(Count other_size = 0) const;
  // For an access that bypasses the worker: waits for the queued ones that it must not overtake.
  void wait_for_conflicts() const;

  // Call these around the time in which the access, or a step of it, belongs to the worker.
  void on_submit() const { file_->queued_accesses_.on_submit(kind, positions); }
  void on_finish() const { file_->queued_accesses_.on_finish(); }

  Status get_status() const { return {.size = data.get_memory_size(transferred)}; }

  PosixFile& get_posix_file() const { return file_->posix_file_; }
  int get_aggregator(int index) const { return file_->aggregators_[index]; }
  // A multiple of `size` divided by the number of ranks, which differs between them.
  Count get_staggered_start(Count size) const {
    return size / file_->get_comm().size() * file_->get_comm().get_rank();
  }
  bool is_single_node() const { return file_->single_node_; }

  const AccessKind kind;
  const Ref<const View> view;
  const Hints hints;
  DataStream data;
  Range positions;
  Count transferred = 0;
  CollectiveError error;
  Workspace workspace;
  bool is_in_starting_call = true;

 private:
  const Ref<File> file_;
  const bool atomic_;
  const bool may_interleave_;
};

// Transfers this rank's data without communication, under a byte-range lock if `locked`. Throws on error.
void transfer_independent(Access& access, bool locked);
// Collective. Transfers the data by two-phase I/O and sets `aggregated`, unless independent I/O is faster.
Schedule try_two_phase(Collective& c, Access& access, bool& aggregated);

}  // namespace weft::io
