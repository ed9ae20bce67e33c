// The one schedule that runs on a shared buffer. Each algorithm supplies what it writes and reads in a step.
#pragma once

#include "collective/node/shm_collective_buffer.hpp"
#include "collective/operands.hpp"

namespace weft {

static_assert(ShmCollectiveBuffer::any_reader == all_ranks, "a root is the reader of the other ranks' slots");

// A derived class borrows the collective's arguments, and adds these members:
//
//   SlotRequest get_request(Count step)        what this rank will publish
//   void write(Count step, const Slot& slot)   fills the slot in
//   void read(Count step)                      runs when all sources have published; may raise `step_count`
struct ShmAlgorithm {
  using Slot = ShmCollectiveBuffer::Slot;
  using SlotRequest = ShmCollectiveBuffer::SlotRequest;

  // Whether this rank, or one of the sources, takes part in a step.
  static bool has_slot(int /*rank*/, Count /*step*/) { return true; }
  // Runs before the wait for the sources.
  static void do_local_work(Count /*step*/) {}
  // What to wait for after the sources, if anything.
  static WaitCondition test_result() { return {}; }

  Collective& c;
  ShmCollectiveBuffer& shm;
  bool is_writer = true;
  int first_source = 0, end_source = 0;  // this rank may be among them
  Count step_count = 1;
};

// Each rank publishes one step ahead of what it reads, so that all copy at the same time.
template <class Algorithm>
class Pipeline : private Algorithm {
 public:
  using Algorithm::Algorithm;

  // Runs until it has to wait, and returns the condition; or an empty one at the end.
  [[gnu::always_inline]] WaitCondition advance() {
    Algorithm& algorithm = *this;
    ShmCollectiveBuffer& shm = algorithm.shm;
    for (; step_ < algorithm.step_count; ++step_) {
      for (; algorithm.is_writer && published_count_ < std::min(step_ + 2, algorithm.step_count);
           ++published_count_) {
        if (!algorithm.has_slot(algorithm.c.get_rank(), published_count_)) continue;
        const int lookahead = static_cast<int>(published_count_ - step_);
        ShmCollectiveBuffer::SlotRequest request = algorithm.get_request(published_count_);
        request.index = published_count_;
        if (const WaitCondition condition = shm.test_free_slot(lookahead, request)) return condition;
        shm.publish(
            lookahead, request, [&](const ShmCollectiveBuffer::Slot& slot) __attribute__((always_inline)) {
              algorithm.write(published_count_, slot);
            });
      }
      if (next_source_ == no_rank) {
        algorithm.do_local_work(step_);
        next_source_ = algorithm.first_source;
      }
      while (next_source_ < algorithm.end_source) {
        const int source = next_source_++;
        if (source == algorithm.c.get_rank() || !algorithm.has_slot(source, step_)) continue;
        if (const WaitCondition condition = shm.test_published(source)) return condition;
      }
      if (const WaitCondition condition = algorithm.test_result()) return condition;
      algorithm.read(step_);
      shm.finish_step();
      next_source_ = no_rank;
      if (step_ + 1 < algorithm.step_count) algorithm.c.poll_child();
    }
    return {};
  }

 private:
  Count step_ = 0, published_count_ = Algorithm::shm.is_prepublished() ? 1 : 0;
  int next_source_ = no_rank;
};

// Fails this rank's collective, and those of the ranks that wait for it in the shared buffer.
[[gnu::cold]] Schedule revoke_shm_buffer(Collective& c, ShmCollectiveBuffer& shm);

// A rank in lockstep responds within a few spins, and is seen sooner if nothing else is polled.
inline bool spin_until(const WaitCondition& condition) {
  for (int spin = 0; spin < TuningProfile::Collective::shm_spin_count; ++spin) {
    cpu_relax();
    if (condition.is_met()) return true;
  }
  return false;
}

template <class Algorithm>
[[gnu::noinline]] Schedule resume_pipeline(Collective& c, ShmCollectiveBuffer& shm,
                                           Pipeline<Algorithm> pipeline, WaitCondition condition) {
  for (; condition; condition = pipeline.advance()) {
    co_await c.wait_for(condition);
    if (!condition.is_met()) break;
  }
  if (condition) co_await revoke_shm_buffer(c, shm);
}

// Only a nonblocking call that has to wait needs a coroutine.
template <class Algorithm, class... Arguments>
[[gnu::flatten]] Schedule run_pipeline(Collective& c, ShmCollectiveBuffer& shm,
                                       const Arguments&... arguments) {
  if (c.has_invalid_data() || shm.is_revoked_locally()) return revoke_shm_buffer(c, shm);
  Pipeline<Algorithm> pipeline(c, shm, arguments...);
  while (const WaitCondition condition = pipeline.advance()) {
    if (!c.is_blocking()) return resume_pipeline(c, shm, std::move(pipeline), condition);
    if (!c.get_progress().is_oversubscribed() && spin_until(condition)) continue;
    c.block_until(condition);
    if (!condition.is_met()) return revoke_shm_buffer(c, shm);
  }
  return {};
}

// The bytes per step. A transfer in one direction needs several steps to keep both ends busy.
inline Count select_chunk_size(const ShmCollectiveBuffer& shm, Count size, bool is_one_way) {
  if (!is_one_way) return shm.capacity();
  return std::clamp(round_up(size / 4, cache_line_size), TuningProfile::Collective::min_shm_chunk_size,
                    shm.capacity());
}

inline Count get_step_count(Count size, Count chunk_size) {
  return size <= chunk_size ? 1 : divide_up(size, chunk_size);
}

// How many of `size` bytes belong to this step.
inline Count get_chunk_length(Count step, Count size, Count chunk_size) {
  return std::clamp<Count>(size - step * chunk_size, 0, chunk_size);
}

// For a slot with a chunk for each other rank, of which the first is for the rank after its writer.
inline int get_chunk_index(int writer, int reader, int rank_count) {
  return reader - writer - 1 + (reader < writer ? rank_count : 0);
}

// For ranks whose sizes must be equal.
[[gnu::cold]] Error create_size_error(const Collective& c, int source, Count sent_size, Count expected_size);
[[gnu::cold]] void record_size_error(Collective& c, int source, Count sent_size, Count expected_size);

}  // namespace weft
