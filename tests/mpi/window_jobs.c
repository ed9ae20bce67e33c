// A window whose ranks belong to two jobs. The spawned job runs this program too.
// ranks: 2
#include "harness.h"

static void count_across_jobs(MPI_Comm intercomm, int spawned) {
  MPI_Comm merged;
  MPI_Win win;
  int size, *counter;
  const int one = 1;
  OK(MPI_Intercomm_merge(intercomm, spawned, &merged));
  OK(MPI_Comm_set_errhandler(merged, MPI_ERRORS_RETURN));
  OK(MPI_Comm_size(merged, &size));
  FAILS(MPI_ERR_RMA_SHARED, MPI_Win_allocate_shared(4, 4, MPI_INFO_NULL, merged, &counter, &win));
  FAILS(MPI_ERR_COMM, MPI_Win_allocate(4, 4, MPI_INFO_NULL, intercomm, &counter, &win));
  OK(MPI_Win_allocate(4, 4, MPI_INFO_NULL, merged, &counter, &win));
  *counter = 0;
  OK(MPI_Win_fence(0, win));
  for (int target = 0; target < size; ++target)
    OK(MPI_Accumulate(&one, 1, MPI_INT, target, 0, 1, MPI_INT, MPI_SUM, win));
  OK(MPI_Win_fence(0, win));
  assert_int_equal(*counter, size);
  OK(MPI_Barrier(merged));
  for (int target = 0, value = 0; target < size; ++target) {
    OK(MPI_Win_lock(MPI_LOCK_EXCLUSIVE, target, 0, win));
    OK(MPI_Get(&value, 1, MPI_INT, target, 0, 1, MPI_INT, win));
    OK(MPI_Win_flush(target, win));
    ++value;
    OK(MPI_Put(&value, 1, MPI_INT, target, 0, 1, MPI_INT, win));
    OK(MPI_Win_unlock(target, win));
  }
  OK(MPI_Barrier(merged));
  assert_int_equal(*counter, 2 * size);
  OK(MPI_Win_free(&win));
  OK(MPI_Comm_free(&merged));
}

TEST(jobs_share_a_window) {
  MPI_Comm intercomm;
  OK(MPI_Comm_get_parent(&intercomm));
  const int spawned = intercomm != MPI_COMM_NULL;
  if (!spawned) {
    char* program = realpath("/proc/self/exe", NULL);
    OK(MPI_Comm_spawn(program, MPI_ARGV_NULL, 2, MPI_INFO_NULL, 0, WORLD, &intercomm, MPI_ERRCODES_IGNORE));
    free(program);
  }
  OK(MPI_Comm_set_errhandler(intercomm, MPI_ERRORS_RETURN));
  count_across_jobs(intercomm, spawned);
  OK(MPI_Comm_disconnect(&intercomm));
}

RUN_TESTS(cmocka_unit_test(jobs_share_a_window))
