// The lock that an entry point holds. The `lock` option of its row selects one of these classes.
#pragma once

#include "api/handles.hpp"
#include "api/progress.hpp"

namespace weft::api {

class PrimaryLock {
 public:
  [[gnu::always_inline]] explicit PrimaryLock(const char* call) { lock(call); }
  [[gnu::always_inline]] ~PrimaryLock() { unlock(); }
  PrimaryLock(const PrimaryLock&) = delete;

  [[gnu::always_inline]] static void lock(const char* call) {
    primary_progress->lock.lock();
    primary_progress->begin_call(call);
  }
  [[gnu::always_inline]] static void unlock() { primary_progress->lock.unlock(); }
};

// The lock of the context that a communicator or some requests belong to. Requests of several contexts take
// the primary lock.
class ContextLock {
 public:
  template <class... Selector>
  [[gnu::always_inline]] explicit ContextLock(const char* call, Selector... selector) {
    if (is_concurrent()) [[unlikely]] {
      is_primary_ = false;
      lock_context(call, select_context(selector...));
    } else {
      PrimaryLock::lock(call);
    }
  }
  [[gnu::always_inline]] ~ContextLock() { is_primary_ ? PrimaryLock::unlock() : unlock_context(); }
  ContextLock(const ContextLock&) = delete;

 private:
  static int select_context(Id comm);
  static int select_context(const MPI_Request* requests, int count);
  static void lock_context(const char* call, int index);
  static void unlock_context();

  bool is_primary_ = true;
};

// No lock, for a call that reads only immutable objects. Until a second thread calls, the primary lock is as
// cheap, and lets those objects be shared without atomic operations.
class NoLock {
 public:
  [[gnu::always_inline]] explicit NoLock(const char* call) {
    if (is_concurrent()) [[unlikely]] {
      call_state.is_unlocked = true;
    } else {
      PrimaryLock::lock(call);
    }
  }
  [[gnu::always_inline]] ~NoLock() {
    if (call_state.is_unlocked) [[unlikely]] {
      call_state.is_unlocked = false;
    } else {
      PrimaryLock::unlock();
    }
  }
  NoLock(const NoLock&) = delete;
};

// For the first initialization, if it allows MPI_THREAD_MULTIPLE. It creates all that calls otherwise create
// on first use.
void prepare_for_threads();

}  // namespace weft::api
