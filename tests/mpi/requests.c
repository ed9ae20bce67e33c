// Completion calls, persistent requests and generalized requests.
// ranks: 1 2
// fabric: 2
#include <pthread.h>

#include "harness.h"

static int get_next_rank(void) { return (rank + 1) % ranks; }
static int get_previous_rank(void) { return (rank + ranks - 1) % ranks; }

static void send_to_self(int tag) { OK(MPI_Ssend(&tag, 1, MPI_INT, 0, tag, MPI_COMM_SELF)); }

TEST(any_some_and_all_report_the_completed_requests) {
  MPI_Request requests[5] = {MPI_REQUEST_NULL};
  MPI_Status statuses[5];
  int received[5], indices[5], index = 0, flag = 1, count = -1;
  for (int i = 1; i < 5; ++i) OK(MPI_Irecv(&received[i], 1, MPI_INT, 0, i, MPI_COMM_SELF, &requests[i]));
  OK(MPI_Testany(5, requests, &index, &flag, statuses));
  assert_true(!flag && index == MPI_UNDEFINED);
  OK(MPI_Testsome(5, requests, &count, indices, statuses));
  assert_int_equal(count, 0);

  send_to_self(3);
  OK(MPI_Request_get_status_any(5, requests, &index, &flag, statuses));
  assert_true(flag && index == 3 && requests[3] != MPI_REQUEST_NULL);
  OK(MPI_Waitany(5, requests, &index, statuses));
  assert_true(index == 3 && statuses[0].MPI_TAG == 3 && requests[3] == MPI_REQUEST_NULL);

  send_to_self(4), send_to_self(1);
  OK(MPI_Testall(5, requests, &flag, statuses));
  assert_true(!flag && requests[1] != MPI_REQUEST_NULL);
  OK(MPI_Request_get_status_some(5, requests, &count, indices, statuses));
  assert_int_equal(count, 2);
  OK(MPI_Waitsome(5, requests, &count, indices, statuses));
  assert_true(count == 2 && indices[0] == 1 && indices[1] == 4 && statuses[1].MPI_TAG == 4);

  send_to_self(2);
  OK(MPI_Request_get_status_all(5, requests, &flag, statuses));
  assert_true(flag && requests[2] != MPI_REQUEST_NULL);
  OK(MPI_Testall(5, requests, &flag, statuses));
  assert_true(flag && statuses[2].MPI_TAG == 2 && statuses[0].MPI_SOURCE == MPI_ANY_SOURCE);
  for (int i = 1; i < 5; ++i) assert_int_equal(received[i], i);

  OK(MPI_Waitsome(5, requests, &count, indices, MPI_STATUSES_IGNORE));
  OK(MPI_Testany(5, requests, &index, &flag, MPI_STATUS_IGNORE));
  assert_true(count == MPI_UNDEFINED && index == MPI_UNDEFINED && flag);
}

TEST(waitall_reports_an_error_in_the_status_of_its_request) {
  MPI_Request requests[3];
  MPI_Status statuses[3];
  int received[3], error = 0;
  for (int i = 0; i < 3; ++i)
    OK(MPI_Irecv(&received[i], i == 1 ? 0 : 1, MPI_INT, 0, i, MPI_COMM_SELF, &requests[i]));
  for (int i = 0; i < 3; ++i) {
    send_to_self(i);
    OK(MPI_Status_set_error(&statuses[i], -1));
  }
  assert_int_equal(MPI_Waitall(3, requests, statuses), MPI_ERR_IN_STATUS);
  for (int i = 0; i < 3; ++i) {
    OK(MPI_Status_get_error(&statuses[i], &error));
    FAILS(i == 1 ? MPI_ERR_TRUNCATE : MPI_SUCCESS, error);
  }
}

// Enough messages for each sender to get a ring, so that both sides take their fast paths.
TEST(wildcards_receive_persistent_sends_in_order) {
  enum { MESSAGE_COUNT = 600 };
  int value = 0;
  MPI_Request request;
  OK(MPI_Send_init(&value, 1, MPI_INT, 0, rank, WORLD, &request));
  for (; rank > 0 && value < MESSAGE_COUNT; ++value) {
    OK(MPI_Start(&request));
    OK(MPI_Wait(&request, MPI_STATUS_IGNORE));
  }
  OK(MPI_Request_free(&request));
  int* received_counts = calloc(ranks, sizeof(int));
  for (int i = 0; rank == 0 && i < (ranks - 1) * MESSAGE_COUNT; ++i) {
    MPI_Status status;
    OK(MPI_Recv(&value, 1, MPI_INT, MPI_ANY_SOURCE, MPI_ANY_TAG, WORLD, &status));
    assert_in_range(status.MPI_SOURCE, 1, ranks - 1);
    assert_int_equal(status.MPI_TAG, status.MPI_SOURCE);
    assert_int_equal(value, received_counts[status.MPI_SOURCE]++);
  }
  free(received_counts);
}

TEST(persistent_requests_can_be_restarted) {
  MPI_Request requests[2];
  int sent = 0, received = -1;
  OK(MPI_Recv_init(&received, 1, MPI_INT, get_previous_rank(), 0, WORLD, &requests[0]));
  OK(MPI_Send_init(&sent, 1, MPI_INT, get_next_rank(), 0, WORLD, &requests[1]));
  OK(MPI_Waitall(2, requests, MPI_STATUSES_IGNORE));
  for (sent = 0; sent < 300; ++sent) {
    OK(MPI_Startall(2, requests));
    FAILS(MPI_ERR_REQUEST, MPI_Start(&requests[0]));
    OK(MPI_Waitall(2, requests, MPI_STATUSES_IGNORE));
    assert_int_equal(received, sent);
  }
  for (int i = 0; i < 2; ++i) OK(MPI_Request_free(&requests[i]));
  FAILS(MPI_ERR_REQUEST, MPI_Request_free(&requests[0]));
}

