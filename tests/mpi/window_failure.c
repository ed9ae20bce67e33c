// A window whose last rank, the client, is a process of another job that is killed.
//
// ranks: 1 2
// with: 1 WEFT_TRANSPORT=fabric WEFT_PEER_TIMEOUT=5
// with: 2 WEFT_TRANSPORT=fabric WEFT_PEER_TIMEOUT=5
// with: 2 WEFT_TRANSPORT=fabric WEFT_PEER_TIMEOUT=5 WEFT_RDMA=always
// abis: mpich
#include <signal.h>

#include "other_jobs.h"

#define LOST(call) FAILS(MPI_ERR_PROC_ABORTED, call)
#define CLIENT ranks

enum { LARGE_COUNT = 4 << 20 };  // more than a ring or a socket holds
static int window_memory[LARGE_COUNT], large_buffer[LARGE_COUNT];

static pid_t client_pid;
static MPI_Comm merged;
static MPI_Win win;
static MPI_Group client_group;
static int handler_call_count;

static void create_window(MPI_Comm intercomm, int is_client) {
  OK(MPI_Intercomm_merge(intercomm, is_client, &merged));
  OK(MPI_Comm_free(&intercomm));
  OK(MPI_Win_create(window_memory, sizeof window_memory, sizeof(int), MPI_INFO_NULL, merged, &win));
}

static _Noreturn void run_client(const char* role, const char* port_name) {
  MPI_Comm intercomm;
  OK(MPI_Init(NULL, NULL));
  OK(MPI_Comm_connect(port_name, MPI_INFO_NULL, 0, WORLD, &intercomm));
  create_window(intercomm, 1);
  if (strcmp(role, "writer") == 0) OK(MPI_Win_lock(MPI_LOCK_EXCLUSIVE, 0, 0, win));
  if (strcmp(role, "reader") == 0) OK(MPI_Win_lock(MPI_LOCK_SHARED, 0, 0, win));
  OK(MPI_Barrier(merged));
  if (strcmp(role, "queued") == 0) OK(MPI_Win_lock(MPI_LOCK_EXCLUSIVE, 0, 0, win));
  OK(MPI_Send(NULL, 0, MPI_INT, 0, 0, merged));
  for (;;) pause();
}

static void count_handler_call(MPI_Win* window, int* code, ...) {
  (void)window, (void)code;
  ++handler_call_count;
}

static void start_client(const char* role) {
  static char port_name[MPI_MAX_PORT_NAME];
  MPI_Comm intercomm;
  MPI_Errhandler handler;
  MPI_Group group;
  if (rank == 0 && port_name[0] == '\0') OK(MPI_Open_port(MPI_INFO_NULL, port_name));
  if (rank == 0) client_pid = start_job(0, role, port_name, 0);
  OK(MPI_Comm_accept(port_name, MPI_INFO_NULL, 0, WORLD, &intercomm));
  create_window(intercomm, 0);
  OK(MPI_Win_create_errhandler(count_handler_call, &handler));
  OK(MPI_Win_set_errhandler(win, handler));
  OK(MPI_Errhandler_free(&handler));
  OK(MPI_Win_get_group(win, &group));
  OK(MPI_Group_incl(group, 1, &CLIENT, &client_group));
  OK(MPI_Group_free(&group));
}

// The client is stopped, or its progress thread would serve the operations.
static void wait_until_client_is_idle(void) {
  siginfo_t info;
  OK(MPI_Barrier(merged));
  if (rank == 0) {
    OK(MPI_Recv(NULL, 0, MPI_INT, CLIENT, 0, merged, MPI_STATUS_IGNORE));
    assert_int_equal(kill(client_pid, SIGSTOP), 0);
    assert_int_equal(waitid(P_PID, client_pid, &info, WSTOPPED), 0);
  }
  OK(MPI_Barrier(WORLD));
}

static void kill_client(void) {
  OK(MPI_Barrier(WORLD));
  if (rank == 0) {
    assert_int_equal(kill(client_pid, SIGKILL), 0);
    assert_int_equal(waitpid(client_pid, NULL, 0), client_pid);
  }
  OK(MPI_Barrier(WORLD));
}

static void free_window(void) {
  handler_call_count = 0;
  LOST(MPI_Win_free(&win));
  assert_int_equal(handler_call_count, 1);
  assert_true(win == MPI_WIN_NULL);
  OK(MPI_Group_free(&client_group));
  OK(MPI_Comm_free(&merged));
}

// Epochs between the surviving ranks still work, and report nothing of the lost one.
static void increment_rank_0(void) {
  const int one = 1;
  int previous = -1;
  OK(MPI_Win_lock(MPI_LOCK_EXCLUSIVE, 0, 0, win));
  OK(MPI_Fetch_and_op(&one, &previous, MPI_INT, 0, 0, MPI_SUM, win));
  OK(MPI_Win_flush_all(win));
  OK(MPI_Win_unlock(0, win));
  assert_true(previous >= 0);
}

