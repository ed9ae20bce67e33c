// Litmus tests of the memory ordering that completing an operation implies. They can fail only on hardware
// that reorders the accesses. x86 reorders only a store with a later load, also under qemu-user.
// ranks: 2
// abis: mpich
#include "windows.h"

enum { ROUND_COUNT = 2000, LINE_SIZE = 128 };

static void put_word(const Window* window, const int* value, int target, int line) {
  OK(MPI_Put(value, 1, MPI_INT, target, line * LINE_SIZE, 1, MPI_INT, window->win));
}

static int get_by_flush(const Window* window, int target, int line) {
  int value = -1;
  OK(MPI_Get(&value, 1, MPI_INT, target, line * LINE_SIZE, 1, MPI_INT, window->win));
  OK(MPI_Win_flush_local(target, window->win));
  return value;
}

static int get_by_request(const Window* window, int target, int line) {
  int value = -1;
  MPI_Request request;
  OK(MPI_Rget(&value, 1, MPI_INT, target, line * LINE_SIZE, 1, MPI_INT, window->win, &request));
  OK(MPI_Wait(&request, MPI_STATUS_IGNORE));
  return value;
}

// Rank 0 writes line 0 and then line 1. A get of line 0 that follows one of line 1 must be at least as
// recent.
TEST(a_completed_get_precedes_later_gets) {
  Window window = create_test_window(ALLOCATED, 2 * LINE_SIZE);
  OK(MPI_Win_lock_all(0, window.win));
  for (int round = 1; round <= 10 * ROUND_COUNT; ++round) {
    for (int line = 0; rank == 0 && line < 2; ++line) {
      put_word(&window, &round, 0, line);
      OK(MPI_Win_flush(0, window.win));
    }
    if (rank == 0) continue;
    const int flag = round % 2 == 0 ? get_by_flush(&window, 0, 1) : get_by_request(&window, 0, 1);
    assert_true(get_by_flush(&window, 0, 0) >= flag);
  }
  OK(MPI_Win_unlock_all(window.win));
  free_test_window(&window);
}

enum { BY_FLUSH, BY_UNLOCK, BY_UNLOCK_ALL, COMPLETION_COUNT };

// Each rank completes a put on its own memory, and then loads the other's. They cannot both see the old
// value.
TEST(a_completed_put_precedes_later_loads) {
  Window window = create_test_window(SHARED, LINE_SIZE);
  MPI_Aint size = 0;
  int unit = 0;
  volatile int* remote_word = NULL;
  OK(MPI_Win_shared_query(window.win, 1 - rank, &size, &unit, (void*)&remote_word));
  for (int round = 1; round <= ROUND_COUNT; ++round) {
    const int completion = round % COMPLETION_COUNT;
    OK(completion == BY_UNLOCK ? MPI_Win_lock(MPI_LOCK_SHARED, rank, 0, window.win)
                               : MPI_Win_lock_all(0, window.win));
    OK(MPI_Barrier(WORLD));
    put_word(&window, &round, rank, 0);
    OK(completion == BY_FLUSH    ? MPI_Win_flush(rank, window.win)
       : completion == BY_UNLOCK ? MPI_Win_unlock(rank, window.win)
                                 : MPI_Win_unlock_all(window.win));
    int latest = *remote_word;
    if (completion == BY_FLUSH) OK(MPI_Win_unlock_all(window.win));
    OK(MPI_Allreduce(MPI_IN_PLACE, &latest, 1, MPI_INT, MPI_MAX, WORLD));
    assert_int_equal(latest, round);
  }
  free_test_window(&window);
}

RUN_TESTS(cmocka_unit_test(a_completed_get_precedes_later_gets),
          cmocka_unit_test(a_completed_put_precedes_later_loads))
