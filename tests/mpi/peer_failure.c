// A server whose clients are killed: each operation that depends on one fails, and nothing is left of it.
//
// ranks: 1
// with: 1 WEFT_TRANSPORT=fabric WEFT_PEER_TIMEOUT=5
// abis: mpich
#include <malloc.h>
#include <signal.h>

#include "other_jobs.h"

enum { large_size = 4 << 20, value_tag = 1, large_tag = 2, unused_tag = 3 };
static char large_buffer[large_size];
static char port_name[MPI_MAX_PORT_NAME];

typedef struct {
  pid_t pid;
  MPI_Comm comm;
} Client;

// Both sides call this. The last send is never received, and must not block the disconnection.
static void exchange_with_freed_requests(MPI_Comm comm) {
  static char received[large_size];
  MPI_Request requests[3];
  memset(large_buffer, 7, large_size);
  memset(received, 0, large_size);
  OK(MPI_Irecv(received, large_size, MPI_CHAR, 0, large_tag, comm, &requests[0]));
  OK(MPI_Isend(large_buffer, large_size, MPI_CHAR, 0, large_tag, comm, &requests[1]));
  OK(MPI_Isend(large_buffer, large_size, MPI_CHAR, 0, unused_tag, comm, &requests[2]));
  for (int i = 0; i < 3; ++i) OK(MPI_Request_free(&requests[i]));
  OK(MPI_Comm_disconnect(&comm));
  assert_memory_equal(received, large_buffer, large_size);
  memset(large_buffer, 0, large_size);
}

// Every client sends one value, starts a rendezvous, and then never enters MPI again unless it finalizes.
static int run_client(const char* role, const char* name) {
  MPI_Comm server;
  MPI_Request request;
  const int value = 42;
  OK(MPI_Init(NULL, NULL));
  OK(MPI_Comm_connect(name, MPI_INFO_NULL, 0, WORLD, &server));
  if (strcmp(role, "finalizing") == 0) {
    OK(MPI_Send(&value, 1, MPI_INT, 0, value_tag, server));
    OK(MPI_Comm_disconnect(&server));
    return MPI_Finalize();
  }
  if (strcmp(role, "exiting") == 0) {
    OK(MPI_Send(&value, 1, MPI_INT, 0, value_tag, server));
    return MPI_Finalize();
  }
  if (strcmp(role, "freeing") == 0) {
    OK(MPI_Send(&value, 1, MPI_INT, 0, value_tag, server));
    exchange_with_freed_requests(server);
    return MPI_Finalize();
  }
  OK(MPI_Isend(large_buffer, large_size, MPI_CHAR, 0, large_tag, server, &request));
  OK(MPI_Send(&value, 1, MPI_INT, 0, value_tag, server));
  if (strcmp(role, "disconnecting") == 0) {
    OK(MPI_Wait(&request, MPI_STATUS_IGNORE));
    OK(MPI_Comm_disconnect(&server));
  }
  for (;;) pause();
}

static Client accept_client(const char* role) {
  if (port_name[0] == '\0') OK(MPI_Open_port(MPI_INFO_NULL, port_name));
  Client client = {start_job(0, role, port_name, 0), MPI_COMM_NULL};
  OK(MPI_Comm_accept(port_name, MPI_INFO_NULL, 0, WORLD, &client.comm));
  OK(MPI_Probe(0, value_tag, client.comm, MPI_STATUS_IGNORE));
  return client;
}

// The client stays a zombie, which must count as dead.
static void kill_client(Client client) {
  siginfo_t info;
  assert_int_equal(kill(client.pid, SIGKILL), 0);
  assert_int_equal(waitid(P_PID, client.pid, &info, WEXITED | WNOWAIT), 0);
}

static void reap_client(Client client) { assert_int_equal(waitpid(client.pid, NULL, 0), client.pid); }

static void assert_fails_with_lost_peer(MPI_Request* request) {
  const int code = MPI_Wait(request, MPI_STATUS_IGNORE);
  FAILS(MPI_ERR_PROC_ABORTED, code);
  assert_message(code, "rank 0 of another job is lost");
}

