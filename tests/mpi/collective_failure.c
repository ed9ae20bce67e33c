// Collectives on communicators with a killed process of another job. Each call returns, either with
// MPI_ERR_PROC_ABORTED through the error handler or with the right data.
//
// ranks: 5
// with: 5 WEFT_COLLECTIVE_NODES=shared WEFT_COLLECTIVE_ALGORITHM=rotate
// with: 6 WEFT_COLLECTIVE_NODES=shared WEFT_IMITATE_NODES=2 WEFT_PEER_TIMEOUT=5
// with: 6 WEFT_COLLECTIVE_ALGORITHM=medium WEFT_IMITATE_NODES=2 WEFT_PEER_TIMEOUT=5
// with: 4 WEFT_TRANSPORT=fabric WEFT_COLLECTIVE_ALGORITHM=rotate WEFT_PEER_TIMEOUT=5
// abis: mpich
#include <signal.h>

#include "collective_call.h"
#include "other_jobs.h"

// In `merged` the victim is the last rank, and in `reordered` rank 0. In the intercommunicators, it shares a
// group with this job's last rank. The other group is of one job, so it runs the algorithms within and across
// nodes. There is one for each kind, since a failure revokes their shared buffers.
static TestComm merged, reordered, intercomms[SCAN];
static MPI_Comm connection, ring;
static int handler_call_count;

static void count_error(MPI_Comm* comm __attribute__((unused)), int* code __attribute__((unused)), ...) {
  ++handler_call_count;
}

// Collective over both jobs.
static void create_communicators(bool is_victim) {
  MPI_Errhandler handler;
  MPI_Comm half, inter;
  int size = 0, merged_rank = 0;
  OK(MPI_Intercomm_merge(connection, is_victim, &merged.comm));
  OK(MPI_Comm_create_errhandler(count_error, &handler));
  OK(MPI_Comm_set_errhandler(merged.comm, handler));
  OK(MPI_Errhandler_free(&handler));
  OK(MPI_Comm_size(merged.comm, &size));
  OK(MPI_Comm_rank(merged.comm, &merged_rank));
  merged.sizes[0] = reordered.sizes[0] = size;
  OK(MPI_Comm_split(merged.comm, 0, -merged_rank, &reordered.comm));
  OK(MPI_Cart_create(merged.comm, 1, &size, (int[]){1}, 0, &ring));
  const int group = merged_rank >= size - 2;
  OK(MPI_Comm_split(merged.comm, group, 0, &half));
  OK(MPI_Intercomm_create(half, 0, merged.comm, group ? 0 : size - 2, 0, &inter));
  for (int kind = 0; kind < SCAN; ++kind) {
    intercomms[kind] = (TestComm){.sizes = {size - 2, 2}, .group = group};
    OK(MPI_Comm_dup(inter, &intercomms[kind].comm));
  }
  OK(MPI_Comm_free(&half));
  OK(MPI_Comm_free(&inter));
}

static int run_victim(const char* port_name) {
  OK(MPI_Init(NULL, NULL));
  OK(MPI_Comm_connect(port_name, MPI_INFO_NULL, 0, WORLD, &connection));
  create_communicators(true);
  OK(MPI_Recv(NULL, 0, MPI_INT, 0, 0, connection, MPI_STATUS_IGNORE));
  return raise(SIGKILL);
}

static void check_outcome(const Call* call, int code) {
  assert_int_equal(handler_call_count, code != MPI_SUCCESS);
  handler_call_count = 0;
  if (code == MPI_SUCCESS && call->test_case.kind != BARRIER) {
    assert_result(call);
  } else {
    FAILS(MPI_ERR_PROC_ABORTED, code);
  }
}

static void run_call(const TestComm* test_comm, Kind kind, Form form, uint64_t seed) {
  Call call;
  const int code = issue_call(&call, test_comm, kind, form, seed);
  if (form != BLOCKING) OK(code);
  for (int repeat = 0; repeat < (form == PERSISTENT ? 2 : 1); ++repeat) {
    if (form == PERSISTENT) start_persistent_call(&call);
    check_outcome(&call, form == BLOCKING ? code : MPI_Wait(&call.request, MPI_STATUS_IGNORE));
  }
  free_call(&call);
}

