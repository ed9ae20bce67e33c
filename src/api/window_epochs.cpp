// Synchronization of windows. Calls that name MPI_PROC_NULL do nothing.
#include "api/addressing.hpp"
#include "api/entry.hpp"
#include "rma/window.hpp"

namespace weft::api {
namespace {

using rma::Completion;

// Whether `assertion` has `mode`. The call also accepts `ignored_modes`, which change nothing.
bool has_mode(int assertion, int mode, int ignored_modes = 0) {
  if ((assertion & ~(mode | ignored_modes)) != 0)
    fail(ErrorClass::assert, "assert is {}, which has modes that this call does not accept", assertion);
  return (assertion & mode) != 0;
}

void Win_fence(int assertion, Window& win) {
  win.get_epochs().fence(
      has_mode(assertion, MPI_MODE_NOSUCCEED, MPI_MODE_NOPRECEDE | MPI_MODE_NOSTORE | MPI_MODE_NOPUT));
}

void Win_post(const Group& group, int assertion, Window& win) {
  win.get_epochs().post(group, has_mode(assertion, MPI_MODE_NOCHECK, MPI_MODE_NOSTORE | MPI_MODE_NOPUT));
}
void Win_start(const Group& group, int assertion, Window& win) {
  win.get_epochs().start(group, has_mode(assertion, MPI_MODE_NOCHECK));
}
void Win_complete(Window& win) { win.get_epochs().complete(); }
void Win_wait(Window& win) { win.get_epochs().wait(); }
void Win_test(Window& win, int& flag) { flag = win.get_epochs().test() ? 1 : 0; }

void Win_lock(int lock_type, int rank, int assertion, Window& win) {
  if (lock_type != MPI_LOCK_SHARED && lock_type != MPI_LOCK_EXCLUSIVE)
    fail(ErrorClass::locktype, "lock_type is {}, not MPI_LOCK_SHARED or MPI_LOCK_EXCLUSIVE", lock_type);
  const auto mode = lock_type == MPI_LOCK_SHARED ? rma::LockMode::shared : rma::LockMode::exclusive;
  const bool is_nocheck = has_mode(assertion, MPI_MODE_NOCHECK);
  if (is_process(win, rank, "rank")) win.get_epochs().lock(rank, mode, is_nocheck);
}
void Win_unlock(int rank, Window& win) {
  if (is_process(win, rank, "rank")) win.get_epochs().unlock(rank);
}
void Win_lock_all(int assertion, Window& win) {
  win.get_epochs().lock_all(has_mode(assertion, MPI_MODE_NOCHECK));
}
void Win_unlock_all(Window& win) { win.get_epochs().unlock_all(); }

void Win_flush(int rank, Window& win) {
  if (is_process(win, rank, "rank")) win.get_epochs().flush(rank, Completion::remote);
}
void Win_flush_local(int rank, Window& win) {
  if (is_process(win, rank, "rank")) win.get_epochs().flush(rank, Completion::local);
}
void Win_flush_all(Window& win) { win.get_epochs().flush_all(Completion::remote); }
void Win_flush_local_all(Window& win) { win.get_epochs().flush_all(Completion::local); }
void Win_sync(Window& win) { win.get_epochs().sync(); }

}  // namespace
}  // namespace weft::api

#include "entries/window_epochs.inc"
