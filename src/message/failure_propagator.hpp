// In a fault-tolerant job, makes each rank's failure known to all others: through the segment on a host, and
// by flooding between hosts.
#pragma once

#include <map>

#include "job/exit_watch.hpp"
#include "message/progress_context.hpp"

namespace weft {

class FailurePropagator final : public Object, private PeerObserver, private Task {
 public:
  explicit FailurePropagator(ProgressContext& progress);

  ExitWatch& get_exit_watch() { return exit_watch_; }
  void on_exit_on_host() { progress_.schedule(*this); }

 private:
  bool run() override;
  void on_task_error(const Error& error) override { progress_.abort_on_error(error); }
  void on_peer_inactive(Peer& peer) override;
  void receive_last_frames();

  ProgressContext& progress_;
  const Job& job_ = progress_.get_job();
  ExitWatch exit_watch_;
  std::vector<int> failed_ranks_;
  std::map<int, size_t> sent_counts_;  // of failed_ranks_, by neighbor
};

}  // namespace weft
