// WEFT_UNEXPECTED_BUDGET bounds the memory of a receiver that many ranks flood while it is outside MPI.
//
// ranks: 9
// fabric: 9
// abis: mpich
#include <unistd.h>

#include "harness.h"

enum { budget = 2 << 20, message_size = 6000, message_count = 600 };

__attribute__((constructor)) static void set_budget(void) { setenv("WEFT_UNEXPECTED_BUDGET", "2M", 1); }

static long long get_unexpected_size(void) {
  MPI_T_pvar_session session;
  MPI_T_pvar_handle handle;
  unsigned long long size = 0;
  int index = 0, count = 0, provided = 0;
  OK(MPI_T_init_thread(MPI_THREAD_MULTIPLE, &provided));
  OK(MPI_T_pvar_get_index("unexpected_bytes", MPI_T_PVAR_CLASS_LEVEL, &index));
  OK(MPI_T_pvar_session_create(&session));
  OK(MPI_T_pvar_handle_alloc(session, index, NULL, &handle, &count));
  OK(MPI_T_pvar_read(session, handle, &size));
  OK(MPI_T_pvar_session_free(&session));
  OK(MPI_T_finalize());
  return (long long)size;
}

// The last sender's messages are received first, so that the others' stay unexpected for longest.
static void receive_flood(void) {
  static unsigned char buffer[message_size];
  usleep(200000);
  for (int source = ranks - 1; source > 0; --source) {
    for (int i = 0; i < message_count; ++i) {
      OK(MPI_Recv(buffer, message_size, MPI_BYTE, source, 0, WORLD, MPI_STATUS_IGNORE));
      assert_int_equal(buffer[message_size - 1], (unsigned char)(source + i));
      if (i % 50 == 0) assert_in_range(get_unexpected_size(), 0, 3 * budget);
    }
  }
}

static void run_flood(int (*start_send)(const void*, int, MPI_Datatype, int, int, MPI_Comm, MPI_Request*),
                      int waits_for_each) {
  static unsigned char data[message_size + message_count + 16];
  static MPI_Request requests[message_count];
  if (rank == 0) {
    receive_flood();
    return;
  }
  for (size_t i = 0; i < sizeof data; ++i) data[i] = (unsigned char)(i - (message_size - 1));
  for (int i = 0; i < message_count; ++i) {
    OK(start_send(data + rank + i, message_size, MPI_BYTE, 0, 0, WORLD, &requests[i]));
    if (waits_for_each) OK(MPI_Wait(&requests[i], MPI_STATUS_IGNORE));
  }
  OK(MPI_Waitall(message_count, requests, MPI_STATUSES_IGNORE));
}

TEST(sends_that_wait_respect_the_budget) { run_flood(MPI_Isend, 1); }
TEST(sends_that_were_all_started_before_the_pause_respect_it) { run_flood(MPI_Isend, 0); }
TEST(synchronous_sends_respect_it) { run_flood(MPI_Issend, 0); }

RUN_TESTS(cmocka_unit_test(sends_that_wait_respect_the_budget),
          cmocka_unit_test(sends_that_were_all_started_before_the_pause_respect_it),
          cmocka_unit_test(synchronous_sends_respect_it))