TEST(pending_operations_fail) {
  enum { flood_count = 300, other_count = 7 };
  static char partitions[2][4];
  MPI_Request requests[other_count], flood[flood_count];
  int value = 0;
  Client client = accept_client("idle");
  siginfo_t info;  // stopped, it cannot answer a CTS even if it is still in its last call
  assert_int_equal(kill(client.pid, SIGSTOP), 0);
  assert_int_equal(waitid(P_PID, client.pid, &info, WSTOPPED), 0);
  OK(MPI_Irecv(&value, 1, MPI_INT, 0, unused_tag, client.comm, &requests[0]));
  OK(MPI_Irecv(&value, 1, MPI_INT, MPI_ANY_SOURCE, unused_tag, client.comm, &requests[1]));
  MPI_Datatype strided;  // or this rank would copy the message without the client
  OK(MPI_Type_vector(large_size / 2, 1, 2, MPI_CHAR, &strided));
  OK(MPI_Type_commit(&strided));
  OK(MPI_Irecv(large_buffer, 1, strided, 0, large_tag, client.comm, &requests[2]));
  OK(MPI_Type_free(&strided));
  OK(MPI_Issend(&value, 1, MPI_INT, 0, 0, client.comm, &requests[3]));
  OK(MPI_Isend(large_buffer, large_size, MPI_CHAR, 0, 0, client.comm, &requests[4]));
  OK(MPI_Precv_init(partitions[0], 2, 2, MPI_CHAR, 0, 0, client.comm, MPI_INFO_NULL, &requests[5]));
  OK(MPI_Psend_init(partitions[1], 2, 2, MPI_CHAR, 0, 0, client.comm, MPI_INFO_NULL, &requests[6]));
  OK(MPI_Startall(2, &requests[5]));
  OK(MPI_Pready_range(0, 1, requests[6]));
  for (int i = 0; i < flood_count; ++i)
    OK(MPI_Isend(large_buffer, 100000, MPI_CHAR, 0, 0, client.comm, &flood[i]));
  kill_client(client);
  for (int i = 0; i < other_count; ++i) assert_fails_with_lost_peer(&requests[i]);
  // The first eager sends completed when their data left. The last was still in the backlog.
  assert_fails_with_lost_peer(&flood[flood_count - 1]);
  for (int i = 0; i < flood_count - 1; ++i) MPI_Wait(&flood[i], MPI_STATUS_IGNORE);
  for (int i = 5; i < other_count; ++i) OK(MPI_Request_free(&requests[i]));
  OK(MPI_Comm_free(&client.comm));
  reap_client(client);
}

TEST(later_operations_fail_but_delivered_messages_are_received) {
  MPI_Message message;
  MPI_Request request;
  int value = 0, flag = 0;
  Client client = accept_client("idle");
  kill_client(client);
  FAILS(MPI_ERR_PROC_ABORTED, MPI_Probe(0, unused_tag, client.comm, MPI_STATUS_IGNORE));
  FAILS(MPI_ERR_PROC_ABORTED, MPI_Probe(MPI_ANY_SOURCE, unused_tag, client.comm, MPI_STATUS_IGNORE));
  FAILS(MPI_ERR_PROC_ABORTED, MPI_Iprobe(0, unused_tag, client.comm, &flag, MPI_STATUS_IGNORE));
  FAILS(MPI_ERR_PROC_ABORTED,
        MPI_Recv(&value, 1, MPI_INT, MPI_ANY_SOURCE, unused_tag, client.comm, MPI_STATUS_IGNORE));
  FAILS(MPI_ERR_PROC_ABORTED, MPI_Send(&value, 1, MPI_INT, 0, 0, client.comm));
  FAILS(MPI_ERR_PROC_ABORTED, MPI_Ssend(&value, 1, MPI_INT, 0, 0, client.comm));
  FAILS(MPI_ERR_PROC_ABORTED,
        MPI_Sendrecv_replace(&value, 1, MPI_INT, 0, 0, 0, unused_tag, client.comm, MPI_STATUS_IGNORE));
  OK(MPI_Isend(large_buffer, large_size, MPI_CHAR, 0, 0, client.comm, &request));
  assert_fails_with_lost_peer(&request);

  OK(MPI_Recv(&value, 1, MPI_INT, 0, value_tag, client.comm, MPI_STATUS_IGNORE));
  assert_int_equal(value, 42);
  OK(MPI_Mprobe(0, large_tag, client.comm, &message, MPI_STATUS_IGNORE));  // its RTS, whose data is gone
  FAILS(MPI_ERR_PROC_ABORTED, MPI_Mrecv(large_buffer, large_size, MPI_CHAR, &message, MPI_STATUS_IGNORE));

  FAILS(MPI_ERR_PROC_ABORTED, MPI_Barrier(client.comm));
  FAILS(MPI_ERR_PROC_ABORTED, MPI_Comm_disconnect(&client.comm));
  assert_true(client.comm == MPI_COMM_NULL);
  reap_client(client);
}

