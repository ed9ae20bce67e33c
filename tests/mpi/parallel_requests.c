// Each kind of request, and the calls that take no lock, in threads that have a progress context each.
//
// ranks: 1
// with: 1 WEFT_PROGRESS_CONTEXTS=5
// with: 2 WEFT_PROGRESS_CONTEXTS=3
// with: 3 WEFT_PROGRESS_CONTEXTS=5 WEFT_IMITATE_NODES=2
// abis: mpich
#include "workers.h"

static void start_and_wait(int count, MPI_Request* requests) {
  OK(MPI_Startall(count, requests));
  OK(MPI_Waitall(count, requests, MPI_STATUSES_IGNORE));
}

static void free_requests(int count, MPI_Request* requests) {
  for (int i = 0; i < count; ++i) OK(MPI_Request_free(&requests[i]));
}

// The requests begin while a request with a user's operation keeps the context coupled, and end after that.
static void outlive_coupling(MPI_Comm comm, int step, int length, const int* out, int* in) {
  const int next = (rank + 1) % ranks, previous = (rank + ranks - 1) % ranks;
  MPI_Request pin, requests[5];
  OK(MPI_Allreduce_init(out, in, 1, MPI_INT, user_sum, comm, MPI_INFO_NULL, &pin));
  OK(MPI_Isendrecv(out, length, MPI_INT, next, step, in, length, MPI_INT, previous, step, comm,
                   &requests[0]));
  OK(MPI_Irecv(in + length, length, MPI_INT, previous, step, comm, &requests[1]));
  OK(MPI_Isend(out, length, MPI_INT, next, step, comm, &requests[2]));
  OK(MPI_Isend(out, length, MPI_INT, MPI_PROC_NULL, step, comm, &requests[3]));
  OK(MPI_Irecv(NULL, 0, MPI_INT, MPI_PROC_NULL, step, comm, &requests[4]));
  OK(MPI_Request_free(&pin));
  for (int i = 4; i >= 0; --i) OK(MPI_Wait(&requests[i], MPI_STATUS_IGNORE));
  check_from_previous(in + length, 1, length, step);
}

static void run_request_step(const Worker* worker, int kind, int step, int length, const int* out, int* in) {
  const int next = (rank + 1) % ranks, previous = (rank + ranks - 1) % ranks;
  MPI_Comm comm = worker->comm;
  MPI_Request requests[2];
  MPI_Status status;
  int flag = 0;
  switch (kind) {
    case 0:
      OK(MPI_Recv_init(in, length, MPI_INT, previous, step, comm, &requests[0]));
      OK(MPI_Send_init(out, length, MPI_INT, next, step, comm, &requests[1]));
      for (int round = 0; round < 3; ++round) start_and_wait(2, requests);
      free_requests(2, requests);
      break;
    case 1:
      OK(MPI_Allreduce_init(out, in, length, MPI_INT, MPI_SUM, comm, MPI_INFO_ENV, &requests[0]));
      for (int round = 0; round < 3; ++round) start_and_wait(1, requests);
      free_requests(1, requests);
      return check_sums(in, length, step);
    case 2:
      OK(MPI_Precv_init(in, 1, length, MPI_INT, previous, step, comm, MPI_INFO_NULL, &requests[0]));
      OK(MPI_Psend_init(out, length, 1, MPI_INT, next, step, comm, MPI_INFO_NULL, &requests[1]));
      OK(MPI_Startall(2, requests));
      OK(MPI_Pready(length - 1, requests[1]));
      if (length > 1) OK(MPI_Pready_range(0, length - 2, requests[1]));
      while (!flag) OK(MPI_Parrived(requests[0], 0, &flag));
      OK(MPI_Waitall(2, requests, MPI_STATUSES_IGNORE));
      free_requests(2, requests);
      break;
    case 3:
      OK(MPI_Irecv(in, 1, every_other, previous, step, worker->second_comm, &requests[0]));
      OK(MPI_Cancel(&requests[0]));
      OK(MPI_Wait(&requests[0], &status));
      OK(MPI_Test_cancelled(&status, &flag));
      assert_true(flag);
      return;
    case 4:
      OK(MPI_Comm_idup(comm, &comm, &requests[0]));
      OK(MPI_Wait(&requests[0], MPI_STATUS_IGNORE));
      OK(MPI_Allreduce(out, in, length, MPI_INT, MPI_SUM, comm));
      OK(MPI_Comm_free(&comm));
      return check_sums(in, length, step);
    default: outlive_coupling(comm, step, length, out, in);
  }
  check_from_previous(in, 1, length, step);
}

