// Rank 0 sends on a communicator that rank 1 frees without receiving. A synchronous send must not succeed.
// disconnection.c has the same tests for a receiver that finalizes.
//
// ranks: 2
// fabric: 2
// with: 2 WEFT_CHECK=1
#include "harness.h"

// An RTS carries all, part or none of the data, and the largest size is a zero-copy transfer on a network.
static const int sizes[] = {0, 8, 3000, 100000, 4 << 20};
static char buffer[4 << 20];

typedef void Sender(int size, MPI_Comm comm);

// Rank 1 frees the communicator either before the send starts or with the message in its unexpected queue.
static void run_for_each_case(Sender* run_sender) {
  for (size_t i = 0; i < sizeof sizes / sizeof *sizes; ++i) {
    for (int is_queued = 0; is_queued < 2; ++is_queued) {
      MPI_Comm comm;
      OK(MPI_Comm_dup(WORLD, &comm));
      if (rank == 1 && !is_queued) OK(MPI_Comm_free(&comm));
      OK(MPI_Barrier(WORLD));
      if (rank == 0) {
        run_sender(sizes[i], comm);
      } else {
        if (is_queued) OK(MPI_Probe(0, 0, comm, MPI_STATUS_IGNORE));
        if (is_queued) OK(MPI_Comm_free(&comm));
        OK(MPI_Send(NULL, 0, MPI_INT, 0, 0, WORLD));
      }
      if (rank == 0) OK(MPI_Recv(NULL, 0, MPI_INT, 1, 0, WORLD, MPI_STATUS_IGNORE));
      if (rank == 0) OK(MPI_Comm_free(&comm));
    }
  }
}

static void expect_not_received(int code) {
  FAILS(MPI_ERR_OTHER, code);
  assert_message(code, "was not received");
}

static void expect_ssend_error(int size, MPI_Comm comm) {
  expect_not_received(MPI_Ssend(buffer, size, MPI_CHAR, 1, 0, comm));
}

static void expect_issend_error(int size, MPI_Comm comm) {
  MPI_Request request;
  OK(MPI_Issend(buffer, size, MPI_CHAR, 1, 0, comm, &request));
  expect_not_received(MPI_Wait(&request, MPI_STATUS_IGNORE));
}

static void expect_persistent_ssend_errors(int size, MPI_Comm comm) {
  MPI_Request request;
  OK(MPI_Ssend_init(buffer, size, MPI_CHAR, 1, 0, comm, &request));
  for (int round = 0; round < 2; ++round) {
    OK(MPI_Start(&request));
    expect_not_received(MPI_Wait(&request, MPI_STATUS_IGNORE));
  }
  OK(MPI_Request_free(&request));
}

// The probe returns once rank 1 has freed the communicator.
static void expect_cancellation(int size, MPI_Comm comm) {
  MPI_Request request;
  MPI_Status status;
  int is_cancelled = 0;
  OK(MPI_Issend(buffer, size, MPI_CHAR, 1, 0, comm, &request));
  OK(MPI_Probe(1, 0, WORLD, MPI_STATUS_IGNORE));
  OK(MPI_Cancel(&request));
  OK(MPI_Wait(&request, &status));
  OK(MPI_Test_cancelled(&status, &is_cancelled));
  assert_true(is_cancelled);
}

static void expect_standard_completion(int size, MPI_Comm comm) {
  MPI_Request request;
  OK(MPI_Send(buffer, size, MPI_CHAR, 1, 0, comm));
  OK(MPI_Isend(buffer, size, MPI_CHAR, 1, 0, comm, &request));
  OK(MPI_Wait(&request, MPI_STATUS_IGNORE));
}

TEST(ssend_fails) { run_for_each_case(expect_ssend_error); }
TEST(issend_fails) { run_for_each_case(expect_issend_error); }
TEST(a_persistent_ssend_fails_on_every_start) { run_for_each_case(expect_persistent_ssend_errors); }
TEST(issend_can_be_cancelled) { run_for_each_case(expect_cancellation); }
TEST(a_standard_send_completes) { run_for_each_case(expect_standard_completion); }

RUN_TESTS(cmocka_unit_test(ssend_fails), cmocka_unit_test(issend_fails),
          cmocka_unit_test(a_persistent_ssend_fails_on_every_start),
          cmocka_unit_test(issend_can_be_cancelled), cmocka_unit_test(a_standard_send_completes))
