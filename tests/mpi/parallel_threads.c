// Threads that use different communicators, each in its own progress context.
//
// ranks: 1
// with: 1 WEFT_PROGRESS_CONTEXTS=5
// with: 3 WEFT_PROGRESS_CONTEXTS=5
// with: 2 WEFT_PROGRESS_CONTEXTS=3
// with: 2 WEFT_PROGRESS_CONTEXTS=3 WEFT_TRANSPORT=fabric
// abis: mpich openmpi
#include <sched.h>
#include <signal.h>
#include <stdatomic.h>
#include <sys/mman.h>
#include <unistd.h>

#include "workers.h"

// A thread that faults on this page stays in the handler, and so keeps its lock, until it is released.
static void* guarded_page;
static atomic_int is_suspended, is_released;

static void suspend_until_released(int signal_number __attribute__((unused))) {
  is_suspended = 1;
  while (!is_released) sched_yield();
  mprotect(guarded_page, 1, PROT_READ);
}

static void* suspend_or_communicate(void* argument) {
  const Worker* worker = argument;
  int values[4] = {1, 2, 3, 4}, packed[2] = {0, 0}, position = 0, size = 0;
  if (worker->index == 0) {
    OK(MPI_Sendrecv(guarded_page, 1, MPI_INT, rank, 0, values, 1, MPI_INT, rank, 0, worker->comm,
                    MPI_STATUS_IGNORE));
    return NULL;
  }
  while (!is_suspended) sched_yield();
  MPI_Request request;
  OK(MPI_Irecv(packed, 1, MPI_INT, rank, 0, worker->comm, &request));
  OK(MPI_Send(&values[3], 1, MPI_INT, rank, 0, worker->comm));
  OK(MPI_Wait(&request, MPI_STATUS_IGNORE));
  OK(MPI_Allreduce(MPI_IN_PLACE, packed, 1, MPI_INT, MPI_SUM, worker->comm));
  assert_int_equal(packed[0], 4);
  OK(MPI_Pack(values, 2, every_other, packed, sizeof packed, &position, workers[0].comm));
  OK(MPI_Reduce_local(values, packed, 2, MPI_INT, MPI_SUM));
  OK(MPI_Type_size(every_other, &size));
  assert_int_equal(packed[1], 3 + 2);
  is_released = 1;
  return NULL;
}

