// Spawning, connecting and joining jobs.
// ranks: 1 3
// fabric: 1
#include <sys/socket.h>

#include "other_jobs.h"

static char special_argument[] = "two words,\na=line %41 endcmd\n";

// Every pair exchanges a message above the eager limit, and then all call a collective.
static void check_communication(MPI_Comm comm) {
  enum { length = 50000 };
  static int send_buffer[length], receive_buffer[length];
  int local_rank = 0, peer_count = 0, inter = 0, sum = 0;
  OK(MPI_Comm_rank(comm, &local_rank));
  OK(MPI_Comm_test_inter(comm, &inter));
  OK(inter ? MPI_Comm_remote_size(comm, &peer_count) : MPI_Comm_size(comm, &peer_count));
  for (int i = 0; i < length; ++i) send_buffer[i] = local_rank + i;
  for (int peer = 0; peer < peer_count; ++peer) {
    OK(MPI_Sendrecv(send_buffer, length, MPI_INT, peer, 0, receive_buffer, length, MPI_INT, peer, 0, comm,
                    MPI_STATUS_IGNORE));
    assert_true(receive_buffer[0] == peer && receive_buffer[length - 1] == peer + length - 1);
  }
  OK(MPI_Allreduce(&local_rank, &sum, 1, MPI_INT, MPI_SUM, comm));
  assert_int_equal(sum, peer_count * (peer_count - 1) / 2);
}

static void check_and_disconnect(MPI_Comm* inter, int remote_size) {
  MPI_Comm merged;
  int size = 0;
  OK(MPI_Comm_remote_size(*inter, &size));
  if (remote_size > 0) assert_int_equal(size, remote_size);
  check_communication(*inter);
  OK(MPI_Intercomm_merge(*inter, 0, &merged));
  check_communication(merged);
  OK(MPI_Comm_disconnect(&merged));
  OK(MPI_Comm_disconnect(inter));
  assert_true(*inter == MPI_COMM_NULL);
}

static MPI_Comm spawn_children(MPI_Comm comm, int size, char* role) {
  MPI_Comm children;
  OK(MPI_Comm_spawn(get_program_path(), (char*[]){role, NULL}, size, MPI_INFO_NULL, 0, comm, &children,
                    MPI_ERRCODES_IGNORE));
  return children;
}

static int is_libfabric_loaded(void) {
  char line[512];
  int found = 0;
  FILE* maps = fopen("/proc/self/maps", "r");
  while (fgets(line, sizeof line, maps) != NULL) found |= strstr(line, "/libfabric.so") != NULL;
  fclose(maps);
  return found;
}

// The roles of the other jobs

static void run_inspecting_child(MPI_Comm parent, char** arguments) {
  char buffer[4096];
  int *appnum = NULL, flag = 0;
  MPI_Comm queried_parent;
  OK(MPI_Comm_get_parent(&queried_parent));
  assert_true(queried_parent == parent);
  OK(MPI_Comm_get_name(parent, buffer, &flag));
  assert_string_equal(buffer, "MPI_COMM_PARENT");
  OK(MPI_Comm_get_attr(WORLD, MPI_APPNUM, &appnum, &flag));
  assert_int_equal(*appnum, rank > 0);
  assert_string_equal(arguments[0], rank > 0 ? "" : special_argument);
  assert_null(arguments[1]);
  assert_string_equal(getcwd(buffer, sizeof buffer), rank > 0 ? "/usr" : "/");
  check_and_disconnect(&parent, 0);
  OK(MPI_Comm_get_parent(&queried_parent));
  assert_true(queried_parent == MPI_COMM_NULL);
  assert_int_equal(is_libfabric_loaded(), is_fabric_forced());
}

// Connects two spawned jobs that have no communicator in common. Rank 0 of `local` leads its group.
static void check_intercomm_create(MPI_Comm local, MPI_Comm peer_comm, int remote_leader) {
  MPI_Comm inter;
  OK(MPI_Intercomm_create(local, 0, peer_comm, remote_leader, 5, &inter));
  check_and_disconnect(&inter, 0);
}

static void run_client(const char* service) {
  char port[MPI_MAX_PORT_NAME] = "";
  MPI_Comm server;
  if (rank == ranks - 1) OK(MPI_Lookup_name(service, MPI_INFO_NULL, port));
  OK(MPI_Comm_connect(port, MPI_INFO_NULL, ranks - 1, WORLD, &server));
  check_and_disconnect(&server, 0);
  assert_int_equal(is_libfabric_loaded(), is_fabric_forced());
}