typedef struct {
  int query_count, free_count, cancel_count, result;
} CallbackState;

static int on_query(void* state, MPI_Status* status) {
  CallbackState* callbacks = state;
  ++callbacks->query_count;
  OK(MPI_Status_set_source(status, 7));
  OK(MPI_Status_set_tag(status, 8));
  OK(MPI_Status_set_cancelled(status, callbacks->cancel_count));
  return callbacks->result;
}
static int on_free(void* state) { return ++((CallbackState*)state)->free_count, MPI_SUCCESS; }
static int on_cancel(void* state, int complete) {
  return ((CallbackState*)state)->cancel_count += !complete, MPI_SUCCESS;
}

static void* complete_after_delay(void* request) {
  nanosleep(&(struct timespec){0, 20000000}, NULL);  // longer than WEFT_SPIN_TIME, so that the waiter sleeps
  OK(MPI_Grequest_complete(*(MPI_Request*)request));
  return NULL;
}

TEST(generalized_requests_run_their_callbacks) {
  CallbackState callbacks = {0};
  MPI_Request request, copy;
  MPI_Status status;
  pthread_t thread;
  int cancelled = 0;
  OK(MPI_Grequest_start(on_query, on_free, on_cancel, &callbacks, &request));
  OK(MPI_Cancel(&request));
  copy = request;
  pthread_create(&thread, NULL, complete_after_delay, &copy);
  OK(MPI_Wait(&request, &status));
  pthread_join(thread, NULL);
  OK(MPI_Test_cancelled(&status, &cancelled));
  assert_true(cancelled && status.MPI_SOURCE == 7 && status.MPI_TAG == 8 && callbacks.query_count == 1 &&
              callbacks.free_count == 1);

  OK(MPI_Grequest_start(on_query, on_free, on_cancel, &callbacks, &request));
  copy = request;
  OK(MPI_Request_free(&request));
  assert_int_equal(callbacks.free_count, 1);
  OK(MPI_Grequest_complete(copy));
  assert_true(callbacks.query_count == 1 && callbacks.free_count == 2);

  callbacks.result = MPI_ERR_IO;
  OK(MPI_Grequest_start(on_query, on_free, on_cancel, &callbacks, &request));
  OK(MPI_Grequest_complete(request));
  FAILS(MPI_ERR_IO, MPI_Wait(&request, MPI_STATUS_IGNORE));
}

TEST(one_test_call_processes_all_pending_messages) {
  enum { message_count = 200 };
  MPI_Request requests[message_count];
  int flag = 0;
  OK(MPI_Iprobe(0, 0, MPI_COMM_SELF, &flag, MPI_STATUS_IGNORE));
  for (int tag = 0; tag < message_count; ++tag) OK(MPI_Send(NULL, 0, MPI_INT, 0, tag, MPI_COMM_SELF));
  OK(MPI_Iprobe(0, message_count - 1, MPI_COMM_SELF, &flag, MPI_STATUS_IGNORE));
  assert_true(flag);
  for (int tag = 0; tag < message_count; ++tag)
    OK(MPI_Recv(NULL, 0, MPI_INT, 0, tag, MPI_COMM_SELF, MPI_STATUS_IGNORE));

  for (int tag = 0; tag < message_count; ++tag) {
    OK(MPI_Irecv(NULL, 0, MPI_INT, 0, tag, MPI_COMM_SELF, &requests[tag]));
    OK(MPI_Send(NULL, 0, MPI_INT, 0, tag, MPI_COMM_SELF));
  }
  OK(MPI_Testall(message_count, requests, &flag, MPI_STATUSES_IGNORE));
  assert_true(flag);
}

TEST(one_test_call_completes_the_last_receive_of_each_communicator) {
  enum { count = 40 };
  MPI_Comm comms[count];
  MPI_Request requests[count];
  int flag = 0;
  for (int i = 0; i < count; ++i) OK(MPI_Comm_dup(MPI_COMM_SELF, &comms[i]));
  for (int i = 0; i < count; ++i) OK(MPI_Irecv(NULL, 0, MPI_INT, 0, 0, comms[i], &requests[i]));
  for (int i = 0; i < count; ++i) OK(MPI_Send(NULL, 0, MPI_INT, 0, 0, comms[i]));
  OK(MPI_Testall(count, requests, &flag, MPI_STATUSES_IGNORE));
  assert_true(flag);
  for (int i = 0; i < count; ++i) OK(MPI_Comm_free(&comms[i]));
}

RUN_TESTS(cmocka_unit_test(any_some_and_all_report_the_completed_requests),
          cmocka_unit_test(waitall_reports_an_error_in_the_status_of_its_request),
          cmocka_unit_test(wildcards_receive_persistent_sends_in_order),
          cmocka_unit_test(persistent_requests_can_be_restarted),
          cmocka_unit_test(generalized_requests_run_their_callbacks),
          cmocka_unit_test(one_test_call_processes_all_pending_messages),
          cmocka_unit_test(one_test_call_completes_the_last_receive_of_each_communicator))
