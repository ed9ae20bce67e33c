// Revocation, agreement and shrinking in a job that loses no rank, and is not fault tolerant.
//
// ranks: 1 2 7
// fabric: 3
// mixed: 5
#include <unistd.h>

#include "harness.h"

enum { large_count = 300000 };
static int data[large_count], sums[large_count];

static MPI_Comm duplicate_world(void) {
  MPI_Comm comm;
  OK(MPI_Comm_dup(WORLD, &comm));
  OK(MPI_Barrier(WORLD));  // so that no rank is still creating it when it is revoked
  return comm;
}

TEST(the_attribute_says_that_the_job_is_not_fault_tolerant) {
  int *value = NULL, is_set = 0, acked_count = -1;
  MPI_Group failed;
  OK(MPI_Comm_get_attr(WORLD, MPIX_FT, &value, &is_set));
  assert_true(is_set && *value == 0);
  OK(MPIX_Comm_get_failed(WORLD, &failed));
  assert_true(failed == MPI_GROUP_EMPTY);
  OK(MPIX_Comm_ack_failed(WORLD, 5, &acked_count));
  assert_int_equal(acked_count, 0);
  FAILS(MPI_ERR_ARG, MPIX_Comm_ack_failed(WORLD, -1, &acked_count));
}

// A call that starts an operation leaves its error to the completion.
static int start_and_wait(MPI_Request* request) {
  OK(MPI_Start(request));
  return MPI_Wait(request, MPI_STATUS_IGNORE);
}

// Rank 0 never takes part, so each of these blocks.
static int block_on_rank_0(int form, MPI_Comm comm) {
  MPI_Request request;
  MPI_Comm result;
  int code = MPI_SUCCESS;
  switch (form) {
    case 0: return MPI_Recv(data, 1, MPI_INT, 0, 0, comm, MPI_STATUS_IGNORE);
    case 1: return MPI_Recv(data, 1, MPI_INT, MPI_ANY_SOURCE, MPI_ANY_TAG, comm, MPI_STATUS_IGNORE);
    case 2: return MPI_Probe(0, 0, comm, MPI_STATUS_IGNORE);
    case 3: return MPI_Ssend(data, 1, MPI_INT, 0, 0, comm);
    case 4: return MPI_Send(data, large_count, MPI_INT, 0, 0, comm);
    case 5: return MPI_Barrier(comm);
    case 6: return MPI_Allreduce(data, sums, large_count, MPI_INT, MPI_SUM, comm);
    case 7: return MPI_Comm_split(comm, 0, 0, &result);
    case 8: OK(MPI_Ibarrier(comm, &request)); return MPI_Wait(&request, MPI_STATUS_IGNORE);
    default:
      OK(MPI_Recv_init(data, 1, MPI_INT, 0, 0, comm, &request));
      FAILS(MPIX_ERR_REVOKED, start_and_wait(&request));
      code = start_and_wait(&request);
      OK(MPI_Request_free(&request));
      return code;
  }
}

// In the second half, the communicator has a shared buffer for its collectives.
TEST(revocation_ends_blocked_calls_and_fails_later_ones) {
  for (int round = 0; round < 20; ++round) {
    MPI_Comm comm = duplicate_world();
    int is_revoked = 1;
    for (int i = 0; round >= 10 && i < 10; ++i) OK(MPI_Barrier(comm));
    OK(MPIX_Comm_is_revoked(comm, &is_revoked));
    assert_false(is_revoked);
    OK(MPI_Barrier(WORLD));
    if (rank == 0) {
      usleep(3000);
      OK(MPIX_Comm_revoke(comm));
    } else {
      FAILS(MPIX_ERR_REVOKED, block_on_rank_0(round % 10, comm));
    }
    while (!is_revoked) OK(MPIX_Comm_is_revoked(comm, &is_revoked));
    FAILS(MPIX_ERR_REVOKED, MPI_Send(data, 1, MPI_INT, rank, 0, comm));
    FAILS(MPIX_ERR_REVOKED, MPI_Bcast(data, 1, MPI_INT, 0, comm));
    MPI_Request request;
    OK(MPI_Isend(data, 1, MPI_INT, 0, 0, comm, &request));
    FAILS(MPIX_ERR_REVOKED, MPI_Wait(&request, MPI_STATUS_IGNORE));
    FAILS(MPIX_ERR_REVOKED, MPI_Send(data, 1, MPI_INT, MPI_PROC_NULL, 0, comm));
    OK(MPI_Barrier(WORLD));
    OK(MPI_Comm_free(&comm));
  }
}

// With 7 ranks, 0 and 3 are the only ones that still have the communicator.
TEST(revocation_passes_the_ranks_that_have_freed_the_communicator) {
  MPI_Comm comm = duplicate_world();
  if (rank != 0 && rank != ranks / 2) OK(MPI_Comm_free(&comm));
  OK(MPI_Barrier(WORLD));
  if (rank == 0) OK(MPIX_Comm_revoke(comm));
  if (rank == ranks / 2) FAILS(MPIX_ERR_REVOKED, block_on_rank_0(0, comm));
  if (comm != MPI_COMM_NULL) OK(MPI_Comm_free(&comm));
}

