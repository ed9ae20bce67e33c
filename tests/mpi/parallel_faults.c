// Revocation, agreement and the death of a rank, in threads that have a progress context each.
//
// options: --with-ft ulfm
// ranks: 3
// with: 3 WEFT_PROGRESS_CONTEXTS=5
// with: 5 WEFT_PROGRESS_CONTEXTS=3 WEFT_IMITATE_NODES=2
// abis: mpich
#include <signal.h>

#include "workers.h"

// Returns the class of the first error.
static int communicate(MPI_Comm comm, int round_count) {
  int code = MPI_SUCCESS, data[2][300] = {{0}};
  for (int round = 0; round < round_count && code == MPI_SUCCESS; ++round) {
    code = round % 2 == 0 ? MPI_Allreduce(data[0], data[1], 300, MPI_INT, MPI_SUM, comm)
                          : MPI_Sendrecv(data[0], 300, MPI_INT, (rank + 1) % ranks, 0, data[1], 300, MPI_INT,
                                         (rank + ranks - 1) % ranks, 0, comm, MPI_STATUS_IGNORE);
  }
  OK(MPI_Error_class(code, &code));
  return code;
}

static void check_agreement(MPI_Comm comm) {
  int flag = ~(1 << rank);
  MPI_Request request;
  OK(MPIX_Comm_iagree(comm, &flag, &request));
  OK(MPI_Wait(&request, MPI_STATUS_IGNORE));
  assert_int_equal(flag, ~((1 << ranks) - 1));
}

static void* revoke_and_agree(void* argument) {
  const Worker* worker = argument;
  for (int round = 0; round < 6; ++round) {
    MPI_Comm comm;
    OK(MPI_Comm_dup(worker->comm, &comm));
    OK(communicate(comm, 10));
    check_agreement(comm);
    if (rank == (round + worker->index) % ranks) OK(MPIX_Comm_revoke(comm));
    FAILS(MPIX_ERR_REVOKED, MPI_Recv(NULL, 0, MPI_INT, MPI_ANY_SOURCE, 1, comm, MPI_STATUS_IGNORE));
    check_agreement(comm);
    OK(MPI_Comm_free(&comm));
    OK(communicate(worker->comm, 10));
  }
  return NULL;
}

TEST(a_revocation_affects_only_its_communicator) {
  create_workers();
  run_workers(revoke_and_agree, thread_count);
  free_workers();
}

static void* communicate_until_failure(void* argument) {
  static atomic_int started_count;
  const Worker* worker = argument;
  const int victim = ranks - 1;
  int error_class = communicate(worker->comm, 20), survivor_count = 1;
  if (++started_count == thread_count && rank == victim) raise(SIGKILL);
  while (error_class == MPI_SUCCESS) error_class = communicate(worker->comm, 20);
  assert_true(error_class == MPIX_ERR_PROC_FAILED || error_class == MPIX_ERR_REVOKED);
  OK(MPIX_Comm_revoke(worker->comm));
  MPI_Comm shrunken;
  OK(MPIX_Comm_shrink(worker->comm, &shrunken));
  OK(MPI_Allreduce(MPI_IN_PLACE, &survivor_count, 1, MPI_INT, MPI_SUM, shrunken));
  assert_int_equal(survivor_count, ranks - 1);
  OK(MPI_Comm_free(&shrunken));
  return NULL;
}

TEST(each_thread_recovers_from_the_death_of_a_rank) {
  create_workers();
  OK(MPIX_Comm_agree(WORLD, &(int){1}));
  run_workers(communicate_until_failure, thread_count);
  free_workers();
}

RUN_TESTS(cmocka_unit_test(a_revocation_affects_only_its_communicator),
          cmocka_unit_test(each_thread_recovers_from_the_death_of_a_rank))
