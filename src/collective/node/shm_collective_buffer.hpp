// The shared memory through which the ranks of a node run their collectives.
//
// All ranks count the same steps. In a step, some ranks each publish one slot, any rank may read those slots
// in place, and every rank then finishes the step. A slot has a cell, whose first cache line holds its flag
// and the start of a small payload. A larger payload goes into a payload buffer: one of a fixed set on two
// ranks, and a part of the writer's PayloadRing on more.
#pragma once

#include <atomic>

#include "base/array.hpp"
#include "base/copy.hpp"
#include "base/core_latency_probe.hpp"
#include "base/tuning.hpp"
#include "collective/node/pair_line.hpp"
#include "collective/node/payload_ring.hpp"
#include "collective/node/shm_region.hpp"
#include "collective/node/shm_tree.hpp"
#include "collective/wait_condition.hpp"

namespace weft {

class ShmCollectiveBuffer final : public Object {
 public:
  static constexpr int max_ranks = 4096;  // a slot has room for a few bytes for each
  static constexpr int any_reader = -1;

  // What a rank is about to publish. Readers get `total_size` unchanged.
  struct SlotRequest {
    Count size, total_size;
    bool is_sole_writer = false;  // in this step
    int reader = any_reader;      // the only rank that waits for it
    Count index = 0;              // of the step in its collective

    bool fits_cell() const { return size <= cell_capacity; }
  };

  struct Slot {
    Byte* payload;
    Count total_size;
    bool should_write_nontemporal = false;
  };

  static ShmRegion::Shape get_shape(int rank_count);

  // `doorbells` are those of the ranks, in order.
  ShmCollectiveBuffer(ShmRegion region, int rank, Array<Doorbell*> doorbells);

  int get_rank() const { return rank_; }
  int get_rank_count() const { return rank_count_; }
  Count capacity() const { return capacity_; }  // of a slot

  // A rank may publish for the current step, or with a `lookahead` of one. Returns what to wait for first, if
  // anything.
  WaitCondition test_free_slot(int lookahead, const SlotRequest& request) {
    Count required_step = step_ + lookahead - cell_count;
    if (!request.fits_cell()) {
      required_step = rank_count_ == 2 ? step_ + lookahead - get_reuse_distance(request)
                                       : std::max(required_step, ring_.get_last_step(request.size));
    }
    return finished_by_all_ >= required_step ? WaitCondition() : find_slowest_rank(required_step);
  }

  // Calls write(slot) to fill it in.
  template <class Write>
  [[gnu::always_inline]] void publish(int lookahead, const SlotRequest& request, const Write& write) {
    const Count step = step_ + lookahead;
    const bool has_entry = rank_count_ == 2 && std::min(finished_by_all_, last_read_step_) >= step - 2;
    const bool is_tiny =
        has_entry && request.size <= max_tiny_size && request.total_size <= UINT8_MAX - in_entry;
    const int location = request.fits_cell() ? in_cell : allocate_payload(step, request);
    PairLine::Entry entry{static_cast<std::uint8_t>(is_tiny ? in_entry + request.total_size : location),
                          request.total_size};
    Slot slot = is_tiny ? Slot{reinterpret_cast<Byte*>(&entry.word), 0} : get_slot(step, rank_, location, 0);
    if (request.is_sole_writer && location != in_cell)
      slot.should_write_nontemporal = should_write_nontemporal(step, request.total_size);
    write(slot);
    if (!has_entry) {
      Cell& cell = get_cell(step, rank_);
      cell.total_size = request.total_size;
      cell.flag.store(step << 16 | lookahead << 8 | location, std::memory_order_release);
    }
    if (rank_count_ == 2) pair_line_.publish(step, lookahead, has_entry ? &entry : nullptr);
    if (!is_tiny && location == in_cell) prefetch_for_write(&get_cell(step + 2, rank_));
    notify(request.reader);
  }

  // The fast path has published this rank's slot of the current step, and may have left the rest to a
  // schedule.
  void mark_prepublished() { prepublished_step_ = step_; }
  bool is_prepublished() const { return prepublished_step_ == step_; }

