#include "rma/node_group.hpp"

#include <algorithm>

#include "message/wait.hpp"

namespace weft::rma {

NodeGroup::NodeGroup(const Channel& channel, bool spans_host)
    : progress_(channel.get_progress()), segment_(&progress_.get_job().get_segment()) {
  const Job& job = progress_.get_job();
  const auto get_domain = [&](int job_rank) {
    return spans_host ? job.get_host(job_rank) : job.get_node(job_rank);
  };
  for (int rank = 0; rank < channel.size(); ++rank) {
    const int peer = channel.get_group().get_peer_index(rank);
    // Another job has another segment.
    if (progress_.get_peers().is_foreign(peer) || get_domain(peer) != get_domain(job.get_rank())) continue;
    ranks_.push_back(rank);
    local_ranks_.push_back(job.get_local_rank(peer));
  }
  own_node_rank_ = find_node_rank(channel.get_rank());
}

int NodeGroup::find_node_rank(int rank) const {
  const auto match = std::ranges::lower_bound(ranks_, rank);
  return match != ranks_.end() && *match == rank ? static_cast<int>(match - ranks_.begin()) : no_rank;
}

SegmentRegion::Layout NodeGroup::get_layout(Count data_size) const {
  const Count page_count = divide_up(checked_add(get_states_size(), data_size), get_page_size());
  const Count region_size = checked_multiply(page_count, get_page_size());
  const Count resident_size = std::min(region_size, round_up(Tuning::max_resident_size, get_page_size()));
  return {.size = region_size, .resident_size = resident_size, .zeroed_size = resident_size};
}

void NodeGroup::set_region(SegmentRegion region) {
  region_ = std::move(region);
  states_ = {reinterpret_cast<SharedWindowState*>(region_.data()), ranks_.size()};
}

Count NodeGroup::allocate_region(Count data_size) {
  set_region(SegmentRegion::allocate(*segment_, get_layout(data_size), size()));
  return region_.get_offset();
}

void NodeGroup::attach_region(Count offset, Count data_size) {
  set_region(SegmentRegion::attach(*segment_, get_layout(data_size), offset));
}

bool NodeGroup::try_lock_all() const {
  if (states_[0].writer_state != WriterState::none) return false;
  states_[own_node_rank_].holds_all_locks = true;
  if (states_[0].writer_state == WriterState::none) return true;
  unlock_all();
  return false;
}

void NodeGroup::unlock_all() const {
  states_[own_node_rank_].holds_all_locks = false;
  if (states_[0].writer_state != WriterState::none) notify_all();
}

bool NodeGroup::try_admit_writers() const {
  std::atomic<WriterState>& writer_state = states_[0].writer_state;
  if (WriterState expected = WriterState::none; writer_state == expected)
    writer_state.compare_exchange_strong(expected, WriterState::waiting);
  for (int node_rank = 0; node_rank < size(); ++node_rank) {
    if (states_[node_rank].holds_all_locks && !has_exited(node_rank)) return false;
  }
  writer_state = WriterState::admitted;
  return true;
}

std::optional<int> NodeGroup::find_exited_rank() const {
  for (int node_rank = 0; progress_.has_faults() && node_rank < size(); ++node_rank) {
    if (has_exited(node_rank)) return ranks_[node_rank];
  }
  return std::nullopt;
}

// A rank that knows of an exit must not count itself again, or that would stand in for the dead rank.
void NodeGroup::run_counter_barrier() {
  if (!find_exited_rank()) {
    std::atomic<Count>& count = states_[0].barrier_count;
    expected_barrier_count_ += size();
    if (++count == expected_barrier_count_) return notify_all();
    const auto is_complete = [&] { return count.load(std::memory_order_acquire) >= expected_barrier_count_; };
    wait_until(
        progress_, [&] { return is_complete() || find_exited_rank(); },
        [] { return WaitReason("waiting for the other ranks of the window"); });
    if (is_complete()) return;
  }
  fail(ErrorClass::proc_aborted, "rank {} of the window is lost", *find_exited_rank());
}

bool NodeGroup::has_abandoned_lock(int rank) const {
  const int node_rank = find_node_rank(rank);
  return node_rank != no_rank && !states_.empty() && states_[node_rank].lock_request_count != 0;
}

void NodeGroup::notify_all() const {
  for (const int local_rank : local_ranks_)
    segment_->get_endpoint(local_rank, progress_.get_index()).doorbell.notify();
}

}  // namespace weft::rma