static int run_role(const char* role, char** arguments) {
  MPI_Comm parent, comm;
  if (strcmp(role, "no MPI") == 0) return 0;
  OK(MPI_Init(NULL, NULL));
  OK(MPI_Comm_rank(WORLD, &rank));
  OK(MPI_Comm_size(WORLD, &ranks));
  OK(MPI_Comm_get_parent(&parent));
  if (strcmp(role, "inspecting child") == 0) {
    run_inspecting_child(parent, arguments);
  } else if (strcmp(role, "child") == 0) {
    check_and_disconnect(&parent, 0);
  } else if (strcmp(role, "parent") == 0) {
    comm = spawn_children(WORLD, 2, arguments[0]);
    check_and_disconnect(&comm, 2);
  } else if (strcmp(role, "merged child") == 0) {
    OK(MPI_Intercomm_merge(parent, 1, &comm));
    check_intercomm_create(comm, MPI_COMM_NULL, 0);
  } else if (strcmp(role, "remote child") == 0) {
    check_intercomm_create(WORLD, parent, 0);
  } else if (strcmp(role, "client") == 0) {
    run_client(arguments[0]);
  } else {
    OK(MPI_Comm_join(atoi(arguments[0]), &comm));
    check_and_disconnect(&comm, 1);
  }
  return MPI_Finalize();
}

// The tests

TEST(children_get_their_arguments_and_directories) {
  char* commands[] = {get_program_path(), get_program_path()};
  char** arguments[] = {(char*[]){"inspecting child", special_argument, NULL},
                        (char*[]){"inspecting child", "", NULL}};
  const int sizes[] = {1, 2}, root = ranks - 1;
  int codes[] = {-1, -1, -1, -1};
  MPI_Info infos[] = {MPI_INFO_NULL, create_info("wdir", "usr")};
  MPI_Comm children;
  OK(MPI_Comm_get_parent(&children));
  assert_true(children == MPI_COMM_NULL);
  assert_int_equal(chdir("/"), 0);
  OK(MPI_Comm_spawn_multiple(rank == root ? 2 : -1, rank == root ? commands : NULL, arguments, sizes, infos,
                             root, WORLD, &children, codes));
  assert_memory_equal(codes, ((int[]){MPI_SUCCESS, MPI_SUCCESS, MPI_SUCCESS, -1}), sizeof codes);
  check_and_disconnect(&children, 3);
  assert_int_equal(is_libfabric_loaded(), is_fabric_forced());
  OK(MPI_Info_free(&infos[1]));
}

TEST(a_failed_spawn_returns_an_error_on_every_rank) {
  MPI_Comm children;
  int codes[] = {-1, -1, -1};
  const int code =
      MPI_Comm_spawn("./no_such thing", MPI_ARGV_NULL, 2, MPI_INFO_NULL, 0, WORLD, &children, codes);
  FAILS(MPI_ERR_SPAWN, code);
  assert_message(code, "cannot run ./no_such thing");
  assert_memory_equal(codes, ((int[]){MPI_ERR_SPAWN, MPI_ERR_SPAWN, -1}), sizeof codes);
  FAILS(MPI_ERR_ARG, MPI_Comm_spawn("true", MPI_ARGV_NULL, -1, MPI_INFO_NULL, 0, WORLD, &children, codes));
  FAILS(MPI_ERR_ROOT,
        MPI_Comm_spawn("true", MPI_ARGV_NULL, 1, MPI_INFO_NULL, ranks, WORLD, &children, codes));
  if (ranks == 1 && !is_fabric_forced()) expect_exit(start_job(1, "parent", "no MPI", 1), 1);
}

TEST(intercomm_create_connects_unconnected_jobs) {
  MPI_Comm merged_child = spawn_children(WORLD, 1, "merged child"), merged;
  MPI_Comm remote_children = spawn_children(WORLD, is_fabric_forced() ? 1 : 2, "remote child");
  OK(MPI_Intercomm_merge(merged_child, 0, &merged));
  check_intercomm_create(merged, remote_children, 0);
  OK(MPI_Comm_free(&merged));
  OK(MPI_Comm_free(&merged_child));
  OK(MPI_Comm_free(&remote_children));
}

TEST(disconnected_children_leak_no_descriptors) {
  if (is_fabric_forced() || ranks > 1) return;
  const int before = count_open_descriptors();
  for (int round = 0; round < 20; ++round) {
    MPI_Comm child = spawn_children(WORLD, 1, "child");
    check_and_disconnect(&child, 1);
  }
  assert_in_range(count_open_descriptors(), 0, before + 10);
}