  // Returns what to wait for before reading a rank's slot of the current step, if anything.
  WaitCondition test_published(int rank) const {
    if (may_receive_entry()) return pair_line_.test_published(step_, rank);
    const WaitCondition published{&get_cell(step_, rank).flag, step_ << 16, rank};
    return published.is_met() ? WaitCondition() : published;
  }

  // A slot also shows its writer's progress, which saves loading that separately.
  [[gnu::always_inline]] Slot read(int rank) {
    last_read_step_ = step_;
    if (may_receive_entry()) {
      bool has_entry = false;
      finished_by_all_ = std::max(finished_by_all_, pair_line_.read(step_, entry_, has_entry));
      if (has_entry && entry_.location < in_cell) unread_buffers_ &= ~get_buffer_bit(step_);
      if (has_entry && entry_.location >= in_entry)
        return {reinterpret_cast<Byte*>(&entry_.word), entry_.location - in_entry};
      if (has_entry) return get_slot(step_, rank, entry_.location, entry_.word);
    }
    const Cell& cell = get_cell(step_, rank);
    const Count flag = cell.flag.load(std::memory_order_relaxed);
    finished_steps_[rank] = std::max(finished_steps_[rank], step_ - 1 - (flag >> 8 & 0xff));
    if (rank_count_ == 2) {
      finished_by_all_ = std::max(finished_by_all_, finished_steps_[rank]);
      unread_buffers_ &= ~get_buffer_bit(step_);
    }
    return get_slot(step_, rank, static_cast<int>(flag & 0xff), cell.total_size);
  }

  void finish_step() {
    RankProgress& progress = progress_[rank_];
    const Count step = step_++;
    const bool is_pair = rank_count_ == 2;
    progress.finished_step.store(step, std::memory_order_release);
    if (is_pair) progress.latency_sample.store(step, std::memory_order_relaxed);
    std::atomic_signal_fence(std::memory_order_seq_cst);  // the rest of the race is that of the doorbell
    if (is_pair) return sole_peer_doorbell_->notify();
    if (progress.awaited_step.load(std::memory_order_relaxed) >= step) notify(any_reader);
  }

  // The combining tree, on more than two ranks. Every rank publishes a slot, and then arrives. `reader` is
  // the rank that waits for all, or any_reader.
  const ShmTree& update_tree(ProgressContext& progress) {
    tree_.update_placement(step_, progress);
    return tree_;
  }
  template <class MergeSlots>
  void arrive(int reader, const MergeSlots& merge) {
    if (tree_.arrive(step_, merge)) notify(reader);
  }
  void set_total_size(int rank, Count total_size) const { get_cell(step_, rank).total_size = total_size; }
  WaitCondition test_all_arrived() {
    if (const WaitCondition completion = tree_.get_completion(step_); !completion.is_met()) return completion;
    finished_by_all_ = std::max(finished_by_all_, step_ - 1);
    return {};
  }
  // A rank that has not published in this step, or any other rank if all have.
  int find_absent_rank() const;

  // Room for an address for each rank, for the algorithm that is running.
  const Byte** get_address_table() const { return address_table_.data(); }

  // For a rank that cannot complete the current step: it never uses the buffer again, and the others' waits
  // in this and later steps end. Only waits test is_revoked(), since whatever has been published is valid.
  void revoke();
  bool is_revoked() const {
    const Count revoked_step = revocation_->step.load(std::memory_order_acquire);
    return revoked_step != 0 && revoked_step <= step_;
  }
  bool is_revoked_locally() const { return is_revoked_locally_; }

  // See device_vote.hpp. All ranks begin to vote at the same step, which none of them has reached yet.
  void request_voting() {
    Count unset = 0;
    if (revocation_->first_voting_step.load(std::memory_order_relaxed) == 0)
      revocation_->first_voting_step.compare_exchange_strong(unset, step_ + cell_count + 2);
  }
  bool is_voting() const {
    const Count first_step = revocation_->first_voting_step.load(std::memory_order_relaxed);
    return first_step != 0 && first_step <= step_;
  }

 private:
  static constexpr Count cell_count = ShmTree::max_active_steps, cell_capacity = 496;
  static constexpr Count payload_buffer_count =
      5;  // odd, so that ranks that alternate also do so on each buffer