TEST(pending_operations_and_their_epoch_fail) {
  MPI_Request requests[3];
  int value = 0;
  start_client("idle");
  OK(MPI_Win_lock(MPI_LOCK_SHARED, CLIENT, 0, win));
  wait_until_client_is_idle();
  OK(MPI_Rget(&value, 1, MPI_INT, CLIENT, 0, 1, MPI_INT, win, &requests[0]));
  OK(MPI_Rput(large_buffer, LARGE_COUNT, MPI_INT, CLIENT, 0, LARGE_COUNT, MPI_INT, win, &requests[1]));
  kill_client();
  const int code = MPI_Win_flush(CLIENT, win);
  LOST(code);
  assert_message(code, "rank 0 of another job");
  OK(MPI_Rget(&value, 1, MPI_INT, CLIENT, 0, 1, MPI_INT, win, &requests[2]));
  for (int i = 0; i < 3; ++i) LOST(MPI_Wait(&requests[i], MPI_STATUS_IGNORE));
  for (int i = 0; i < 10000; ++i) OK(MPI_Put(&value, 1, MPI_INT, CLIENT, 0, 1, MPI_INT, win));
  LOST(MPI_Win_flush_local(CLIENT, win));
  LOST(MPI_Win_flush_all(win));
  LOST(MPI_Win_unlock(CLIENT, win));
  increment_rank_0();
  free_window();
}

TEST(locks_on_a_lost_rank_fail) {
  int value = 0;
  start_client("idle");
  wait_until_client_is_idle();
  kill_client();
  LOST(MPI_Win_lock(MPI_LOCK_EXCLUSIVE, CLIENT, 0, win));
  OK(MPI_Win_lock_all(0, win));
  LOST(MPI_Get(&value, 1, MPI_INT, CLIENT, 0, 1, MPI_INT, win));
  LOST(MPI_Win_unlock_all(win));
  increment_rank_0();
  free_window();
}

TEST(locks_of_a_lost_rank_are_released) {
  for (int is_writer = 0; is_writer < 2; ++is_writer) {
    start_client(is_writer ? "writer" : "reader");
    wait_until_client_is_idle();
    kill_client();
    increment_rank_0();
    free_window();
  }
}

TEST(a_queued_lock_request_of_a_lost_rank_is_released) {
  start_client("queued");
  if (rank == 0) OK(MPI_Win_lock(MPI_LOCK_EXCLUSIVE, 0, 0, win));
  OK(MPI_Barrier(merged));
  for (int i = 0; i < 100; ++i, usleep(1000)) OK(MPI_Win_sync(win));  // receives the client's request
  kill_client();
  LOST(MPI_Win_lock(MPI_LOCK_SHARED, CLIENT, 0, win));
  if (rank == 0) OK(MPI_Win_unlock(0, win));
  increment_rank_0();
  increment_rank_0();
  free_window();
}

TEST(active_target_epochs_fail) {
  int value = 0, code = MPI_SUCCESS;
  start_client("idle");
  wait_until_client_is_idle();
  kill_client();
  OK(MPI_Win_post(client_group, MPI_MODE_NOCHECK, win));
  LOST(MPI_Win_wait(win));
  OK(MPI_Win_post(client_group, 0, win));
  while (code == MPI_SUCCESS && !value) code = MPI_Win_test(win, &value);
  LOST(code);
  OK(MPI_Win_start(client_group, 0, win));
  LOST(MPI_Put(&value, 1, MPI_INT, CLIENT, 0, 1, MPI_INT, win));
  LOST(MPI_Win_complete(win));
  LOST(MPI_Win_fence(0, win));
  OK(MPI_Put(&value, 1, MPI_INT, CLIENT, 0, 1, MPI_INT, win));
  LOST(MPI_Win_fence(MPI_MODE_NOSUCCEED, win));
  increment_rank_0();
  free_window();
}

// Rank 0 enters MPI_Win_free first, and must serve the others until they enter it too.
TEST(free_waits_for_the_surviving_ranks) {
  start_client("idle");
  wait_until_client_is_idle();
  window_memory[0] = 0;
  kill_client();
  if (rank != 0) {
    LOST(MPI_Win_lock(MPI_LOCK_SHARED, CLIENT, 0, win));
    usleep(200000);
    increment_rank_0();
  }
  free_window();
  if (rank == 0) assert_int_equal(window_memory[0], ranks - 1);
}

int main(int argc, char** argv) {
  if (argc > 1) run_client(argv[1], argv[2]);
  const struct CMUnitTest tests[] = {
      cmocka_unit_test(pending_operations_and_their_epoch_fail),
      cmocka_unit_test(locks_on_a_lost_rank_fail),
      cmocka_unit_test(locks_of_a_lost_rank_are_released),
      cmocka_unit_test(a_queued_lock_request_of_a_lost_rank_is_released),
      cmocka_unit_test(active_target_epochs_fail),
      cmocka_unit_test(free_waits_for_the_surviving_ranks),
  };
  return run_on_all_ranks(tests, sizeof tests / sizeof *tests);
}