TEST(a_program_without_a_launcher_can_spawn) {
  if (ranks == 1 && !is_fabric_forced()) expect_exit(start_job(0, "parent", "child", 0), 0);
}

TEST(separate_jobs_connect_through_a_published_name) {
  char port[MPI_MAX_PORT_NAME] = "", found[MPI_MAX_PORT_NAME], service[64];
  MPI_Comm client;
  MPI_Info info = create_info("weft_this_host_only", is_fabric_forced() ? "false" : "true");
  pid_t jobs[2] = {0};
  const int client_count = is_fabric_forced() ? 1 : 2;
  snprintf(service, sizeof service, "a service=%d", getpid());
  if (rank == 0) {
    OK(MPI_Open_port(info, port));
    OK(MPI_Publish_name(service, MPI_INFO_NULL, port));
    FAILS(MPI_ERR_SERVICE, MPI_Publish_name(service, MPI_INFO_NULL, port));
    OK(MPI_Lookup_name(service, MPI_INFO_NULL, found));
    assert_string_equal(found, port);
    for (int i = 0; i < client_count; ++i) jobs[i] = start_job(2 * i, "client", service, 0);
  }
  for (int i = 0; i < client_count; ++i) {
    OK(MPI_Comm_accept(port, MPI_INFO_NULL, 0, WORLD, &client));
    check_and_disconnect(&client, 0);
  }
  if (rank == 0) {
    for (int i = 0; i < client_count; ++i) expect_exit(jobs[i], 0);
    FAILS(MPI_ERR_SERVICE, MPI_Unpublish_name(service, MPI_INFO_NULL, "another port"));
    OK(MPI_Unpublish_name(service, MPI_INFO_NULL, port));
    FAILS(MPI_ERR_NAME, MPI_Lookup_name(service, MPI_INFO_NULL, found));
    OK(MPI_Close_port(port));
    OK(MPI_Close_port(port));
  }
  FAILS(MPI_ERR_PORT, MPI_Comm_connect(port, MPI_INFO_NULL, 0, WORLD, &client));
  FAILS(MPI_ERR_PORT, MPI_Comm_accept(port, MPI_INFO_NULL, 0, WORLD, &client));
  FAILS(MPI_ERR_PORT, MPI_Comm_connect("weft:1:zz", MPI_INFO_NULL, 0, WORLD, &client));
  OK(MPI_Info_free(&info));
}

TEST(join_connects_two_programs_and_leaves_the_socket_empty) {
  int sockets[2];
  char buffer[32] = "not a valid handshake";
  MPI_Comm comm;
  if (rank != 0) return;
  assert_int_equal(socketpair(AF_UNIX, SOCK_STREAM, 0, sockets), 0);
  assert_int_equal(write(sockets[1], buffer, 16), 16);
  FAILS(MPI_ERR_PORT, MPI_Comm_join(sockets[0], &comm));
  assert_int_equal(read(sockets[1], buffer, sizeof buffer), 16);
  FAILS(MPI_ERR_ARG, MPI_Comm_join(-1, &comm));

  snprintf(buffer, sizeof buffer, "%d", sockets[1]);
  const pid_t job = start_job(0, "joiner", buffer, 0);
  OK(MPI_Comm_join(sockets[0], &comm));
  check_and_disconnect(&comm, 1);
  expect_exit(job, 0);
  for (int i = 0; i < 2; ++i) assert_int_equal(recv(sockets[i], buffer, 1, MSG_DONTWAIT), -1);
  for (int i = 0; i < 2; ++i) assert_int_equal(close(sockets[i]), 0);
}

int main(int argc, char** argv) {
  if (argc > 1) return run_role(argv[1], argv + 2);
  const struct CMUnitTest tests[] = {
      cmocka_unit_test(children_get_their_arguments_and_directories),
      cmocka_unit_test(a_failed_spawn_returns_an_error_on_every_rank),
      cmocka_unit_test(intercomm_create_connects_unconnected_jobs),
      cmocka_unit_test(disconnected_children_leak_no_descriptors),
      cmocka_unit_test(a_program_without_a_launcher_can_spawn),
      cmocka_unit_test(separate_jobs_connect_through_a_published_name),
      cmocka_unit_test(join_connects_two_programs_and_leaves_the_socket_empty),
  };
  return run_on_all_ranks(tests, sizeof tests / sizeof *tests);
}
