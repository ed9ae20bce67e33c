// The progress contexts other than the first, with which threads communicate in parallel.
//
// A secondary context is either *coupled* or *independent*. The primary context drives a coupled one: its
// lock guards it, and its progress loop and thread poll it. An independent one has its own lock, loop and
// thread. All start coupled, so a program with one thread has one lock. A call on a communicator makes its
// context independent when threads contend for the primary lock. A call that needs more than that context
// couples it again, and so does any long wait. A thread therefore holds only one lock, except during these
// two changes.
#pragma once

#include <array>
#include <atomic>
#include <bit>
#include <cstdint>
#include <utility>

#include "job/segment.hpp"

namespace weft {

class Job;
class ProgressContext;

using ContextMask = std::uint32_t;  // a bit for each index

// The caller holds the primary context's lock, except where a comment says otherwise.
class SecondaryContexts {
 public:
  constexpr explicit SecondaryContexts(ProgressContext& primary) : primary_(primary) {}

  // Null if it has never started. This needs no lock.
  ProgressContext* find(int index) const { return contexts_[index].load(std::memory_order_acquire); }
  // Starts the context if it is not running, and acquires it.
  ProgressContext& start(int index);

  // These couple one context or all, until the current call returns.
  void acquire(ProgressContext& context);
  void acquire_all();
  // The next call on a context may undo this.
  void couple_all();
  // For a call that has just taken the primary lock. On success it holds the context's own lock instead.
  bool try_decouple(ProgressContext& context);

  // A pinned context stays coupled.
  void pin(ContextMask mask, int increment);

  bool has_coupled() const { return coupled_mask_ != 0; }
  bool has_independent() const { return independent_mask_.load(std::memory_order_relaxed) != 0; }  // no lock

  // `visit` may release the lock.
  template <class Visit>
  void for_each_coupled(Visit visit) const {
    for (ContextMask visited = 0, remaining = 0; (remaining = coupled_mask_ & ~visited) != 0;) {
      visited |= remaining & -remaining;
      visit(*find(std::countr_zero(remaining)));
    }
  }

  // For a context that has stopped.
  void remove(const ProgressContext& context);

  // The contexts that the current call has acquired. They are pinned while it releases the lock.
  ContextMask acquired_mask = 0;

 private:
  void add(const ProgressContext& context);
  void couple(ProgressContext& context);

  ContextMask coupled_mask_ = 0;
  std::atomic<ContextMask> independent_mask_ = 0;
  ProgressContext& primary_;
  std::array<std::atomic<ProgressContext*>, max_endpoint_count> contexts_{};  // never freed, like the primary
  std::array<Count, max_endpoint_count> pin_counts_{};
};

// Keeps a context coupled, for an object whose progress or destruction needs the primary lock.
class ContextPin {
 public:
  ContextPin() = default;
  // The current call must have acquired the context.
  explicit ContextPin(ProgressContext& context);
  ContextPin(ContextPin&& other) noexcept : context_(std::exchange(other.context_, nullptr)) {}
  ContextPin& operator=(ContextPin other) noexcept {
    std::swap(context_, other.context_);
    return *this;
  }
  ~ContextPin() {
    if (context_ != nullptr) unpin();
  }

  static void pin_permanently(ProgressContext& context);

 private:
  void unpin() const;

  ProgressContext* context_ = nullptr;
};

// The number of progress contexts of each rank. The first rank of the host to ask decides it for all.
int choose_context_count(const Job& job);

}  // namespace weft
