// Large puts and gets on created windows, which use cross memory attach (CMA) if the target is outside MPI
// and the kernel allows it.
// ranks: 2 3
#include <unistd.h>

#include "kernel_copy.h"
#include "windows.h"

enum { TARGET = 1, PAGE = 4096, SIZE = 200000, BUFFER_SIZE = 52 * PAGE };

static _Alignas(PAGE) unsigned char exposed[BUFFER_SIZE], sent[BUFFER_SIZE], received[BUFFER_SIZE];

// Weft may use a bounce buffer when the two sides have nearly the same page offset.
static void access_at_each_alignment(MPI_Win win) {
  for (int own = 0; own <= 80; own += 8) {
    for (int i = 0; i < BUFFER_SIZE; ++i) sent[i] = (unsigned char)(i % 251 + own);
    memset(received, 0, sizeof received);
    OK(MPI_Put(sent + own, SIZE, MPI_BYTE, TARGET, 40, SIZE, MPI_BYTE, win));
    OK(MPI_Win_flush(TARGET, win));
    OK(MPI_Get(received + own, SIZE, MPI_BYTE, TARGET, 40, SIZE, MPI_BYTE, win));
    OK(MPI_Win_flush(TARGET, win));
    assert_int_equal(memcmp(received + own, sent + own, SIZE), 0);
    assert_int_equal(received[own + SIZE], 0);
  }
}

// The target stays outside MPI until the origin sets the first byte of its window.
static void check_copies(int is_refused, int max_call_count) {
  const unsigned char is_finished = 1;
  MPI_Win win;
  memset(exposed, 0, sizeof exposed);
  kernel_refuses = is_refused;
  kernel_call_count = 0;
  OK(MPI_Win_create(exposed, BUFFER_SIZE, 1, MPI_INFO_NULL, WORLD, &win));
  if (rank == 0) {
    OK(MPI_Win_lock(MPI_LOCK_SHARED, TARGET, 0, win));
    access_at_each_alignment(win);
    OK(MPI_Put(&is_finished, 1, MPI_BYTE, TARGET, 0, 1, MPI_BYTE, win));
    OK(MPI_Win_unlock(TARGET, win));
    assert_in_range(kernel_call_count, 1, max_call_count);
  }
  while (rank == TARGET && __atomic_load_n(exposed, __ATOMIC_ACQUIRE) == 0) usleep(100);
  OK(MPI_Win_free(&win));
  assert_true(exposed[39] == 0 && exposed[40 + SIZE] == 0);
}

TEST(a_target_outside_mpi_is_accessed_by_cma) { check_copies(0, 100); }
TEST(active_messages_replace_refused_cma) { check_copies(1, 1); }

// Each access may take either method.
TEST(large_accesses_follow_the_short_ones_of_earlier_epochs) {
  const int next = (rank + 1) % ranks;
  Window window = create_test_window(CREATED, SIZE);
  kernel_refuses = 0;
  OK(MPI_Win_fence(0, window.win));
  for (int round = 0; round < 10; ++round) {
    for (int i = 0; i < SIZE; ++i) sent[i] = (unsigned char)(i % 251 + rank + round);
    OK(MPI_Put(sent, SIZE, MPI_BYTE, next, 0, SIZE, MPI_BYTE, window.win));
    OK(MPI_Win_fence(0, window.win));
    ++sent[0];
    OK(MPI_Put(sent, 1, MPI_BYTE, next, 0, 1, MPI_BYTE, window.win));
    OK(MPI_Win_fence(0, window.win));
    OK(MPI_Get(received, SIZE, MPI_BYTE, next, 0, SIZE, MPI_BYTE, window.win));
    OK(MPI_Win_fence(0, window.win));
    assert_int_equal(memcmp(received, sent, SIZE), 0);
  }
  free_test_window(&window);
}

RUN_TESTS(cmocka_unit_test(a_target_outside_mpi_is_accessed_by_cma),
          cmocka_unit_test(active_messages_replace_refused_cma),
          cmocka_unit_test(large_accesses_follow_the_short_ones_of_earlier_epochs))
