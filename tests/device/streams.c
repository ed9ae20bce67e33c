// The enqueue calls take effect in the order of their communicator's stream.
//
// ranks: 2
// abis: mpich
#include "driver.h"

enum { count = 1 << 20 };
static void* cuda_stream;
static int *sent, *received;
static volatile unsigned* release_count;

static int create_stream(const char* type, const void* value, int value_size, MPIX_Stream* stream) {
  MPI_Info info;
  OK(MPI_Info_create(&info));
  OK(MPI_Info_set(info, "type", type));
  OK(MPIX_Info_set_hex(info, "value", value, value_size));
  const int code = MPIX_Stream_create(info, stream);
  OK(MPI_Info_free(&info));
  return code;
}

// The communicator outlives the stream's handle.
static MPI_Comm create_stream_comm(void) {
  MPIX_Stream stream;
  MPI_Comm comm;
  OK(create_stream("cudaStream_t", &cuda_stream, sizeof cuda_stream, &stream));
  OK(MPIX_Stream_comm_create(WORLD, stream, &comm));
  OK(MPIX_Stream_free(&stream));
  assert_int_equal(stream, MPIX_STREAM_NULL);
  return comm;
}

static void enqueue_fill(int* device, int value) {
  CALL_DRIVER("cuMemsetD32Async", (void*, unsigned, size_t, void*), device, value, count, cuda_stream);
}

static void assert_received(int expected) {
  static int values[count];
  copy_with_driver(values, received, sizeof values);
  for (int i = 0; i < count; ++i) assert_int_equal(values[i], expected);
}

TEST(cuda_stream_needs_the_driver) {
  MPIX_Stream stream;
  assert_message(create_stream("cudaStream_t", &cuda_stream, sizeof cuda_stream, &stream), "has not loaded");
  load_driver();
  initialize_driver();
  const unsigned non_blocking = 1;
  CALL_DRIVER("cuStreamCreate", (void**, unsigned), &cuda_stream, non_blocking);
  release_count = allocate_memory(pinned_memory, sizeof *release_count);
  *release_count = 0;
  sent = allocate_memory(device_memory, count * sizeof(int));
  received = allocate_memory(device_memory, count * sizeof(int));
}

TEST(nonblocking_calls_follow_earlier_work) {
  MPI_Comm comm = create_stream_comm();
  MPI_Request requests[2];
  enqueue_fill(received, -1);
  OK(MPIX_Irecv_enqueue(received, count, MPI_INT, 1 - rank, 0, comm, &requests[0]));
  enqueue_fill(sent, 10 + rank);
  OK(MPIX_Isend_enqueue(sent, count, MPI_INT, 1 - rank, 0, comm, &requests[1]));
  OK(MPIX_Wait_enqueue(&requests[1], MPI_STATUS_IGNORE));
  OK(MPIX_Waitall_enqueue(2, requests, MPI_STATUSES_IGNORE));
  assert_received(11 - rank);
  OK(MPI_Comm_free(&comm));
}

// The stream waits for the host, so a call that waited for the stream would never return.
static void block_stream(void) {
  CALL_DRIVER("cuStreamWaitValue32_v2", (void*, volatile unsigned*, unsigned, unsigned), cuda_stream,
              release_count, *release_count + 1, 0);
}
static void release_stream(void) { *release_count += 1; }

TEST(nonblocking_calls_return_while_the_stream_is_busy) {
  MPI_Comm comm = create_stream_comm();
  MPI_Request requests[4];
  MPI_Status statuses[4];
  int is_done = 0, word = 0;
  block_stream();
  enqueue_fill(received, -1);
  enqueue_fill(sent, 40 + rank);
  OK(MPIX_Irecv_enqueue(received, count, MPI_INT, 1 - rank, MPI_ANY_TAG, comm, &requests[0]));
  OK(MPIX_Irecv_enqueue(&word, 1, MPI_INT, 1 - rank, MPI_ANY_TAG, comm, &requests[1]));
  OK(MPIX_Isend_enqueue(sent, count, MPI_INT, 1 - rank, 5, comm, &requests[2]));
  OK(MPIX_Isend_enqueue(&rank, 1, MPI_INT, 1 - rank, 6, comm, &requests[3]));
  OK(MPI_Comm_free(&comm));
  OK(MPI_Barrier(WORLD));
  for (int i = 0; i < 4; ++i) {
    OK(MPI_Test(&requests[i], &is_done, MPI_STATUS_IGNORE));
    assert_false(is_done);
  }
  release_stream();
  OK(MPIX_Waitall_enqueue(4, requests, statuses));
  assert_int_equal(statuses[0].MPI_TAG, 5);
  assert_int_equal(statuses[1].MPI_TAG, 6);
  assert_int_equal(word, 1 - rank);
  assert_received(41 - rank);
  assert_int_equal(read_driver_counter("get_event_count"), 0);
}

