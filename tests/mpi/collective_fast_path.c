// One collective at a time in a shared buffer, as the fast path needs. Each rank takes that path, leaves it
// after publishing, or never enters it, depending on its datatype and on when it arrives.
//
// ranks: 2 3 5 10
// with: 2 WEFT_STREAMING=always
// with: 4 WEFT_COLLECTIVE_ALGORITHM=rotate
// abis: mpich
#include <unistd.h>

#include "collective_call.h"

static MPI_Comm create_comm_with_shm_buffers(int key) {
  MPI_Comm comm;
  MPI_Request request;
  OK(MPI_Comm_split(WORLD, 0, key, &comm));
  for (int use = 0; use < 8; ++use) {
    OK(MPI_Barrier(comm));
    OK(MPI_Ibarrier(comm, &request));
    OK(MPI_Wait(&request, MPI_STATUS_IGNORE));
  }
  return comm;
}

static void run_call(const TestComm* test_comm, Kind kind, Form form, uint64_t seed) {
  Call call;
  uint64_t rank_seed = seed + (uint64_t)rank;
  if (random_below(&rank_seed, 16) == 0) usleep(50);
  OK(issue_call(&call, test_comm, kind, form, seed));
  // A persistent request has a shared buffer from its eighth start on.
  for (int repeat = 0; repeat < (form == PERSISTENT ? 12 : 1); ++repeat) {
    if (form == PERSISTENT) start_persistent_call(&call);
    OK(MPI_Wait(&call.request, MPI_STATUS_IGNORE));
    assert_result(&call);
  }
  free_call(&call);
}

// In a run with one root, data flows one way, and the writer may be many steps ahead.
TEST(runs_of_collectives_match_the_model) {
  // In pairs: the limits of the pair line, a cell, the fast path, a slot, and both sets of payload buffers.
  static const int lengths[] = {0, 1, 1, 1, 1, 2, 3, 62, 63, 2048, 2049, 4096, 4097, 45000};
  enum { small_length_count = 9, length_count = sizeof lengths / sizeof *lengths };
  uint64_t seed = (uint64_t)get_int_setting("TEST_SEED", 1);
  MPI_Comm comms[] = {create_comm_with_shm_buffers(rank), create_comm_with_shm_buffers(-rank)};
  create_types_and_operations();
  for (int run = get_int_setting("TEST_BATCHES", 1200 / ranks / ranks + 20); run > 0; --run) {
    const Kind kind = random_below(&seed, KIND_COUNT);
    const Form form = random_below(&seed, 8) == 0 ? PERSISTENT : random_below(&seed, 2);
    const bool is_long = form != PERSISTENT && random_below(&seed, 4) == 0;
    TestComm test_comm = {.comm = comms[random_below(&seed, 2)], .sizes = {ranks}};
    test_comm.has_fixed_root = random_below(&seed, 2);
    for (int remaining = is_long ? 20 : 1 + random_below(&seed, 3); remaining > 0; --remaining) {
      const bool may_be_large = random_below(&seed, is_long ? 8 : 2) == 0;
      test_comm.length =
          &lengths[random_below(&seed, may_be_large ? length_count - (ranks > 3) : small_length_count)];
      run_call(&test_comm, kind, form, random_next(&seed));
    }
  }
  free_types_and_operations();
  for (int i = 0; i < 2; ++i) OK(MPI_Comm_free(&comms[i]));
}

// Returns the error code of the blocking call, or of the nonblocking one's completion.
#define RUN_IN_FORM(is_blocking, Name, name, ...) \
  ((is_blocking) ? MPI_##Name(__VA_ARGS__)        \
                 : (OK(MPI_I##name(__VA_ARGS__, &request)), MPI_Wait(&request, MPI_STATUS_IGNORE)))

// The last rank's count is too small.
TEST(size_errors_are_reported_and_leave_the_ranks_in_step) {
  MPI_Comm comm = create_comm_with_shm_buffers(rank);
  MPI_Request request;
  const bool is_last = rank == ranks - 1;
  const int count = is_last ? 1 : 2, expected = is_last ? MPI_ERR_TRUNCATE : MPI_SUCCESS;
  if (getenv("WEFT_CHECK") != NULL) return OK(MPI_Comm_free(&comm));  // which would end the job
  for (int is_blocking = 0; is_blocking < 2; ++is_blocking) {
    int in[2 * max_ranks] = {0}, out[2 * max_ranks + 1], sum = 0;
    memset(out, -1, sizeof out);
    FAILS(expected, RUN_IN_FORM(is_blocking, Scatter, scatter, in, 2, MPI_INT, out, count, MPI_INT, 0, comm));
    assert_int_equal(out[count], -1);
    FAILS(expected,
          RUN_IN_FORM(is_blocking, Allgather, allgather, in, count, MPI_INT, out, count, MPI_INT, comm));
    FAILS(expected,
          RUN_IN_FORM(is_blocking, Alltoall, alltoall, in, count, MPI_INT, out, count, MPI_INT, comm));
    assert_int_equal(out[count * ranks], -1);
    FAILS(is_last ? MPI_ERR_TRUNCATE : MPI_ERR_COUNT,
          RUN_IN_FORM(is_blocking, Allreduce, allreduce, in, out, count, MPI_INT, MPI_SUM, comm));
    FAILS(is_last ? MPI_ERR_TRUNCATE : MPI_ERR_COUNT,
          RUN_IN_FORM(is_blocking, Reduce_scatter_block, reduce_scatter_block, in, out, count, MPI_INT,
                      MPI_SUM, comm));
    OK(RUN_IN_FORM(is_blocking, Allreduce, allreduce, &count, &sum, 1, MPI_INT, MPI_SUM, comm));
    assert_int_equal(sum, 2 * ranks - 1);
  }
  OK(MPI_Comm_free(&comm));
}

TEST(revocation_ends_a_pending_call_and_fails_those_that_would_not_wait) {
  MPI_Comm comm = create_comm_with_shm_buffers(rank);
  MPI_Request request = MPI_REQUEST_NULL;
  int value = rank, all[max_ranks];
  if (rank > 0) OK(MPI_Iallgather(&value, 1, MPI_INT, all, 1, MPI_INT, comm, &request));
  OK(MPI_Barrier(WORLD));
  if (rank == 0) OK(MPIX_Comm_revoke(comm));
  FAILS(rank > 0 ? MPIX_ERR_REVOKED : MPI_SUCCESS, MPI_Wait(&request, MPI_STATUS_IGNORE));
  for (int is_blocking = 0; is_blocking < 2; ++is_blocking)
    FAILS(MPIX_ERR_REVOKED, RUN_IN_FORM(is_blocking, Bcast, bcast, &value, 1, MPI_INT, 0, comm));
  OK(MPI_Comm_free(&comm));
}

RUN_TESTS(cmocka_unit_test(runs_of_collectives_match_the_model),
          cmocka_unit_test(size_errors_are_reported_and_leave_the_ranks_in_step),
          cmocka_unit_test(revocation_ends_a_pending_call_and_fails_those_that_would_not_wait))
