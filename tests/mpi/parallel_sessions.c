// Threads with a progress context each, in a program that has only sessions.
//
// ranks: 2
// with: 2 WEFT_PROGRESS_CONTEXTS=5
// abis: mpich
#include "workers.h"

static MPI_Comm open_session(MPI_Session* session, const char* tag) {
  MPI_Info info;
  MPI_Group group;
  MPI_Comm comm;
  OK(MPI_Info_create(&info));
  OK(MPI_Info_set(info, "thread_level", "MPI_THREAD_MULTIPLE"));
  OK(MPI_Session_init(info, MPI_ERRORS_RETURN, session));
  OK(MPI_Info_free(&info));
  OK(MPI_Group_from_session_pset(*session, "mpi://WORLD", &group));
  OK(MPI_Comm_create_from_group(group, tag, MPI_INFO_NULL, MPI_ERRORS_RETURN, &comm));
  OK(MPI_Group_free(&group));
  return comm;
}

static MPI_Comm all_ranks;

static void run_session_step(const Worker* worker, int kind, int step, int length, const int* out, int* in) {
  MPI_Session session;
  MPI_Comm parent =
      kind == 0 ? open_session(&session, (char[]){(char)('a' + worker->index), 0}) : worker->comm;
  MPI_Comm comm;
  OK(MPI_Comm_dup(parent, &comm));
  OK(MPI_Allreduce(out, in, length, MPI_INT, MPI_SUM, comm));
  check_sums(in, length, step);
  OK(MPI_Comm_disconnect(&comm));
  if (kind != 0) return;
  OK(MPI_Comm_free(&parent));
  OK(MPI_Session_finalize(&session));
}

TEST(sessions_begin_and_end_while_others_communicate) {
  create_workers_on(all_ranks);
  run_random_steps(run_session_step, 2, 30);
  free_workers();
}

int main(void) {
  setenv("CMOCKA_TEST_ABORT", "1", 1);
  MPI_Session session;
  all_ranks = open_session(&session, "all ranks");
  OK(MPI_Comm_rank(all_ranks, &rank));
  OK(MPI_Comm_size(all_ranks, &ranks));
  if (rank != 0) assert_non_null(freopen("/dev/null", "w", stdout));
  const struct CMUnitTest tests[] = {cmocka_unit_test(sessions_begin_and_end_while_others_communicate)};
  const int failure_count = cmocka_run_group_tests(tests, NULL, NULL);
  OK(MPI_Comm_free(&all_ranks));
  OK(MPI_Session_finalize(&session));
  return failure_count;
}
