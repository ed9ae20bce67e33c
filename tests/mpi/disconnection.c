// Jobs that disconnect, finalize or are killed while others continue. WEFT_PEER_TIMEOUT is 0 unless a test
// sets it, so no timeout can end a wait that should have completed.
//
// ranks: 1
// with: 1 WEFT_TRANSPORT=fabric
// abis: mpich
#include <signal.h>

#include "other_jobs.h"

// A batch exceeds a socket's buffer, and makes the receiver return flow-control credits.
enum { batch_size = 100, message_size = 60000 };
static char buffer[1 << 20];
static char port[MPI_MAX_PORT_NAME];

typedef struct {
  pid_t pid;
  MPI_Comm comm;
} Client;

static void open_port(void) {
  MPI_Info info = create_info("weft_this_host_only", is_fabric_forced() ? "false" : "true");
  OK(MPI_Open_port(info, port));
  OK(MPI_Info_free(&info));
}

static MPI_Comm accept_client(void) {
  MPI_Comm comm;
  OK(MPI_Comm_accept(port, MPI_INFO_NULL, 0, WORLD, &comm));
  return comm;
}

static MPI_Comm connect_to_port(const char* port_name, MPI_Comm local) {
  MPI_Comm comm;
  OK(MPI_Comm_connect(port_name, MPI_INFO_NULL, 0, local, &comm));
  return comm;
}

static Client start_client(const char* role) {
  if (port[0] == '\0') open_port();
  const pid_t pid = start_job(0, role, port, 0);
  return (Client){pid, accept_client()};
}

static void send_messages(int count, MPI_Comm comm) {
  for (int i = 0; i < count; ++i)
    OK(MPI_Send(memset(buffer, i, message_size), message_size, MPI_CHAR, 0, 0, comm));
}

static void receive_messages(int count, MPI_Comm comm, int delay_us) {
  for (int i = 0; i < count; ++i) {
    OK(MPI_Recv(buffer, message_size, MPI_CHAR, 0, 0, comm, MPI_STATUS_IGNORE));
    assert_int_equal(buffer[message_size - 1], (char)i);
    usleep(delay_us);
  }
}

static void poll_for(int milliseconds) {
  int found = 0;
  for (; milliseconds > 0; --milliseconds, usleep(1000))
    OK(MPI_Iprobe(0, 99, WORLD, &found, MPI_STATUS_IGNORE));
}

static void kill_job(pid_t pid) {
  assert_int_equal(kill(pid, SIGKILL), 0);
  assert_int_equal(waitpid(pid, NULL, 0), pid);
}

// Every job inherits a mask that blocks SIGUSR1.
static void wait_for_signal(void) {
  sigset_t signals;
  sigemptyset(&signals);
  sigaddset(&signals, SIGUSR1);
  assert_int_equal(sigwaitinfo(&signals, NULL), SIGUSR1);
}

// The roles of the other jobs

static void send_one_message(const char* port_name, MPI_Comm local) {
  MPI_Comm server = connect_to_port(port_name, local);
  send_messages(1, server);
  OK(MPI_Comm_disconnect(&server));
}

static void send_one_message_in_session(const char* port_name, int should_signal) {
  MPI_Session session;
  MPI_Group group;
  MPI_Comm world;
  OK(MPI_Session_init(MPI_INFO_NULL, MPI_ERRORS_RETURN, &session));
  OK(MPI_Group_from_session_pset(session, "mpi://WORLD", &group));
  OK(MPI_Comm_create_from_group(group, "client", MPI_INFO_NULL, MPI_ERRORS_RETURN, &world));
  if (should_signal) kill(getppid(), SIGUSR1);
  send_one_message(port_name, world);
  OK(MPI_Comm_free(&world));
  OK(MPI_Group_free(&group));
  OK(MPI_Session_finalize(&session));
}

