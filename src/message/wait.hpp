// The progress loop, in which every blocking call waits.
#pragma once

#include "message/progress_context.hpp"

namespace weft {

// Makes progress until `is_done`: it spins briefly, yields, and then sleeps. Any thread that holds the lock
// may call `is_done`, at any time. Whatever makes it true from another process must notify this rank's
// doorbell, or make one of the `watched` descriptors ready. A wait that depends on a peer must also end when
// that fails.
void progress_until(ProgressContext& progress, FunctionRef<bool()> is_done,
                    FunctionRef<WaitReason()> describe, std::span<const pollfd> watched = {});

template <class Predicate, class Describe>
void wait_until(ProgressContext& progress, const Predicate& is_done, const Describe& describe) {
  if (!is_done()) progress_until(progress, is_done, describe);
}

// Spins briefly on the rings, if there is nothing else to do, and polls if a frame arrives.
void poll_next_frame(ProgressContext& progress);

// The same as wait_until, for a wait that a frame ends. Most such waits end with the next one, which a tight
// loop sees sooner than the general one.
template <class Predicate, class Describe>
void wait_for_frames(ProgressContext& progress, const Predicate& is_done, const Describe& describe) {
  if (is_done()) return;
  poll_next_frame(progress);
  wait_until(progress, is_done, describe);
}

// Makes progress for a call that does not block. A program may call that in a loop, so this yields the
// processor if there was nothing to do and the host is oversubscribed. Returns false if nothing happened.
bool progress_once(ProgressContext& context);

// Makes progress until `is_done` is first true, or for long enough to empty every ring, so that a test sees
// all that arrived before it.
template <class Predicate>
bool test_for(ProgressContext& progress, const Predicate& is_done) {
  constexpr int max_full_polls = 8;
  for (int full_poll_count = 0; !is_done();) {
    const std::uint64_t short_batch_count = progress.get_short_batch_count();
    if (full_poll_count == max_full_polls || !progress_once(progress)) return is_done();
    if (progress.get_short_batch_count() == short_batch_count) ++full_poll_count;
  }
  return true;
}

}  // namespace weft
