// A job that loses a rank in each test. The survivors check their errors, and go on with a shrunken
// communicator.
//
// options: --with-ft ulfm
// ranks: 18
// fabric: 18
// mixed: 18
#include <signal.h>
#include <sys/mman.h>
#include <unistd.h>

#include "harness.h"

enum { large_count = 300000 };
static int data[large_count], sums[large_count];

// `rank` and `ranks` describe this. The victim is never rank 0, which reports.
static MPI_Comm comm;
static int victim;

static void use_communicator(MPI_Comm next) {
  comm = next;
  OK(MPI_Comm_rank(comm, &rank));
  OK(MPI_Comm_size(comm, &ranks));
  victim = ranks % 2 == 0 ? ranks - 1 : ranks / 2;
}

// An agreement also completes on the slower ranks if the victim dies right after it.
static void synchronize(void) { OK(MPIX_Comm_agree(comm, &(int){1})); }

static void kill_victim(void) {
  synchronize();
  if (rank == victim) raise(SIGKILL);
}

static int shrink_by_one(void** state __attribute__((unused))) {
  const int previous_size = ranks;
  MPI_Comm shrunken;
  OK(MPIX_Comm_shrink(comm, &shrunken));
  use_communicator(shrunken);
  assert_int_equal(ranks, previous_size - 1);
  return 0;
}

static void wait_for_victim(void) {
  FAILS(MPIX_ERR_PROC_FAILED, MPI_Recv(data, 1, MPI_INT, victim, 0, comm, MPI_STATUS_IGNORE));
}

// This makes no call fail.
static void wait_until_death_is_known(void) {
  for (int count = 0; count == 0; usleep(1000)) OK(MPIX_Comm_ack_failed(comm, 1, &count));
}

// This is the first test, so no call has failed before. Rank 1 enters the first broadcast after its root has
// died. Rank 0 is alone in the second, in which it waits for a live rank.
TEST(a_collective_fails_only_once_a_rank_has_given_up) {
  int value = rank;
  synchronize();
  if (rank == 1) wait_until_death_is_known();
  OK(MPI_Bcast(&value, 1, MPI_INT, victim, comm));
  if (rank == victim) raise(SIGKILL);
  assert_int_equal(value, victim);
  wait_until_death_is_known();
  synchronize();
  if (rank == 0) FAILS(MPIX_ERR_PROC_FAILED, MPI_Bcast(&value, 1, MPI_INT, 1, comm));
  if (rank != 0) wait_for_victim();
}

// The other ranks are as if their constructor had failed.
TEST(a_collective_does_not_wait_for_ranks_that_lack_its_communicator) {
  MPI_Comm duplicate;
  OK(MPI_Comm_dup(comm, &duplicate));
  if (rank != 0) OK(MPI_Comm_free(&duplicate));
  kill_victim();
  if (rank != 0) return;
  FAILS(MPIX_ERR_PROC_FAILED, MPI_Bcast(data, 1, MPI_INT, 1, duplicate));
  OK(MPI_Comm_free(&duplicate));
}

TEST(a_graph_constructor_does_not_wait_for_ranks_that_have_given_up) {
  const int destination = 1, degree = 1;
  MPI_Comm graph;
  kill_victim();
  if (rank != 0) wait_for_victim();
  if (rank == 0)
    FAILS(MPIX_ERR_PROC_FAILED, MPI_Dist_graph_create(comm, 1, &rank, &degree, &destination, MPI_UNWEIGHTED,
                                                      MPI_INFO_NULL, 0, &graph));
}

TEST(messages_fail_only_if_they_need_the_dead_rank) {
  int *is_enabled = NULL, is_set = 0, value = -1;
  OK(MPI_Comm_get_attr(WORLD, MPIX_FT, &is_enabled, &is_set));
  assert_true(is_set && *is_enabled);
  if (rank == victim) OK(MPI_Send(&rank, 1, MPI_INT, 0, 5, comm));
  kill_victim();
  wait_for_victim();
  FAILS(MPIX_ERR_PROC_FAILED, MPI_Send(data, large_count, MPI_INT, victim, 0, comm));
  FAILS(MPIX_ERR_PROC_FAILED, MPI_Probe(victim, 0, comm, MPI_STATUS_IGNORE));
  if (rank < 2)
    OK(MPI_Sendrecv(data, large_count, MPI_INT, 1 - rank, 0, sums, large_count, MPI_INT, 1 - rank, 0, comm,
                    MPI_STATUS_IGNORE));
  if (rank != 0) return;
  OK(MPI_Recv(&value, 1, MPI_INT, victim, 5, comm, MPI_STATUS_IGNORE));
  assert_int_equal(value, victim);
}

