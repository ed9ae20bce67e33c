// Random collectives against a plain model, many at a time, on communicators of every size up to the job's.
// ranks: 2 17
// with: 2 WEFT_STREAMING=always
// mixed: 7
// with: 6 WEFT_COLLECTIVE_ALGORITHM=small WEFT_COLLECTIVE_NODES=shared
// with: 6 WEFT_COLLECTIVE_ALGORITHM=large WEFT_COLLECTIVE_NODES=shared
// with: 17 WEFT_COLLECTIVE_ALGORITHM=rotate WEFT_COLLECTIVE_NODES=flat
// with: 9 WEFT_COLLECTIVE_ALGORITHM=rotate WEFT_IMITATE_NODES=3
// with: 6 WEFT_COLLECTIVE_ALGORITHM=medium WEFT_COLLECTIVE_NODES=shared WEFT_IMITATE_NODES=2 TEST_BATCHES=60
// with: 11 WEFT_IMITATE_NODES=6 TEST_BATCHES=60
// with: 5 WEFT_COLLECTIVE_ALGORITHM=rotate WEFT_TRANSPORT=fabric
// abis: mpich
#include "collective_call.h"

enum { max_in_flight = 10, max_communicators = 2 * max_ranks };

static TestComm test_comms[max_communicators];
static int test_comm_count;
static int get_first_rank_of_node(void) {
  MPI_Comm node;
  int first = rank;
  OK(MPI_Comm_split_type(WORLD, MPI_COMM_TYPE_SHARED, 0, MPI_INFO_NULL, &node));
  OK(MPI_Bcast(&first, 1, MPI_INT, 0, node));
  OK(MPI_Comm_free(&node));
  return first;
}

// Every size has a communicator: shuffled, node after node, or in order. Some have an intercommunicator too.
static void create_test_comms(uint64_t* seed) {
  const int node = get_first_rank_of_node();
  for (int size = 1; size <= ranks; ++size) {
    const int index = (rank + random_below(seed, ranks)) % ranks, first_size = 1 + random_below(seed, size);
    uint64_t rank_seed = random_next(seed) + (uint64_t)rank;
    TestComm* test_comm = &test_comms[test_comm_count++];
    *test_comm = (TestComm){.sizes = {size}};
    const int key = size % 2 ? random_below(&rank_seed, 99) : size % 4 ? node : rank;
    OK(MPI_Comm_split(WORLD, index < size ? 0 : MPI_UNDEFINED, key, &test_comm->comm));
    if (first_size == size || size % 3 != 2) continue;
    TestComm* inter = &test_comms[test_comm_count++];
    *inter = (TestComm){.comm = MPI_COMM_NULL, .sizes = {first_size, size - first_size}};
    if (test_comm->comm == MPI_COMM_NULL) continue;
    int inner_rank = 0;
    MPI_Comm half;
    OK(MPI_Comm_rank(test_comm->comm, &inner_rank));
    inter->group = inner_rank >= first_size;
    OK(MPI_Comm_split(test_comm->comm, inter->group, 0, &half));
    OK(MPI_Intercomm_create(half, 0, test_comm->comm, inter->group ? 0 : first_size, 0, &inter->comm));
    OK(MPI_Comm_free(&half));
  }
}

// Returns false if the drawn communicator does not include this rank.
static bool issue_random_call(Call* call, uint64_t seed) {
  const TestComm* test_comm = &test_comms[random_below(&seed, test_comm_count)];
  if (test_comm->comm == MPI_COMM_NULL) return false;
  const Kind kind = random_below(&seed, get_kind_count(test_comm));
  const Form form = random_below(&seed, 3);
  OK(issue_call(call, test_comm, kind, form, seed));
  return true;
}

static void run_batch(uint64_t* seed) {
  Call calls[max_in_flight];
  int count = 0;
  for (int remaining = 1 + random_below(seed, max_in_flight); remaining > 0; --remaining)
    count += issue_random_call(&calls[count], random_next(seed));
  // In some batches, the persistent calls are repeated until they have shared buffers of their own.
  for (int repeats = random_below(seed, 16) == 0 ? 10 : 2; repeats > 0; --repeats) {
    for (int i = 0; i < count; ++i) {
      Call* call = &calls[rank % 2 ? count - 1 - i : i];  // odd ranks start them in reverse order
      if (call->form == PERSISTENT) start_persistent_call(call);
    }
    for (int i = count - 1; i >= 0; --i) {
      OK(MPI_Wait(&calls[i].request, MPI_STATUS_IGNORE));
      assert_result(&calls[i]);
    }
  }
  for (int i = 0; i < count; ++i) free_call(&calls[i]);
}

TEST(random_collectives_match_the_model) {
  uint64_t seed = (uint64_t)get_int_setting("TEST_SEED", 1);
  create_types_and_operations();
  create_test_comms(&seed);
  for (int batches = get_int_setting("TEST_BATCHES", 120); batches > 0; --batches) run_batch(&seed);
  for (int i = 0; i < test_comm_count; ++i) {
    if (test_comms[i].comm != MPI_COMM_NULL) OK(MPI_Comm_free(&test_comms[i].comm));
  }
  free_types_and_operations();
}

RUN_TESTS(cmocka_unit_test(random_collectives_match_the_model))