TEST(other_clients_are_unaffected) {
  int value = 0;
  Client survivor = accept_client("disconnecting"), victim = accept_client("idle");
  kill_client(victim);
  FAILS(MPI_ERR_PROC_ABORTED, MPI_Comm_disconnect(&victim.comm));
  reap_client(victim);
  OK(MPI_Recv(&value, 1, MPI_INT, MPI_ANY_SOURCE, value_tag, survivor.comm, MPI_STATUS_IGNORE));
  OK(MPI_Recv(large_buffer, large_size, MPI_CHAR, MPI_ANY_SOURCE, large_tag, survivor.comm,
              MPI_STATUS_IGNORE));
  OK(MPI_Comm_disconnect(&survivor.comm));
  kill_client(survivor);
  reap_client(survivor);
}

TEST(disconnect_completes_freed_requests) {
  const Client client = accept_client("freeing");
  exchange_with_freed_requests(client.comm);
  expect_exit(client.pid, 0);
}

TEST(blocking_calls_fail_if_their_source_has_finalized) {
  int value = 0;
  Client client = accept_client("exiting");
  FAILS(MPI_ERR_PROC_ABORTED, MPI_Recv(&value, 1, MPI_INT, 0, unused_tag, client.comm, MPI_STATUS_IGNORE));
  FAILS(MPI_ERR_PROC_ABORTED, MPI_Probe(MPI_ANY_SOURCE, unused_tag, client.comm, MPI_STATUS_IGNORE));
  OK(MPI_Recv(&value, 1, MPI_INT, 0, value_tag, client.comm, MPI_STATUS_IGNORE));
  assert_int_equal(value, 42);
  OK(MPI_Comm_free(&client.comm));
  expect_exit(client.pid, 0);
}

TEST(detaching_reports_a_lost_buffered_send) {
  void* address = NULL;
  int size = 0;
  Client client = accept_client("idle");
  OK(MPI_Buffer_attach(MPI_BUFFER_AUTOMATIC, 0));
  OK(MPI_Bsend(large_buffer, large_size, MPI_CHAR, 0, 0, client.comm));
  kill_client(client);
  FAILS(MPI_ERR_PROC_ABORTED, MPI_Probe(0, unused_tag, client.comm, MPI_STATUS_IGNORE));
  OK(MPI_Comm_attach_buffer(WORLD, MPI_BUFFER_AUTOMATIC, 0));
  OK(MPI_Comm_detach_buffer(WORLD, &address, &size));  // which lost nothing
  FAILS(MPI_ERR_PROC_ABORTED, MPI_Buffer_detach(&address, &size));
  OK(MPI_Buffer_detach(&address, &size));
  OK(MPI_Comm_free(&client.comm));
  reap_client(client);
}

// A server of its own, since it ends with the error. Returns 0 if MPI_Finalize reports the lost message.
static int run_finalizing_server(int uses_default_handler) {
  MPI_Request request;
  int is_finalized = 0;
  OK(MPI_Init(NULL, NULL));
  if (!uses_default_handler) OK(MPI_Comm_set_errhandler(WORLD, MPI_ERRORS_RETURN));
  const Client client = accept_client("idle");
  OK(MPI_Isend(large_buffer, large_size, MPI_CHAR, 0, 0, client.comm, &request));
  OK(MPI_Request_free(&request));
  kill_client(client);
  FAILS(MPI_ERR_PROC_ABORTED, MPI_Finalize());
  OK(MPI_Finalized(&is_finalized));
  return is_finalized ? 0 : 2;
}