// Rank 0 makes no MPI call until rank 1 has received.
TEST(deferred_send_starts_while_the_program_is_outside_mpi) {
  MPI_Comm comm = create_stream_comm();
  MPI_Request request = MPI_REQUEST_NULL;
  MPI_Win win;
  MPI_Aint size = 0;
  int unit = 0;
  volatile int* has_received = NULL;
  OK(MPI_Win_allocate_shared(sizeof(int), 1, MPI_INFO_NULL, WORLD, &has_received, &win));
  *has_received = 0;
  OK(MPI_Win_shared_query(win, 1, &size, &unit, &has_received));
  OK(MPI_Barrier(WORLD));
  if (rank == 0) {
    block_stream();
    enqueue_fill(sent, 50);
    OK(MPIX_Isend_enqueue(sent, count, MPI_INT, 1, 0, comm, &request));
    release_stream();
    while (*has_received == 0) usleep(100);
  } else {
    OK(MPIX_Recv_enqueue(received, count, MPI_INT, 0, 0, comm, MPI_STATUS_IGNORE));
    assert_received(50);
    *has_received = 1;
  }
  OK(MPIX_Wait_enqueue(&request, MPI_STATUS_IGNORE));
  OK(MPI_Win_free(&win));
  OK(MPI_Comm_free(&comm));
}

TEST(deferred_operation_can_be_cancelled) {
  MPI_Comm comm = create_stream_comm();
  for (int has_started = 0; has_started < 2; ++has_started) {
    MPI_Request request;
    MPI_Status status;
    int is_cancelled = 0;
    block_stream();
    OK(MPIX_Irecv_enqueue(received, count, MPI_INT, 1 - rank, 0, comm, &request));
    if (!has_started) OK(MPI_Cancel(&request));
    release_stream();
    OK(MPIX_Send_enqueue(sent, 1, MPI_INT, MPI_PROC_NULL, 0, comm));
    if (has_started) OK(MPI_Cancel(&request));
    OK(MPI_Wait(&request, &status));
    OK(MPI_Test_cancelled(&status, &is_cancelled));
    assert_true(is_cancelled);
  }
  OK(MPI_Comm_free(&comm));
}

TEST(blocking_calls_follow_earlier_work_on_a_duplicate) {
  MPI_Comm original = create_stream_comm(), comm;
  OK(MPI_Comm_dup(original, &comm));
  enqueue_fill(rank == 0 ? sent : received, 20 + rank);
  OK(rank == 0 ? MPIX_Send_enqueue(sent, count, MPI_INT, 1, 0, comm)
               : MPIX_Recv_enqueue(received, count, MPI_INT, 0, 0, comm, MPI_STATUS_IGNORE));
  if (rank == 1) assert_received(20);
  enqueue_fill(sent, 30 + rank);
  OK(MPIX_Allreduce_enqueue(sent, received, count, MPI_INT, MPI_SUM, comm));
  assert_received(61);
  OK(MPI_Comm_free(&comm));
  OK(MPI_Comm_free(&original));
}

TEST(invalid_arguments_are_errors) {
  MPIX_Stream stream;
  MPI_Comm comm;
  FAILS(MPI_ERR_INFO_VALUE, create_stream("hipStream_t", &cuda_stream, sizeof cuda_stream, &stream));
  FAILS(MPI_ERR_INFO_VALUE, create_stream("cudaStream_t", &cuda_stream, 3, &stream));
  OK(MPIX_Stream_create(MPI_INFO_NULL, &stream));
  OK(MPIX_Stream_comm_create(WORLD, stream, &comm));
  FAILS(MPI_ERR_COMM, MPIX_Send_enqueue(sent, 1, MPI_INT, MPI_PROC_NULL, 0, comm));
  OK(MPI_Comm_free(&comm));
  MPIX_Stream stale = stream;
  OK(MPIX_Stream_free(&stream));
  FAILS(MPI_ERR_ARG, MPIX_Stream_free(&stale));
  FAILS(MPI_ERR_ARG, MPIX_Stream_comm_create(WORLD, stale, &comm));
}

RUN_TESTS(cmocka_unit_test(cuda_stream_needs_the_driver),
          cmocka_unit_test(nonblocking_calls_follow_earlier_work),
          cmocka_unit_test(nonblocking_calls_return_while_the_stream_is_busy),
          cmocka_unit_test(deferred_send_starts_while_the_program_is_outside_mpi),
          cmocka_unit_test(deferred_operation_can_be_cancelled),
          cmocka_unit_test(blocking_calls_follow_earlier_work_on_a_duplicate),
          cmocka_unit_test(invalid_arguments_are_errors))