static void assert_only_victim(MPI_Group failed) {
  MPI_Group all;
  int size = 0, failed_rank = -1;
  OK(MPI_Comm_group(comm, &all));
  OK(MPI_Group_size(failed, &size));
  OK(MPI_Group_translate_ranks(failed, 1, &(int){0}, all, &failed_rank));
  assert_true(size == 1 && failed_rank == victim);
  OK(MPI_Group_free(&all));
  OK(MPI_Group_free(&failed));
}

TEST(a_wildcard_is_interrupted_until_the_failure_is_acknowledged) {
  MPI_Request requests[2];
  MPI_Group failed;
  int value = -1, flag = ~(1 << rank), acked_count = 0;
  OK(MPI_Irecv(&value, 1, MPI_INT, MPI_ANY_SOURCE, 0, comm, &requests[0]));
  OK(MPI_Irecv(data, 1, MPI_INT, MPI_ANY_SOURCE, 1, comm, &requests[1]));
  kill_victim();
  FAILS(MPIX_ERR_PROC_FAILED_PENDING, MPI_Wait(&requests[0], MPI_STATUS_IGNORE));
  FAILS(MPIX_ERR_PROC_FAILED, MPI_Recv(data, 1, MPI_INT, MPI_ANY_SOURCE, 2, comm, MPI_STATUS_IGNORE));
  int is_done = 1;
  FAILS(MPIX_ERR_PROC_FAILED_PENDING, MPI_Test(&requests[0], &is_done, MPI_STATUS_IGNORE));
  assert_false(is_done);
  FAILS(MPI_ERR_IN_STATUS, MPI_Testall(2, requests, &is_done, MPI_STATUSES_IGNORE));
  assert_false(is_done);
  OK(MPI_Cancel(&requests[1]));
  OK(MPI_Wait(&requests[1], MPI_STATUS_IGNORE));
  OK(MPIX_Comm_get_failed(comm, &failed));
  assert_only_victim(failed);

  if (rank != 0) OK(MPIX_Comm_ack_failed(comm, ranks, &acked_count));
  FAILS(MPIX_ERR_PROC_FAILED, MPIX_Comm_agree(comm, &flag));
  assert_int_equal(flag, ~((1 << ranks) - 1) | 1 << victim);
  OK(MPIX_Comm_failure_ack(comm));
  OK(MPIX_Comm_failure_get_acked(comm, &failed));
  assert_only_victim(failed);
  synchronize();
  OK(MPI_Send(&rank, 1, MPI_INT, rank, 0, comm));
  OK(MPI_Wait(&requests[0], MPI_STATUS_IGNORE));
  assert_int_equal(value, rank);
}

// No rank revokes, and each returns after its first error.
static void run_collectives_until_failure(int count) {
  int code = MPI_SUCCESS;
  for (int round = 0; code == MPI_SUCCESS; ++round) {
    MPI_Request request;
    if (rank == victim && round == 30) raise(SIGKILL);
    code = round % 3 == 0   ? MPI_Bcast(data, count, MPI_INT, round % ranks, comm)
           : round % 3 == 1 ? MPI_Allreduce(data, sums, count, MPI_INT, MPI_SUM, comm)
                            : MPI_Ibarrier(comm, &request);
    if (round % 3 == 2 && code == MPI_SUCCESS) code = MPI_Wait(&request, MPI_STATUS_IGNORE);
  }
  FAILS(MPIX_ERR_PROC_FAILED, code);
}

TEST(small_collectives_fail_on_every_rank) { run_collectives_until_failure(1); }
TEST(large_collectives_fail_on_every_rank) { run_collectives_until_failure(large_count / 10); }

static void kill_self(int signal_number __attribute__((unused))) { raise(SIGKILL); }

// The victim dies at an arbitrary instruction of the loop that follows.
static void kill_victim_soon(void) {
  synchronize();
  if (rank != victim) return;
  signal(SIGALRM, kill_self);
  ualarm(5000, 0);
}

// Each of these three returns its first error, and does not free what it has created by then.
static int use_communicators(void) {
  MPI_Comm part, duplicate;
  int code = MPI_Comm_split(comm, rank % 2, 0, &part);
  if (code == MPI_SUCCESS) OK(MPI_Comm_free(&part));
  if (code == MPI_SUCCESS) code = MPI_Comm_dup(comm, &duplicate);
  if (code == MPI_SUCCESS) code = MPI_Barrier(duplicate);
  return code == MPI_SUCCESS ? MPI_Comm_free(&duplicate) : code;
}

static int use_window(int has_epoch) {
  MPI_Win window;
  void* memory = NULL;
  int code = MPI_Win_allocate(64, 1, MPI_INFO_NULL, comm, &memory, &window);
  if (code == MPI_SUCCESS) OK(MPI_Win_set_errhandler(window, MPI_ERRORS_RETURN));
  for (int step = 0; has_epoch && step < 3 && code == MPI_SUCCESS; ++step) {
    code = step == 1 ? MPI_Put(&rank, 1, MPI_INT, (rank + ranks / 2) % ranks, 0, 1, MPI_INT, window)
                     : MPI_Win_fence(0, window);
  }
  return code == MPI_SUCCESS ? MPI_Win_free(&window) : code;
}