static void run_client(const char* role, MPI_Comm server) {
  if (strcmp(role, "detached sender") == 0) {
    MPI_Request request;
    OK(MPI_Isend(memset(buffer, 7, sizeof buffer), sizeof buffer, MPI_CHAR, 0, 0, server, &request));
    OK(MPI_Request_free(&request));
  } else if (strcmp(role, "bulk sender") == 0) {
    send_messages(batch_size, server);
  } else if (strcmp(role, "delayed receiver") == 0) {
    wait_for_signal();
    receive_messages(2 * batch_size, server, 0);
  } else if (strcmp(role, "disconnecting receiver") == 0) {
    receive_messages(3, server, 0);
    OK(MPI_Comm_disconnect(&server));
    wait_for_signal();
  } else if (strcmp(role, "port owner") == 0) {
    open_port();
    OK(MPI_Send(port, sizeof port, MPI_CHAR, 0, 0, server));
  } else if (strcmp(role, "prober") == 0) {
    OK(MPI_Probe(0, 1, server, MPI_STATUS_IGNORE));
  } else if (strcmp(role, "idle") == 0) {
    wait_for_signal();
  }
}

static Client serve_disconnecting_receiver(void) {
  Client client = start_client("disconnecting receiver");
  send_messages(3, client.comm);
  OK(MPI_Comm_disconnect(&client.comm));
  return client;
}

static void run_finalizing_server(void) {
  const Client stopped = serve_disconnecting_receiver(), killed = serve_disconnecting_receiver();
  assert_int_equal(kill(stopped.pid, SIGSTOP), 0);
  kill_job(killed.pid);
  OK(MPI_Finalize());
  kill_job(stopped.pid);
}

static void run_server_with_timeout(void) {
  MPI_Request request;
  const Client finalized = start_client("idle");
  OK(MPI_Irecv(buffer, 1, MPI_CHAR, 0, 0, finalized.comm, &request));
  kill(finalized.pid, SIGUSR1);
  expect_exit(finalized.pid, 0);

  const pid_t queued = start_job(0, "idle", port, 0);
  poll_for(1500);
  kill_job(queued);
  poll_for(100);
  const Client next = start_client("bulk sender");
  receive_messages(batch_size, next.comm, 0);
  expect_exit(next.pid, 0);
  OK(MPI_Cancel(&request));
  OK(MPI_Wait(&request, MPI_STATUS_IGNORE));
}

static int run_role(const char* role, const char* port_name) {
  OK(MPI_Init(NULL, NULL));
  if (strcmp(role, "finalizing server") == 0) return run_finalizing_server(), 0;
  if (strcmp(role, "server with timeout") == 0) {
    run_server_with_timeout();
  } else if (strstr(role, "single sender") != NULL) {
    send_one_message(port_name, WORLD);
  } else {
    run_client(role, connect_to_port(port_name, WORLD));
  }
  OK(MPI_Finalize());
  if (strcmp(role, "reconnecting single sender") == 0) send_one_message_in_session(port_name, 0);
  if (strcmp(role, "restarting client") == 0) send_one_message_in_session(port_name, 1);
  return 0;
}

// The tests

static void receive_and_disconnect(MPI_Comm client) {
  OK(MPI_Probe(0, 0, client, MPI_STATUS_IGNORE));
  receive_messages(1, client, 0);
  OK(MPI_Comm_disconnect(&client));
}

static void serve_single_sender(void) {
  const Client sender = start_client("single sender");
  receive_and_disconnect(sender.comm);
  expect_exit(sender.pid, 0);
}

static void expect_cancelled(MPI_Request* request) {
  MPI_Status status;
  int cancelled = 0;
  OK(MPI_Wait(request, &status));
  OK(MPI_Test_cancelled(&status, &cancelled));
  assert_true(cancelled);
}

static void wait_for_client(Client client) {
  expect_exit(client.pid, 0);
  OK(MPI_Comm_free(&client.comm));
}

TEST(finalize_completes_pending_sends_to_another_job) {
  const Client client = start_client("detached sender");
  usleep(20000);
  OK(MPI_Recv(buffer, sizeof buffer, MPI_CHAR, 0, 0, client.comm, MPI_STATUS_IGNORE));
  assert_int_equal(buffer[sizeof buffer - 1], 7);
  wait_for_client(client);
}

TEST(a_slow_receiver_gets_every_message_of_a_finalized_job) {
  const Client client = start_client("bulk sender");
  receive_messages(batch_size, client.comm, 1000);
  wait_for_client(client);
}