TEST(a_pending_collective_fails_when_a_member_is_killed) {
  char port_name[MPI_MAX_PORT_NAME] = "";
  pid_t victim = 0;
  MPI_Request request;
  int sum = 0;
  if (rank == 0) {
    OK(MPI_Open_port(MPI_INFO_NULL, port_name));
    victim = start_job(0, "victim", port_name, 0);
  }
  OK(MPI_Comm_accept(port_name, MPI_INFO_NULL, 0, WORLD, &connection));
  create_communicators(false);
  OK(MPI_Iallreduce(&rank, &sum, 1, MPI_INT, MPI_SUM, merged.comm, &request));
  OK(MPI_Barrier(WORLD));
  if (rank == 0) OK(MPI_Send(NULL, 0, MPI_INT, 0, 0, connection));
  FAILS(MPI_ERR_PROC_ABORTED, MPI_Wait(&request, MPI_STATUS_IGNORE));
  assert_int_equal(handler_call_count, 1);
  handler_call_count = 0;
  if (rank != 0) return;
  assert_int_equal(waitpid(victim, NULL, 0), victim);
  OK(MPI_Close_port(port_name));
}

TEST(every_collective_fails_or_gives_the_right_data) {
  uint64_t seed = 1;
  create_types_and_operations();
  for (int iteration = 0; iteration < 12; ++iteration) {
    for (Kind kind = 0; kind < KIND_COUNT; ++kind) {
      run_call(&merged, kind, iteration % 3, random_next(&seed));
      run_call(&reordered, kind, iteration % 3, random_next(&seed));
      if (kind < SCAN) run_call(&intercomms[kind], kind, iteration % 3, random_next(&seed));
    }
  }
  free_types_and_operations();
}

TEST(a_neighbor_collective_fails_only_on_the_neighbors) {
  int received[2] = {-1, -1};
  const bool is_neighbor = rank == 0 || rank == ranks - 1;
  FAILS(is_neighbor ? MPI_ERR_PROC_ABORTED : MPI_SUCCESS,
        MPI_Neighbor_allgather(&rank, 1, MPI_INT, received, 1, MPI_INT, ring));
  if (!is_neighbor) assert_memory_equal(received, ((int[]){rank - 1, rank + 1}), sizeof received);
}

TEST(constructors_fail_and_other_communicators_still_work) {
  MPI_Comm comm;
  int sum = 0;
  FAILS(MPI_ERR_PROC_ABORTED, MPI_Comm_dup(merged.comm, &comm));
  FAILS(MPI_ERR_PROC_ABORTED, MPI_Comm_split(merged.comm, 0, 0, &comm));
  OK(MPI_Allreduce((int[]){1}, &sum, 1, MPI_INT, MPI_SUM, WORLD));
  assert_int_equal(sum, ranks);
  for (int kind = 0; kind < SCAN; ++kind) OK(MPI_Comm_free(&intercomms[kind].comm));
  OK(MPI_Comm_free(&merged.comm));
  OK(MPI_Comm_free(&reordered.comm));
  OK(MPI_Comm_free(&ring));
  OK(MPI_Comm_free(&connection));
}

int main(int argc, char** argv) {
  if (argc > 1) return run_victim(argv[2]);
  const struct CMUnitTest tests[] = {
      cmocka_unit_test(a_pending_collective_fails_when_a_member_is_killed),
      cmocka_unit_test(every_collective_fails_or_gives_the_right_data),
      cmocka_unit_test(a_neighbor_collective_fails_only_on_the_neighbors),
      cmocka_unit_test(constructors_fail_and_other_communicators_still_work),
  };
  return run_on_all_ranks(tests, sizeof tests / sizeof *tests);
}
