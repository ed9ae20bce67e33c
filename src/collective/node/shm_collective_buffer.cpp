#include "collective/node/shm_collective_buffer.hpp"

namespace weft {

constexpr Count pair_slot_capacity = TuningProfile::Collective::pair_slot_capacity;

ShmRegion::Shape ShmCollectiveBuffer::get_shape(int rank_count) {
  const auto size_per_rank = static_cast<Count>(sizeof(RankProgress) + cell_count * sizeof(Cell));
  const Count control_size = round_up(
      PairLine::size + Count{sizeof(Revocation)} + rank_count * size_per_rank + ShmTree::get_size(rank_count),
      4 << 10);
  const Count size = control_size + rank_count * (rank_count == 2 ? payload_buffer_count * pair_slot_capacity
                                                                  : PayloadRing::size);
  return {.size = size, .zeroed = control_size, .resident = size};
}

ShmCollectiveBuffer::ShmCollectiveBuffer(ShmRegion region, int rank, Array<Doorbell*> doorbells)
    : rank_(rank),
      rank_count_(static_cast<int>(doorbells.size())),
      capacity_(rank_count_ == 2 ? pair_slot_capacity : PayloadRing::max_payload_size),
      pair_line_(region.data(), rank),
      sole_peer_doorbell_(rank_count_ == 2 ? doorbells[1 - rank] : nullptr),
      progress_(reinterpret_cast<RankProgress*>(region.data() + PairLine::size)),
      cells_(reinterpret_cast<Cell*>(progress_ + rank_count_)),
      revocation_(reinterpret_cast<Revocation*>(cells_ + cell_count * rank_count_)),
      payload_buffers_(region.data() + get_shape(rank_count_).zeroed),
      finished_steps_(rank_count_),
      doorbells_(std::move(doorbells)),
      address_table_(rank_count_),
      tree_(reinterpret_cast<Byte*>(revocation_ + 1), rank, rank_count_),
      region_(std::move(region)) {
  std::fill(finished_steps_.begin(), finished_steps_.end(), 0);
  finished_steps_[rank_] = max_count;
}

WaitCondition ShmCollectiveBuffer::find_slowest_rank(Count required_step) {
  Count min_step = max_count;
  for (int rank = 0; rank < rank_count_; ++rank) {
    const std::atomic<Count>& finished_step = progress_[rank].finished_step;
    if (finished_steps_[rank] < required_step) {
      finished_steps_[rank] = finished_step.load(std::memory_order_acquire);
    }
    if (finished_steps_[rank] < required_step) {
      std::atomic<Count>& awaited_step = progress_[rank].awaited_step;
      for (Count step = rank_count_ == 2 ? required_step : awaited_step.load(); step < required_step;) {
        if (awaited_step.compare_exchange_weak(step, required_step)) break;
      }
      return {&finished_step, required_step, rank};
    }
    min_step = std::min(min_step, finished_steps_[rank]);
  }
  finished_by_all_ = min_step;
  return {};
}

int ShmCollectiveBuffer::find_absent_rank() const {
  for (int rank = 0; rank < rank_count_; ++rank) {
    if (test_published(rank)) return rank;
  }
  return (rank_ + 1) % rank_count_;
}

void ShmCollectiveBuffer::revoke() {
  is_revoked_locally_ = true;
  Count revoked_step = 0;
  while (!revocation_->step.compare_exchange_strong(revoked_step, step_) && revoked_step > step_) continue;
  notify(any_reader);
}

// Plain stores are faster only for little data, into lines that this rank has read since it last wrote them.
bool ShmCollectiveBuffer::should_write_nontemporal(Count step, Count total_size) {
  constexpr Count candidates_per_sample = 8;
  const bool is_unread = (unread_buffers_ & get_buffer_bit(step)) != 0;
  unread_buffers_ |= get_buffer_bit(step);
  if (!is_unread && total_size <= 2 * capacity_) return false;
  if (rank_count_ == 2 && ++nontemporal_candidate_count_ % candidates_per_sample == 0)
    last_latency_sample_ =
        latency_probe_.load_and_sample(progress_[1 - rank_].latency_sample, last_latency_sample_);
  return latency_probe_.is_far();
}

}  // namespace weft