TEST(a_thread_runs_while_another_is_suspended_in_a_call) {
  if (ranks > 1 || getenv("WEFT_PROGRESS_CONTEXTS") == NULL || getenv("WEFT_CHECK") != NULL) skip();
  create_workers();
  guarded_page = mmap(NULL, 1, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  struct sigaction previous;
  sigaction(SIGSEGV, &(struct sigaction){.sa_handler = suspend_until_released}, &previous);
  run_workers(suspend_or_communicate, 2);
  sigaction(SIGSEGV, &previous, NULL);
  munmap(guarded_page, 1);
  free_workers();
}

// Each step moves `out` to the next rank or sums it. Some steps need the primary context, or two contexts.
static void run_step(const Worker* worker, int kind, int step, int length, const int* out, int* in) {
  const int next = (rank + 1) % ranks, previous = (rank + ranks - 1) % ranks;
  MPI_Comm comm = worker->comm;
  MPI_Request requests[2];
  MPI_Datatype type = every_other;
  MPI_Message message;
  MPI_Win window;
  int index = 0;
  switch (kind) {
    case 0:  // the request has the last reference to the type
      OK(MPI_Type_vector(length, 1, 2, MPI_INT, &type));
      OK(MPI_Type_commit(&type));
      OK(MPI_Irecv(in, 1, type, MPI_ANY_SOURCE, step, comm, &requests[0]));
      OK(MPI_Type_free(&type));
      OK(MPI_Send(out, length, MPI_INT, next, step, comm));
      OK(MPI_Wait(&requests[0], MPI_STATUS_IGNORE));
      return check_from_previous(in, 2, length, step);
    case 1:  // the requests have the last references to the communicator
      OK(MPI_Comm_split(comm, 0, rank, &comm));
      OK(MPI_Irecv(in, length, MPI_INT, previous, step, comm, &requests[0]));
      OK(MPI_Issend(out, length, MPI_INT, next, step, comm, &requests[1]));
      OK(MPI_Comm_free(&comm));
      OK(MPI_Waitall(2, requests, MPI_STATUSES_IGNORE));
      return check_from_previous(in, 1, length, step);
    case 2:
      OK(MPI_Irecv(in, length, MPI_INT, previous, step, comm, &requests[0]));
      OK(MPI_Ibarrier(worker->second_comm, &requests[1]));
      OK(MPI_Send(out, length, MPI_INT, next, step, comm));
      for (int i = 0; i < 2; ++i) OK(MPI_Waitany(2, requests, &index, MPI_STATUS_IGNORE));
      return check_from_previous(in, 1, length, step);
    case 3:
      OK(MPI_Iallreduce(out, in, length, MPI_INT, user_sum, comm, &requests[0]));
      while (!index) OK(MPI_Test(&requests[0], &index, MPI_STATUS_IGNORE));
      return check_sums(in, length, step);
    case 4:
      OK(MPI_Isend(out, length, MPI_INT, next, step, comm, &requests[0]));
      OK(MPI_Mprobe(previous, step, comm, &message, MPI_STATUS_IGNORE));
      FAILS(MPI_ERR_TRUNCATE, MPI_Mrecv(in, length - 1, MPI_INT, &message, MPI_STATUS_IGNORE));
      OK(MPI_Wait(&requests[0], MPI_STATUS_IGNORE));
      FAILS(MPI_ERR_RANK, MPI_Send(out, 1, MPI_INT, ranks, 0, comm));
      return check_from_previous(in, 1, length - 1, step);
    case 5:
      OK(MPI_Win_create(in, (MPI_Aint)sizeof(int) * length, sizeof(int), MPI_INFO_NULL, comm, &window));
      OK(MPI_Win_fence(0, window));
      OK(MPI_Put(out, length, MPI_INT, next, 0, length, MPI_INT, window));
      OK(MPI_Win_fence(0, window));
      OK(MPI_Win_free(&window));
      return check_from_previous(in, 1, length, step);
    default:
      if (kind % 2 == 0) {
        OK(MPI_Allreduce(out, in, length, MPI_INT, MPI_SUM, comm));
        return check_sums(in, length, step);
      }
      OK(MPI_Sendrecv(out, length, MPI_INT, next, step, in, length, type, previous, step, comm,
                      MPI_STATUS_IGNORE));
      return check_from_previous(in, 2, length, step);
  }
}

TEST(concurrent_calls_of_every_kind_deliver_their_data) {
  create_workers();
  run_random_steps(run_step, 24, 400);
  free_workers();
}

// More than an inbox, a ring and the sender's buffer hold, so the receiver must poll that context.
static void receive_flood(MPI_Comm flooded_comm, int should_test) {
  enum { message_count = 200, size = 100 << 10 };
  static char data[size];
  for (int i = 0; i < message_count && rank == 0; ++i) OK(MPI_Send(data, size, MPI_CHAR, 1, i, flooded_comm));
  if (rank == 0) OK(MPI_Send(NULL, 0, MPI_INT, 1, 0, workers[1].comm));
  if (rank != 1) return;
  for (int has_arrived = 0; should_test && !has_arrived;)
    OK(MPI_Iprobe(0, 0, workers[1].comm, &has_arrived, MPI_STATUS_IGNORE));
  OK(MPI_Recv(NULL, 0, MPI_INT, 0, 0, workers[1].comm, MPI_STATUS_IGNORE));
  for (int i = 0; i < message_count; ++i)
    OK(MPI_Recv(data, size, MPI_CHAR, 0, i, flooded_comm, MPI_STATUS_IGNORE));
}

TEST(a_wait_or_test_in_one_context_receives_a_flood_in_another) {
  if (ranks < 2) skip();
  for (int should_test = 0; should_test < 2; ++should_test) {
    create_workers();
    receive_flood(workers[0].comm, should_test);
    free_workers();
  }
}

TEST(a_freed_request_of_a_secondary_context_is_detected) {
  create_workers();
  MPI_Request request, copy;
  OK(MPI_Recv_init(NULL, 0, MPI_INT, rank, 0, workers[0].comm, &request));
  copy = request;
  assert_true(MPI_Request_f2c(MPI_Request_c2f(request)) == request);
  OK(MPI_Request_free(&request));
  assert_message(MPI_Start(&copy), "has been freed");
  free_workers();
}

RUN_TESTS(cmocka_unit_test(a_thread_runs_while_another_is_suspended_in_a_call),
          cmocka_unit_test(concurrent_calls_of_every_kind_deliver_their_data),
          cmocka_unit_test(a_wait_or_test_in_one_context_receives_a_flood_in_another),
          cmocka_unit_test(a_freed_request_of_a_secondary_context_is_detected))