TEST(requests_of_each_kind_complete_concurrently) {
  create_workers();
  run_random_steps(run_request_step, 7, 100);
  free_workers();
}

// Pins the contexts for good, and so is the last test. The others keep contending for the primary lock.
static void run_buffered_step(const Worker* worker, int kind, int step, int length, const int* out, int* in) {
  const int next = (rank + 1) % ranks, previous = (rank + ranks - 1) % ranks;
  MPI_Request request = MPI_REQUEST_NULL;
  if (worker->index % 2 == 1) return run_request_step(worker, kind, step, length, out, in);
  if (kind == 0) OK(MPI_Bsend(out, length, MPI_INT, next, step, worker->comm));
  if (kind == 1) OK(MPI_Ibsend(out, length, MPI_INT, next, step, worker->comm, &request));
  if (kind == 2) {
    OK(MPI_Bsend_init(out, length, MPI_INT, next, step, worker->comm, &request));
    OK(MPI_Start(&request));
  }
  OK(MPI_Recv(in, length, MPI_INT, previous, step, worker->comm, MPI_STATUS_IGNORE));
  OK(MPI_Wait(&request, MPI_STATUS_IGNORE));
  if (kind == 2) OK(MPI_Request_free(&request));
  OK(MPI_Comm_iflush_buffer(workers[1].comm, &request));  // which another thread is using
  OK(MPI_Wait(&request, MPI_STATUS_IGNORE));
  check_from_previous(in, 1, length, step);
}

TEST(buffered_sends_of_several_contexts_share_a_buffer) {
  create_workers();
  OK(MPI_Buffer_attach(MPI_BUFFER_AUTOMATIC, 0));
  run_random_steps(run_buffered_step, 3, 40);
  OK(MPI_Buffer_detach(&(void*){NULL}, &(int){0}));
  free_workers();
}

// Each type is first used by several threads at once, while the table of handles grows.
enum { shared_type_count = 40 };
static MPI_Datatype shared_types[shared_type_count];

static void check_local_calls(MPI_Datatype type, int block_count, MPI_Comm comm) {
  enum { capacity = 4 * (shared_type_count + 2) };
  int values[capacity], packed[capacity], sums[capacity] = {0}, position = 0, size = 0;
  for (int i = 0; i < capacity; ++i) values[i] = i;
  OK(MPI_Pack(values, 2, type, packed, sizeof packed, &position, comm));
  OK(MPI_Type_size(type, &size));
  assert_int_equal(position, 2 * size);
  assert_int_equal(packed[2 * block_count - 1], 4 * block_count - 2);
  OK(MPI_Reduce_local(values, sums, 2, type, MPI_SUM));
  assert_true(sums[1] == 0 && sums[2] == 2);
  MPI_Aint external_position = 0;
  OK(MPI_Pack_external("external32", values, 2, type, packed, sizeof packed, &external_position));
  assert_int_equal(external_position, position);
  MPI_Status status;
  OK(MPI_Status_set_elements(&status, type, block_count + 1));
  OK(MPI_Get_elements(&status, type, &size));
  assert_int_equal(size, block_count + 1);
}

static MPI_Datatype create_strided_type(int block_count) {
  MPI_Datatype type;
  OK(MPI_Type_create_struct(2, (int[]){1, block_count - 1}, (MPI_Aint[]){0, 2 * sizeof(int)},
                            (MPI_Datatype[]){every_other, every_other}, &type));
  OK(MPI_Type_commit(&type));
  return type;
}

static void* use_and_create_types(void* argument) {
  const Worker* worker = argument;
  MPI_Datatype types[shared_type_count];
  for (int i = 0; i < shared_type_count; ++i) {
    check_local_calls(shared_types[i], i + 2, worker->comm);
    OK(MPI_Type_dup(shared_types[i], &types[i]));
    check_local_calls(types[i], i + 2, WORLD);
  }
  for (int i = 0; i < shared_type_count; ++i) OK(MPI_Type_free(&types[i]));
  return NULL;
}

TEST(local_calls_run_while_types_are_created_and_freed) {
  create_workers();
  for (int i = 0; i < shared_type_count; ++i) shared_types[i] = create_strided_type(i + 2);
  run_workers(use_and_create_types, thread_count);
  for (int i = 0; i < shared_type_count; ++i) OK(MPI_Type_free(&shared_types[i]));
  free_workers();
}

RUN_TESTS(cmocka_unit_test(requests_of_each_kind_complete_concurrently),
          cmocka_unit_test(local_calls_run_while_types_are_created_and_freed),
          cmocka_unit_test(buffered_sends_of_several_contexts_share_a_buffer))
