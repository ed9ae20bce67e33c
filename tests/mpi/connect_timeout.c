// A client that times out at a port, and the server that accepts later.
//
// ranks: 2
// fabric: 2
// mixed: 2
#include "members.h"

enum { server = 0, client = 1 };

static void open_shared_port(char* port) {
  if (rank == server) OK(MPI_Open_port(MPI_INFO_NULL, port));
  OK(MPI_Bcast(port, MPI_MAX_PORT_NAME, MPI_CHAR, server, WORLD));
}

static int connect_with_timeout(const char* port, const char* seconds, MPI_Comm* comm) {
  MPI_Info info = create_info("timeout", seconds);
  const int code = MPI_Comm_connect(port, info, 0, MPI_COMM_SELF, comm);
  OK(MPI_Info_free(&info));
  return code;
}

static void check_and_disconnect(MPI_Comm* comm) {
  int remote_rank = -1;
  OK(MPI_Allreduce(&rank, &remote_rank, 1, MPI_INT, MPI_SUM, *comm));
  assert_int_equal(remote_rank, 1 - rank);
  OK(MPI_Comm_disconnect(comm));
}

TEST(accept_skips_the_clients_that_timed_out) {
  char port[MPI_MAX_PORT_NAME] = "";
  MPI_Comm comm;
  open_shared_port(port);
  if (rank == client) {
    FAILS(MPI_ERR_PORT, connect_with_timeout(port, "0", &comm));
    assert_message(connect_with_timeout(port, "1", &comm), "timeout of 1 s");
  }
  OK(MPI_Barrier(WORLD));
  // An invalid value is ignored.
  OK(rank == server ? MPI_Comm_accept(port, MPI_INFO_NULL, 0, MPI_COMM_SELF, &comm)
                    : connect_with_timeout(port, "-1", &comm));
  check_and_disconnect(&comm);
  if (rank == server) OK(MPI_Close_port(port));
}

// Either side may be first, but they must agree on whether an attempt succeeded.
TEST(a_timeout_that_races_with_accept_loses_no_connection) {
  char port[MPI_MAX_PORT_NAME] = "";
  open_shared_port(port);
  for (int round = 0; round < 20; ++round) {
    MPI_Comm comm;
    if (rank == server) OK(MPI_Comm_accept(port, MPI_INFO_NULL, 0, MPI_COMM_SELF, &comm));
    for (int attempt = 0, code = MPI_ERR_PORT; rank == client && code != MPI_SUCCESS; ++attempt) {
      code = connect_with_timeout(port, attempt < 5 ? "0" : "100", &comm);
      if (code != MPI_SUCCESS) assert_message(code, "timeout of 0 s");
    }
    check_and_disconnect(&comm);
  }
  if (rank == server) OK(MPI_Close_port(port));
}

RUN_TESTS(cmocka_unit_test(accept_skips_the_clients_that_timed_out),
          cmocka_unit_test(a_timeout_that_races_with_accept_loses_no_connection))
