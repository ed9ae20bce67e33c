// Creates an intercommunicator between two groups of which only the leaders can communicate so far.
#pragma once

#include <cstring>
#include <exception>

#include "base/function_ref.hpp"
#include "collective/blocking.hpp"
#include "comm/communicator.hpp"
#include "comm/dynamic/leader_channel.hpp"

namespace weft {

template <class Trivial>
struct BothGroups {
  std::vector<Trivial> local, remote;  // in rank order
};

// Everything here is collective over both groups.
class IntercommBuilder {
 public:
  // Only the leader calls `open`. If that throws, the next step throws on every local rank.
  IntercommBuilder(Communicator& local, int leader, FunctionRef<Ref<LeaderChannel>()> open);

  // The processes may belong to jobs that have not communicated before.
  Ref<Communicator> build();

  template <class Trivial>
  BothGroups<Trivial> allgather(const Trivial& value) {
    BothGroups<Trivial> values;
    try {
      values.local = allgather_value(local_, value);
    } catch (const Error&) {
      report_failure_to_remote_leader();
      throw;
    }
    const std::string received = exchange(Buffer::of(values.local), sizeof(Trivial));
    values.remote.resize(received.size() / sizeof(Trivial));
    std::memcpy(static_cast<void*>(values.remote.data()), received.data(), received.size());
    return values;
  }

  // Every process runs the step. If it fails on any, this throws on all.
  void run_on_all(FunctionRef<void()> step);

  // Only the primary context knows the processes of other jobs.
  ProgressContext& get_progress() const { return local_.get_progress().get_primary(); }

 private:
  std::string exchange(const Buffer& records, size_t record_size);
  void report_failure_to_remote_leader();

  Communicator& local_;
  int leader_;
  Ref<LeaderChannel> channel_;
  std::exception_ptr open_error_;
  size_t remote_size_ = 0;
};

}  // namespace weft