static int use_file(void) {
  MPI_File file;
  const int code = MPI_File_open(comm, "file", MPI_MODE_CREATE | MPI_MODE_RDWR, MPI_INFO_NULL, &file);
  return code == MPI_SUCCESS ? MPI_File_close(&file) : code;
}

TEST(constructors_of_several_steps_fail_on_every_rank) {
  int code = MPI_SUCCESS;
  kill_victim_soon();
  for (int step = ranks; code == MPI_SUCCESS; ++step)
    code = step % 4 == 0 ? use_communicators() : step % 4 == 3 ? use_file() : use_window(step % 2);
  FAILS(MPIX_ERR_PROC_FAILED, code);
}

// The victim is not a leader, so only its own group's collectives can notice its death.
TEST(both_groups_fail_to_create_an_intercommunicator) {
  MPI_Comm half, inter;
  OK(MPI_Comm_split(comm, rank % 2, 0, &half));
  kill_victim();
  FAILS(MPIX_ERR_PROC_FAILED, MPI_Intercomm_create(half, 0, comm, 1 - rank % 2, 0, &inter));
}

static MPI_Win allocate_window(MPI_Aint size) {
  MPI_Win window;
  void* memory = NULL;
  OK(MPI_Win_allocate(size, sizeof(int), MPI_INFO_NULL, comm, &memory, &window));
  OK(MPI_Win_set_errhandler(window, MPI_ERRORS_RETURN));
  return window;
}

static void unlock_and_free(MPI_Win window) {
  OK(MPI_Win_unlock_all(window));
  FAILS(MPIX_ERR_PROC_FAILED, MPI_Win_free(&window));
}

// Every survivor has a put to rank 0 outstanding.
TEST(freeing_a_window_does_not_wait_for_ranks_that_shrink_first) {
  MPI_Comm shrunken;
  MPI_Win window = allocate_window(ranks * (MPI_Aint)sizeof(int));
  OK(MPI_Win_lock_all(MPI_MODE_NOCHECK, window));
  kill_victim();
  OK(MPI_Put(&rank, 1, MPI_INT, 0, rank, 1, MPI_INT, window));
  if (rank == 0) unlock_and_free(window);
  OK(MPIX_Comm_shrink(comm, &shrunken));
  OK(MPI_Comm_free(&shrunken));
  if (rank != 0) unlock_and_free(window);
}

// The lock is released if rank 0 has taken it for a victim on another node.
TEST(a_lock_of_the_dead_rank_blocks_nobody) {
  MPI_Win window = allocate_window(64);
  if (rank == victim) OK(MPI_Win_lock(MPI_LOCK_EXCLUSIVE, 0, 0, window));
  kill_victim();
  const int code = MPI_Win_lock(MPI_LOCK_EXCLUSIVE, 0, 0, window);
  if (code == MPI_SUCCESS) OK(MPI_Win_unlock(0, window));
  if (code != MPI_SUCCESS) FAILS(MPIX_ERR_PROC_FAILED, code);
  for (int attempt = 0; attempt < 3; ++attempt) {
    if (MPI_Win_lock(MPI_LOCK_SHARED, 2, 0, window) == MPI_SUCCESS) OK(MPI_Win_unlock(2, window));
  }
  FAILS(MPIX_ERR_PROC_FAILED, MPI_Win_free(&window));
}