TEST(finalize_reports_a_lost_message_through_the_handler) {
  const pid_t returning = start_job(0, "server", "", 0), fatal = start_job(0, "fatal server", "", 1);
  int status = 0;
  expect_exit(returning, 0);
  assert_int_equal(waitpid(fatal, &status, 0), fatal);
  assert_true(WIFEXITED(status) && WEXITSTATUS(status) != 0);
}

// One client finalizes, one is killed after it has disconnected, and one while it is connected.
static void serve_clients(int round_count) {
  for (int round = 0; round < round_count; ++round) {
    Client finalizing = accept_client("finalizing");
    OK(MPI_Comm_disconnect(&finalizing.comm));
    expect_exit(finalizing.pid, 0);

    Client disconnecting = accept_client("disconnecting");
    OK(MPI_Recv(large_buffer, large_size, MPI_CHAR, 0, large_tag, disconnecting.comm, MPI_STATUS_IGNORE));
    OK(MPI_Comm_disconnect(&disconnecting.comm));
    kill_client(disconnecting);
    reap_client(disconnecting);

    Client connected = accept_client("idle");
    kill_client(connected);
    reap_client(connected);
    OK(MPI_Comm_free(&connected.comm));
  }
}

static int count_peers(void) {
  static const char* const names[] = {"shared_memory_peers", "fabric_peers"};
  MPI_T_pvar_session session;
  int provided = 0, total = 0;
  OK(MPI_T_init_thread(MPI_THREAD_SINGLE, &provided));
  OK(MPI_T_pvar_session_create(&session));
  for (int i = 0; i < 2; ++i) {
    MPI_T_pvar_handle handle;
    unsigned long long value = 0;
    int index = 0, count = 0;
    OK(MPI_T_pvar_get_index(names[i], MPI_T_PVAR_CLASS_LEVEL, &index));
    OK(MPI_T_pvar_handle_alloc(session, index, NULL, &handle, &count));
    OK(MPI_T_pvar_read(session, handle, &value));
    total += (int)value;
  }
  OK(MPI_T_pvar_session_free(&session));
  OK(MPI_T_finalize());
  return total;
}

// The test's timeout ends this if a connection stays.
static void wait_until_no_peers(void) {
  for (int flag = 0; count_peers() > 0; usleep(1000)) OK(MPI_Iprobe(0, 0, WORLD, &flag, MPI_STATUS_IGNORE));
}

TEST(nothing_is_left_of_clients_that_have_gone) {
  serve_clients(1);
  wait_until_no_peers();
  const int descriptor_count = count_open_descriptors();
  // libfabric's own caches grow for a while, so its heap is checked in tests/unit/fabric.cpp.
  if (!is_fabric_forced()) {
    // malloc's caches count as used, so early passes may grow. A leak grows in every pass.
    const size_t tolerance = 1024;
    size_t before = 0, after = 0;
    for (int pass = 0; pass < 10 && (pass == 0 || after > before + tolerance); ++pass) {
      before = mallinfo2().uordblks;
      for (int round = 0; round < 20; ++round) serve_clients(1), wait_until_no_peers();
      after = mallinfo2().uordblks;
    }
    assert_in_range(after, 0, before + tolerance);
  }
  serve_clients(2);
  wait_until_no_peers();
  assert_in_range(count_open_descriptors(), 0, descriptor_count);
}

int main(int argc, char** argv) {
  if (argc > 1 && strstr(argv[1], "server") != NULL)
    return run_finalizing_server(strcmp(argv[1], "server") != 0);
  if (argc > 1) return run_client(argv[1], argv[2]);
  const struct CMUnitTest tests[] = {
      cmocka_unit_test(pending_operations_fail),
      cmocka_unit_test(later_operations_fail_but_delivered_messages_are_received),
      cmocka_unit_test(other_clients_are_unaffected),
      cmocka_unit_test(disconnect_completes_freed_requests),
      cmocka_unit_test(blocking_calls_fail_if_their_source_has_finalized),
      cmocka_unit_test(detaching_reports_a_lost_buffered_send),
      cmocka_unit_test(finalize_reports_a_lost_message_through_the_handler),
      cmocka_unit_test(nothing_is_left_of_clients_that_have_gone),
  };
  return run_on_all_ranks(tests, sizeof tests / sizeof *tests);
}