TEST(revocation_may_overtake_the_creation_of_a_communicator) {
  for (int round = 0; round < 50; ++round) {
    MPI_Comm comm;
    OK(round % 2 == 0 ? MPI_Comm_dup(WORLD, &comm) : MPI_Comm_split(WORLD, 0, rank, &comm));
    if (rank == 0) OK(MPIX_Comm_revoke(comm));
    FAILS(MPIX_ERR_REVOKED, block_on_rank_0(0, comm));
    OK(MPI_Comm_free(&comm));
  }
}

TEST(agreements_overlap_and_work_on_a_revoked_communicator) {
  enum { agreement_count = 5 };
  MPI_Comm comm = duplicate_world(), shrunken[2];
  MPI_Request requests[agreement_count + 1];
  int flags[agreement_count], comparison = 0;
  if (rank == ranks - 1) OK(MPIX_Comm_revoke(comm));
  for (int i = 0; i < agreement_count; ++i) {
    flags[i] = ~(1 << (rank + i));
    OK(MPIX_Comm_iagree(comm, &flags[i], &requests[i]));
  }
  OK(MPIX_Comm_ishrink(comm, &shrunken[0], &requests[agreement_count]));
  OK(MPIX_Comm_shrink(comm, &shrunken[1]));
  OK(MPI_Waitall(agreement_count + 1, requests, MPI_STATUSES_IGNORE));
  for (int i = 0; i < agreement_count; ++i) assert_int_equal(flags[i], ~(((1 << ranks) - 1) << i));
  for (int i = 0; i < 2; ++i) {
    OK(MPI_Comm_compare(shrunken[i], WORLD, &comparison));
    assert_int_equal(comparison, MPI_CONGRUENT);
    OK(MPI_Barrier(shrunken[i]));
    OK(MPI_Comm_free(&shrunken[i]));
  }
  OK(MPI_Comm_free(&comm));
}

TEST(an_intercommunicator_agrees_on_the_remote_flags) {
  MPI_Comm half, inter, shrunken;
  int flag = ~(1 << rank), expected = -1, remote_rank = -1;
  if (ranks == 1) return;
  OK(MPI_Comm_split(WORLD, rank % 2, rank, &half));
  OK(MPI_Intercomm_create(half, 0, WORLD, 1 - rank % 2, 0, &inter));
  OK(MPI_Barrier(WORLD));
  if (rank == 1) OK(MPIX_Comm_revoke(inter));
  FAILS(MPIX_ERR_REVOKED, MPI_Allreduce(&rank, &remote_rank, 1, MPI_INT, MPI_MIN, inter));
  OK(MPIX_Comm_agree(inter, &flag));
  for (int other = 1 - rank % 2; other < ranks; other += 2) expected &= ~(1 << other);
  assert_int_equal(flag, expected);
  OK(MPIX_Comm_shrink(inter, &shrunken));
  OK(MPI_Allreduce(&rank, &remote_rank, 1, MPI_INT, MPI_MIN, shrunken));
  assert_int_equal(remote_rank, 1 - rank % 2);
  OK(MPI_Comm_free(&shrunken));
  OK(MPI_Comm_free(&inter));
  OK(MPI_Comm_free(&half));
}

// Other ranks are often still in the last collective of the creation when it is revoked.
TEST(a_window_is_created_on_all_ranks_if_on_any) {
  for (int round = 0; round < 2 * ranks; ++round) {
    MPI_Comm comm = duplicate_world();
    MPI_Win window;
    int* memory = NULL;
    OK(MPI_Win_allocate(sizeof(int), sizeof(int), MPI_INFO_NULL, comm, &memory, &window));
    OK(MPIX_Comm_revoke(comm));
    OK(MPI_Win_fence(0, window));
    OK(MPI_Put(&round, 1, MPI_INT, (rank + 1) % ranks, 0, 1, MPI_INT, window));
    OK(MPI_Win_fence(0, window));
    assert_int_equal(*memory, round);
    OK(MPI_Win_free(&window));
    OK(MPI_Comm_free(&comm));
  }
}

// This is the last test, since no barrier can follow it.
TEST(a_job_finalizes_with_a_revoked_world) {
  int flag = 1;
  OK(MPIX_Comm_agree(WORLD, &flag));
  OK(MPIX_Comm_revoke(WORLD));
}

RUN_TESTS(cmocka_unit_test(the_attribute_says_that_the_job_is_not_fault_tolerant),
          cmocka_unit_test(revocation_ends_blocked_calls_and_fails_later_ones),
          cmocka_unit_test(revocation_passes_the_ranks_that_have_freed_the_communicator),
          cmocka_unit_test(revocation_may_overtake_the_creation_of_a_communicator),
          cmocka_unit_test(agreements_overlap_and_work_on_a_revoked_communicator),
          cmocka_unit_test(an_intercommunicator_agrees_on_the_remote_flags),
          cmocka_unit_test(a_window_is_created_on_all_ranks_if_on_any),
          cmocka_unit_test(a_job_finalizes_with_a_revoked_world))