// This process's messages to itself exceed its unexpected-message budget, so it sends the clients
// eager_pause.
TEST(a_paused_sender_can_disconnect) {
  enum { count = 1500 };
  static MPI_Request requests[count];
  static char self_buffer[message_size];
  int found = 0;
  for (int i = 0; i < count; ++i)
    OK(MPI_Isend(self_buffer, message_size, MPI_CHAR, 0, 0, WORLD, &requests[i]));
  MPI_Request last;
  OK(MPI_Isend(NULL, 0, MPI_CHAR, 0, 1, WORLD, &last));
  OK(MPI_Recv(NULL, 0, MPI_CHAR, 0, 1, WORLD, MPI_STATUS_IGNORE));
  OK(MPI_Wait(&last, MPI_STATUS_IGNORE));
  OK(MPI_Test(&requests[count - 1], &found, MPI_STATUS_IGNORE));
  assert_false(found);
  serve_single_sender();
  serve_single_sender();
  for (int i = 0; i < count; ++i)
    OK(MPI_Recv(buffer, message_size, MPI_CHAR, 0, 0, WORLD, MPI_STATUS_IGNORE));
  for (int i = 0; i < count; ++i) OK(MPI_Wait(&requests[i], MPI_STATUS_IGNORE));
}

TEST(disconnect_does_not_wait_for_a_third_job) {
  static char send_buffers[2 * batch_size][message_size];
  MPI_Request requests[2 * batch_size];
  const Client sender = start_client("single sender"), receiver = start_client("delayed receiver");
  for (int i = 0; i < 2 * batch_size; ++i)
    OK(MPI_Isend(memset(send_buffers[i], i, message_size), message_size, MPI_CHAR, 0, 0, receiver.comm,
                 &requests[i]));
  receive_and_disconnect(sender.comm);
  kill(receiver.pid, SIGUSR1);
  for (int i = 0; i < 2 * batch_size; ++i) OK(MPI_Wait(&requests[i], MPI_STATUS_IGNORE));
  expect_exit(sender.pid, 0);
  wait_for_client(receiver);
}

TEST(finalize_does_not_wait_for_disconnected_jobs) {
  expect_exit(start_job(0, "finalizing server", "", 0), 0);
}

TEST(a_process_can_finalize_and_reconnect) {
  const Client sender = start_client("reconnecting single sender");
  receive_and_disconnect(sender.comm);
  receive_and_disconnect(accept_client());
  expect_exit(sender.pid, 0);
}

// The client sends a signal when it has initialized MPI again.
TEST(a_send_does_not_reach_a_reinitialized_process) {
  if (is_fabric_forced()) return;
  MPI_Request request;
  const Client client = start_client("restarting client");
  wait_for_signal();
  OK(MPI_Issend(buffer, 1, MPI_CHAR, 0, 0, client.comm, &request));
  OK(MPI_Cancel(&request));
  expect_cancelled(&request);
  receive_and_disconnect(accept_client());
  wait_for_client(client);
}

// One client never polls, and the other has probed some of the messages. They exceed the capacity of a ring.
TEST(sends_to_a_job_that_finalizes_can_be_cancelled) {
  enum { count = 2000 };
  for (int has_probed = 0; has_probed < 2; ++has_probed) {
    const Client client = start_client(has_probed ? "prober" : "idle");
    MPI_Request requests[count];
    for (int i = 0; i < count; ++i) OK(MPI_Issend(buffer, 1000, MPI_CHAR, 0, i, client.comm, &requests[i]));
    OK(MPI_Cancel(&requests[0]));
    kill(client.pid, SIGUSR1);
    wait_for_client(client);
    for (int i = 1; i < count; ++i) OK(MPI_Cancel(&requests[i]));
    for (int i = 0; i < count; ++i) expect_cancelled(&requests[i]);
  }
}

// The prober finalizes with the first message in its unexpected queue, and before the second is sent.
TEST(ssend_to_a_job_that_finalizes_fails) {
  for (int is_large = 0; is_large < 2; ++is_large) {
    const int size = is_large ? sizeof buffer : 8;
    Client client = start_client("prober");
    FAILS(MPI_ERR_PROC_ABORTED, MPI_Ssend(buffer, size, MPI_CHAR, 0, 1, client.comm));
    expect_exit(client.pid, 0);
    assert_message(MPI_Ssend(buffer, size, MPI_CHAR, 0, 1, client.comm), "has finalized");
    OK(MPI_Comm_free(&client.comm));
  }
}