  // A payload's location: the index of a set of payload buffers or of a ring's unit, in_cell, or in_entry
  // plus the total size.
  static constexpr int in_cell = PayloadRing::unit_count, in_entry = in_cell + 1;
  static constexpr Count max_tiny_size = sizeof(Count);

  struct Cell {
    std::atomic<Count> flag;  // the step, the lookahead, and the payload's location
    Count total_size;
    Byte data[cell_capacity];
  };
  struct RankProgress {
    alignas(2 * cache_line_size) std::atomic<Count> finished_step;
    std::atomic<Count> awaited_step;  // the highest that another rank has waited for it to finish
    // A copy on a line that nobody polls. A load therefore misses the cache, and measures the cores'
    // distance.
    alignas(2 * cache_line_size) std::atomic<Count> latency_sample;
  };
  struct Revocation {
    alignas(2 * cache_line_size) std::atomic<Count> step;  // the lowest that a rank has revoked, or 0
    std::atomic<Count> first_voting_step;                  // or 0; this too is written at most once
  };

  Cell& get_cell(Count step, int rank) const {
    return cells_[(step & (cell_count - 1)) * rank_count_ + rank];
  }

  // Returns the location. Two ranks swap their sets after each pass. Each then writes lines that it has just
  // read, and has in its cache.
  int allocate_payload(Count step, const SlotRequest& request) {
    if (rank_count_ > 2) return ring_.allocate(request.size, step);
    if (request.is_sole_writer) return static_cast<int>(request.index / payload_buffer_count & 1);
    return rank_ ^ static_cast<int>(step / payload_buffer_count & 1);
  }

  // In steps, on two ranks. A sole writer alternates between both sets within a collective, and so may be
  // twice as far ahead.
  static Count get_reuse_distance(const SlotRequest& request) {
    return payload_buffer_count * (request.is_sole_writer && request.index >= payload_buffer_count ? 2 : 1);
  }

  // A rank uses the pair line's entries only if it has just read a slot. So if data flows one way, the reader
  // waits at the cell, and fetches one line instead of two. This is false on more than two ranks.
  bool may_receive_entry() const { return rank_count_ == 2 && pair_line_.get_published_step() >= step_ - 2; }

  static int get_buffer_bit(Count step) { return 1 << step % payload_buffer_count; }

  Slot get_slot(Count step, int rank, int location, Count total_size) const {
    if (location == in_cell) return {get_cell(step, rank).data, total_size};
    const Count offset = rank_count_ == 2
                             ? (location * payload_buffer_count + step % payload_buffer_count) * capacity_
                             : rank * PayloadRing::size + location * PayloadRing::unit_size;
    return {payload_buffers_ + offset, total_size};
  }

  void notify(int reader) const {
    if (rank_count_ == 2) return sole_peer_doorbell_->notify();
    const int end = reader == any_reader ? rank_count_ : reader + 1;
    for (int rank = std::max(reader, 0); rank < end; ++rank) {
      if (rank != rank_) doorbells_[rank]->notify();
    }
  }

  WaitCondition find_slowest_rank(Count required_step);
  bool should_write_nontemporal(Count step, Count total_size);

  int rank_, rank_count_;
  Count step_ = 1;
  Count finished_by_all_ = 0, last_read_step_ = 0, prepublished_step_ = 0;
  Count capacity_;
  bool is_revoked_locally_ = false;
  int unread_buffers_ = 0;  // a bit for each that this rank has not read since it wrote it
  Count nontemporal_candidate_count_ = 0, last_latency_sample_ = 0;
  CoreLatencyProbe latency_probe_;  // to the other of two ranks
  PairLine pair_line_;
  Doorbell* sole_peer_doorbell_;  // null on more than two ranks
  PairLine::Entry entry_{};       // of the slot that is being read
  RankProgress* progress_;
  Cell* cells_;
  Revocation* revocation_;
  Byte* payload_buffers_;
  Array<Count> finished_steps_;  // of each rank, as far as this one knows
  Array<Doorbell*> doorbells_;
  Array<const Byte*> address_table_;
  PayloadRing ring_;
  ShmTree tree_;
  ShmRegion region_;
};

}  // namespace weft
