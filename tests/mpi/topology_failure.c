// MPI_Dist_graph_create returns on every surviving rank, wherever in the call another rank is killed.
//
// ranks: 3
// abis: mpich
#include <sys/time.h>

#include "other_jobs.h"

// Each rank sends an edge to every rank.
static int create_complete_graph(MPI_Comm comm) {
  int own_rank = 0, size = 0;
  MPI_Comm graph;
  OK(MPI_Comm_rank(comm, &own_rank));
  OK(MPI_Comm_size(comm, &size));
  const int code = MPI_Dist_graph_create(comm, 1, &own_rank, &size, (int[]){0, 1, 2, 3}, MPI_UNWEIGHTED,
                                         MPI_INFO_NULL, 0, &graph);
  if (code == MPI_SUCCESS) OK(MPI_Comm_free(&graph));
  return code;
}

// Runs until SIGALRM kills it.
static _Noreturn void run_client(const char* lifetime_us, const char* port_name) {
  MPI_Comm server, merged;
  OK(MPI_Init(NULL, NULL));
  OK(MPI_Comm_connect(port_name, MPI_INFO_NULL, 0, WORLD, &server));
  OK(MPI_Intercomm_merge(server, 1, &merged));
  OK(create_complete_graph(merged));
  setitimer(ITIMER_REAL, &(struct itimerval){.it_value.tv_usec = strtol(lifetime_us, NULL, 10)}, NULL);
  for (;;) OK(create_complete_graph(merged));
}

TEST(a_lost_rank_fails_the_constructor) {
  char port_name[MPI_MAX_PORT_NAME], lifetime_us[16];
  uint64_t seed = 1;
  if (rank == 0) OK(MPI_Open_port(MPI_INFO_NULL, port_name));
  for (int round = 0; round < 8; ++round) {
    MPI_Comm client, merged;
    snprintf(lifetime_us, sizeof lifetime_us, "%d", 1 + random_below(&seed, 2000));
    const pid_t pid = rank == 0 ? start_job(0, lifetime_us, port_name, 0) : 0;
    OK(MPI_Comm_accept(port_name, MPI_INFO_NULL, 0, WORLD, &client));
    OK(MPI_Intercomm_merge(client, 0, &merged));
    for (int has_failed = 0; !has_failed;) {
      const int code = create_complete_graph(merged);
      has_failed = code != MPI_SUCCESS;
      if (has_failed) FAILS(MPI_ERR_PROC_ABORTED, code);
      OK(MPI_Allreduce(MPI_IN_PLACE, &has_failed, 1, MPI_INT, MPI_LOR, WORLD));
    }
    OK(MPI_Comm_free(&merged));
    OK(MPI_Comm_free(&client));
    if (rank == 0) assert_int_equal(waitpid(pid, NULL, 0), pid);
  }
  if (rank == 0) OK(MPI_Close_port(port_name));
}

int main(int argc, char** argv) {
  if (argc > 2) run_client(argv[1], argv[2]);
  const struct CMUnitTest tests[] = {cmocka_unit_test(a_lost_rank_fails_the_constructor)};
  return run_on_all_ranks(tests, sizeof tests / sizeof *tests);
}
