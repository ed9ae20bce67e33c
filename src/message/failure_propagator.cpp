#include "message/failure_propagator.hpp"

#include "message/overlay.hpp"

namespace weft {
namespace {

struct FailureNotice {
  Count rank;
};

void on_failure_notice(Peer& sender, const Frame& frame, const Byte* /*payload*/) {
  const Count rank = frame.get_header<FailureNotice>().rank;
  PeerTable& peers = sender.progress.get_peers();
  if (sender.is_foreign || rank < 0 || rank >= sender.progress.get_job().size() ||
      rank == peers.get_self_index())
    fail(ErrorClass::intern, "received a failure notice for rank {}", rank);
  peers.get(static_cast<int>(rank))
      .mark_failed(
          {ErrorClass::proc_aborted, format_text("rank {} has reported its failure", sender.id.rank)});
}

}  // namespace

FailurePropagator::FailurePropagator(ProgressContext& progress)
    : progress_(progress), exit_watch_(job_.get_segment(), job_.get_local_rank(job_.get_rank())) {
  progress.set_frame_handler(FrameKind::failure_notice, on_failure_notice);
  progress.add_observer(*this);
}

// What a rank sent before it died should still complete its receives. Other ranks may keep the polls busy.
void FailurePropagator::receive_last_frames() {
  constexpr int max_busy_poll_count = 512;  // a poll may take only one frame of a full ring
  const Nanoseconds deadline = get_time_ns() + 2 * TuningProfile::Fabric::idle_poll_interval;
  for (int busy_poll_count = 0; busy_poll_count < max_busy_poll_count;) {
    const bool is_last = get_time_ns() >= deadline;
    if (progress_.poll()) {
      ++busy_poll_count;
    } else if (is_last) {
      break;
    }
  }
}

bool FailurePropagator::run() {
  std::vector<Peer*> exited_peers;
  for (int rank = 0; rank < job_.size(); ++rank) {
    if (job_.get_host(rank) == job_.get_host(job_.get_rank()) &&
        job_.get_segment().get_control_block(job_.get_local_rank(rank)).has_exited)
      exited_peers.push_back(&progress_.get_peers().get(rank));
  }
  receive_last_frames();
  for (Peer* peer : exited_peers) peer->mark_failed({ErrorClass::proc_aborted, "its process has exited"});
  return true;
}

// A new neighbor, which replaces one that has failed, gets the earlier notices too.
void FailurePropagator::on_peer_inactive(Peer& peer) {
  if (peer.is_foreign || job_.get_segment().get_ranks() == job_.size()) return;
  failed_ranks_.push_back(peer.index);
  PeerTable& peers = progress_.get_peers();
  for_each_overlay_neighbor(
      job_.get_rank(), job_.size(), [&](int rank) { return peers.is_active(rank); },
      [&](int neighbor) {
        for (size_t& count = sent_counts_[neighbor]; count < failed_ranks_.size(); ++count)
          peers.get(neighbor).post_or_fail(
              Frame::create(FrameKind::failure_notice, FailureNotice{failed_ranks_[count]}));
      });
}

}  // namespace weft