// Two requests start before the client finalizes, and two after.
TEST(issend_to_a_job_that_finalizes_stays_pending_and_an_eager_send_completes) {
  MPI_Request requests[4];
  Client client = start_client("prober");
  for (int i = 0; i < 4; ++i) {
    OK(MPI_Issend(buffer, i % 2 ? sizeof buffer : 8, MPI_CHAR, 0, 0, client.comm, &requests[i]));
    if (i != 1) continue;
    OK(MPI_Send(buffer, 8, MPI_CHAR, 0, 1, client.comm));
    FAILS(MPI_ERR_PROC_ABORTED, MPI_Ssend(NULL, 0, MPI_CHAR, 0, 0, client.comm));
    expect_exit(client.pid, 0);
  }
  OK(MPI_Send(buffer, 8, MPI_CHAR, 0, 0, client.comm));
  poll_for(20);
  for (int i = 0; i < 4; ++i) {
    int is_complete = 1;
    OK(MPI_Test(&requests[i], &is_complete, MPI_STATUS_IGNORE));
    assert_false(is_complete);
    OK(MPI_Cancel(&requests[i]));
    expect_cancelled(&requests[i]);
  }
  OK(MPI_Comm_free(&client.comm));
}

TEST(the_port_of_a_job_that_has_finalized_is_closed) {
  char port_name[MPI_MAX_PORT_NAME];
  MPI_Comm comm;
  const Client owner = start_client("port owner");
  OK(MPI_Recv(port_name, sizeof port_name, MPI_CHAR, 0, 0, owner.comm, MPI_STATUS_IGNORE));
  for (int attempt = 0; attempt < 2; ++attempt) {
    FAILS(MPI_ERR_PORT, MPI_Comm_connect(port_name, MPI_INFO_NULL, 0, WORLD, &comm));
    if (attempt == 0) wait_for_client(owner);
  }
}

TEST(killed_clients_leak_no_descriptors) {
  if (is_fabric_forced()) return;
  const int initial_count = count_open_descriptors();
  for (int round = 0; round < 10; ++round) kill_job(serve_disconnecting_receiver().pid);
  // Deaths are detected at intervals.
  for (int attempt = 0; attempt < 1000 && count_open_descriptors() > initial_count; ++attempt) poll_for(10);
  assert_in_range(count_open_descriptors(), 0, initial_count);
}

TEST(a_server_survives_a_finalized_client_and_a_killed_pending_client) {
  setenv("WEFT_PEER_TIMEOUT", "2", 1);
  const pid_t server = start_job(0, "server with timeout", "", 0);
  setenv("WEFT_PEER_TIMEOUT", "0", 1);
  expect_exit(server, 0);
}

int main(int argc, char** argv) {
  if (argc > 1) return run_role(argv[1], argv[2]);
  sigset_t signals;
  sigemptyset(&signals);
  sigaddset(&signals, SIGUSR1);
  sigprocmask(SIG_BLOCK, &signals, NULL);
  setenv("WEFT_PEER_TIMEOUT", "0", 1);
  const struct CMUnitTest tests[] = {
      cmocka_unit_test(finalize_completes_pending_sends_to_another_job),
      cmocka_unit_test(a_slow_receiver_gets_every_message_of_a_finalized_job),
      cmocka_unit_test(a_paused_sender_can_disconnect),
      cmocka_unit_test(disconnect_does_not_wait_for_a_third_job),
      cmocka_unit_test(a_process_can_finalize_and_reconnect),
      cmocka_unit_test(a_send_does_not_reach_a_reinitialized_process),
      cmocka_unit_test(sends_to_a_job_that_finalizes_can_be_cancelled),
      cmocka_unit_test(ssend_to_a_job_that_finalizes_fails),
      cmocka_unit_test(issend_to_a_job_that_finalizes_stays_pending_and_an_eager_send_completes),
      cmocka_unit_test(the_port_of_a_job_that_has_finalized_is_closed),
      cmocka_unit_test(killed_clients_leak_no_descriptors),
      cmocka_unit_test(finalize_does_not_wait_for_disconnected_jobs),
      cmocka_unit_test(a_server_survives_a_finalized_client_and_a_killed_pending_client),
  };
  return run_on_all_ranks(tests, sizeof tests / sizeof *tests);
}