// The victim's operands end in an inaccessible page, so on a node it dies with the target's spin lock.
TEST(a_death_inside_an_accumulate_blocks_nobody) {
  enum { count = 2048 };
  MPI_Win window = allocate_window(count * sizeof(int));
  OK(MPI_Win_lock_all(0, window));
  synchronize();
  if (rank == victim) {
    char* operands = mmap(NULL, count * sizeof(int), PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    mprotect(operands + 4096, 4096, PROT_NONE);
    signal(SIGSEGV, kill_self);
    MPI_Accumulate(operands, count, MPI_INT, victim - 1, 0, count, MPI_INT, MPI_SUM, window);
    raise(SIGKILL);
  }
  wait_for_victim();
  OK(MPI_Accumulate(data, count, MPI_INT, victim - 1, 0, count, MPI_INT, MPI_SUM, window));
  OK(MPI_Win_flush(victim - 1, window));
  MPI_Win_unlock_all(window);
  FAILS(MPIX_ERR_PROC_FAILED, MPI_Win_free(&window));
}

TEST(file_operations_fail_on_every_rank) {
  MPI_File file;
  int code = MPI_SUCCESS;
  OK(MPI_File_open(comm, "file", MPI_MODE_CREATE | MPI_MODE_RDWR, MPI_INFO_NULL, &file));
  kill_victim_soon();
  while (code == MPI_SUCCESS) code = MPI_File_write_ordered(file, data, 4, MPI_INT, MPI_STATUS_IGNORE);
  FAILS(MPIX_ERR_PROC_FAILED, code);
  FAILS(MPIX_ERR_PROC_FAILED, MPI_File_close(&file));
}

TEST(agreements_fail_on_all_ranks_or_on_none) {
  int agreement_count = 0, flag = 1;
  kill_victim_soon();
  while (MPIX_Comm_agree(comm, &flag) == MPI_SUCCESS) ++agreement_count;
  OK(MPIX_Comm_failure_ack(comm));
  flag = agreement_count;
  synchronize();
  OK(MPIX_Comm_agree(comm, &flag));
  assert_int_equal(flag, agreement_count);
}

// By now there are few enough ranks for a fence to use a counter in shared memory.
TEST(fences_fail_on_every_rank) {
  MPI_Win window = allocate_window(64);
  OK(MPI_Win_fence(0, window));
  kill_victim();
  for (int round = 0; round < 3; ++round) FAILS(MPIX_ERR_PROC_FAILED, MPI_Win_fence(0, window));
  FAILS(MPIX_ERR_PROC_FAILED, MPI_Win_free(&window));
}

// The replacement then sees one of the original ranks die.
static void join_and_lose_a_rank(MPI_Comm inter, int is_replacement) {
  MPI_Comm merged;
  OK(MPI_Intercomm_merge(inter, is_replacement, &merged));
  OK(MPI_Comm_set_errhandler(merged, MPI_ERRORS_RETURN));
  use_communicator(merged);
  victim = 1;
  kill_victim();
  FAILS(MPIX_ERR_PROC_FAILED, MPI_Barrier(comm));
}

static const char* program;

TEST(a_spawned_process_replaces_a_dead_one) {
  MPI_Comm inter;
  OK(MPI_Comm_spawn(program, MPI_ARGV_NULL, 1, MPI_INFO_NULL, 0, comm, &inter, MPI_ERRCODES_IGNORE));
  join_and_lose_a_rank(inter, 0);
}

// The job would outlive a rank that merely aborts.
static void abort_job(int signal_number) { MPI_Abort(WORLD, signal_number); }

#define KILLING_TEST(name) cmocka_unit_test_teardown(name, shrink_by_one)

int main(int argc, char** argv) {
  const struct CMUnitTest tests[] = {
      KILLING_TEST(a_collective_fails_only_once_a_rank_has_given_up),
      KILLING_TEST(a_collective_does_not_wait_for_ranks_that_lack_its_communicator),
      KILLING_TEST(a_graph_constructor_does_not_wait_for_ranks_that_have_given_up),
      KILLING_TEST(freeing_a_window_does_not_wait_for_ranks_that_shrink_first),
      KILLING_TEST(messages_fail_only_if_they_need_the_dead_rank),
      KILLING_TEST(a_wildcard_is_interrupted_until_the_failure_is_acknowledged),
      KILLING_TEST(small_collectives_fail_on_every_rank),
      KILLING_TEST(large_collectives_fail_on_every_rank),
      KILLING_TEST(constructors_of_several_steps_fail_on_every_rank),
      KILLING_TEST(both_groups_fail_to_create_an_intercommunicator),
      KILLING_TEST(a_lock_of_the_dead_rank_blocks_nobody),
      KILLING_TEST(a_death_inside_an_accumulate_blocks_nobody),
      KILLING_TEST(file_operations_fail_on_every_rank),
      KILLING_TEST(agreements_fail_on_all_ranks_or_on_none),
      KILLING_TEST(fences_fail_on_every_rank),
      KILLING_TEST(a_spawned_process_replaces_a_dead_one)};
  MPI_Comm parent;
  int failure_count = 0;
  program = argv[0];
  setenv("CMOCKA_TEST_ABORT", "1", 1);
  OK(MPI_Init(&argc, &argv));
  signal(SIGABRT, abort_job);
  OK(MPI_Comm_set_errhandler(WORLD, MPI_ERRORS_RETURN));
  OK(MPI_Comm_get_parent(&parent));
  if (parent == MPI_COMM_NULL) {
    use_communicator(WORLD);
    if (rank != 0) assert_non_null(freopen("/dev/null", "w", stdout));
    failure_count = cmocka_run_group_tests(tests, NULL, NULL);
  } else {
    join_and_lose_a_rank(parent, 1);
    shrink_by_one(NULL);
  }
  OK(MPI_Barrier(comm));
  OK(MPI_Finalize());
  return failure_count;
}
