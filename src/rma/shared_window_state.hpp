// The state of one rank's window that the other ranks of its node access in shared memory.
#pragma once

#include <atomic>

#include "base/cma_accessor.hpp"
#include "base/tuning.hpp"
#include "device/ipc.hpp"
#include "rma/rw_lock.hpp"

namespace weft::rma {

using Tuning = TuningProfile::Rma;

// Orders this process's loads and stores with those of the other ranks of its node.
inline void memory_fence() { std::atomic_thread_fence(std::memory_order_seq_cst); }

// Orders the loads of a get before whatever follows its completion.
inline void acquire_fence() { std::atomic_thread_fence(std::memory_order_acquire); }

// Makes a full fence of a preceding sequentially consistent store or read-modify-write. On x86 it is one
// already, but elsewhere a later plain access may pass it.
inline void fence_after_atomic() {
#ifndef __x86_64__
  memory_fence();
#endif
}

enum class AccumulateMode : std::uint32_t { unlocked, locked, atomics };  // see AccumulateLock
enum class WriterState : std::uint32_t { none, waiting, admitted };       // see NodeGroup::try_lock_all

// All zero bytes are its initial state. Fields with different writers are on different pairs of cache lines.
struct SharedWindowState {
  static constexpr size_t line_pair_size = 2 * cache_line_size;

  CmaDescriptor cma_descriptor;           // of a window in private memory
  Count segment_offset;                   // of a window in the shared heap
  Count alignment_padding;                // before this rank's memory, if that begins a block
  std::atomic<WriterState> writer_state;  // only the node leader's is used

  device::IpcDescriptor device_descriptor;  // of a window in device memory that can be shared

  alignas(line_pair_size) WindowRwLock lock;

  alignas(line_pair_size) std::atomic<Count> barrier_count;  // only the node leader's is used

  alignas(line_pair_size) std::atomic<AccumulateMode> accumulate_mode;
  std::uint32_t consecutive_word_count;

  // 1 plus the node rank on which this rank is executing an atomic instruction, or 0.
  alignas(line_pair_size) std::atomic<std::uint32_t> atomic_target;
  std::atomic<bool> holds_all_locks;
  // These two tell the others what this rank has left locked if it dies. The first is like `atomic_target`,
  // for the accumulate lock that it may hold. The second counts its started LockRequests.
  std::atomic<std::uint32_t> locked_target, lock_request_count;
};

}  // namespace weft::rma
