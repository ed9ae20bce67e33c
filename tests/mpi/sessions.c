// ranks: 1 3
// mixed: 3
#include "other_jobs.h"

static MPI_Session open_session(void) {
  MPI_Session session;
  OK(MPI_Session_init(MPI_INFO_NULL, MPI_ERRORS_RETURN, &session));
  return session;
}

static MPI_Comm create_communicator(MPI_Session session, const char* set) {
  MPI_Group group;
  MPI_Comm comm;
  OK(MPI_Group_from_session_pset(session, set, &group));
  OK(MPI_Comm_create_from_group(group, set, MPI_INFO_NULL, MPI_ERRORS_RETURN, &comm));
  OK(MPI_Group_free(&group));
  return comm;
}

static void use_and_close(MPI_Session session) {
  MPI_Comm comm = create_communicator(session, "mpi://WORLD");
  int size = 0, sum = 1;
  OK(MPI_Comm_size(comm, &size));
  OK(MPI_Allreduce(MPI_IN_PLACE, &sum, 1, MPI_INT, MPI_SUM, comm));
  assert_int_equal(sum, size);
  OK(MPI_Comm_free(&comm));
  OK(MPI_Session_finalize(&session));
  assert_true(session == MPI_SESSION_NULL);
}

TEST(process_sets_are_listed_and_described) {
  MPI_Session session = open_session();
  int count = 0, length = 0;
  char name[MPI_MAX_PSET_NAME_LEN], size[16];
  OK(MPI_Session_get_num_psets(session, MPI_INFO_NULL, &count));
  assert_int_equal(count, 3);
  const int ranks_of_even_node = getenv("WEFT_IMITATE_NODES") != NULL ? 2 : ranks;
  const Members world = get_world_members(), self = {1, {rank}}, node = {ranks_of_even_node, {0, 1, 2}};
  const Members* members[] = {&world, &self, rank < node.size ? &node : &self};
  for (int i = 0; i < count; ++i, length = 0) {
    MPI_Info info;
    OK(MPI_Session_get_nth_pset(session, MPI_INFO_NULL, i, &length, NULL));
    OK(MPI_Session_get_nth_pset(session, MPI_INFO_NULL, i, &length, name));
    assert_int_equal(length, strlen(name) + 1);
    OK(MPI_Session_get_pset_info(session, name, &info));
    snprintf(size, sizeof size, "%d", members[i]->size);
    expect_info(info, "mpi_size", size);
    expect_and_free(create_communicator(session, name), members[i], NULL);
#ifdef MPI_COMM_TYPE_RESOURCE_GUIDED
    MPI_Comm whole = create_communicator(session, "mpi://WORLD"), part;
    OK(MPI_Info_set(info, "mpi_pset_name", name));
    OK(MPI_Comm_split_type(whole, MPI_COMM_TYPE_RESOURCE_GUIDED, 0, info, &part));
    expect_and_free(part, members[i], NULL);
    OK(MPI_Comm_free(&whole));
#endif
    OK(MPI_Info_free(&info));
  }
  MPI_Group group;
  FAILS(MPI_ERR_ARG, MPI_Session_get_nth_pset(session, MPI_INFO_NULL, count, &length, name));
  assert_message(MPI_Group_from_session_pset(session, "mpi://MARS", &group), "pset_name is 'mpi://MARS'");
  OK(MPI_Session_finalize(&session));
}

static int errors;
static void count_error(MPI_Session* session, int* code, ...) {
  errors += session != NULL && *code != MPI_SUCCESS;
}

TEST(the_given_handler_and_level_are_used) {
  MPI_Session session;
  MPI_Errhandler handler;
  MPI_Group group;
  MPI_Info info = create_info("thread_level", "all of them"), used;
  OK(MPI_Session_create_errhandler(count_error, &handler));
  FAILS(MPI_ERR_INFO_VALUE, MPI_Session_init(info, handler, &session));
  OK(MPI_Info_set(info, "thread_level", "MPI_THREAD_FUNNELED"));
  OK(MPI_Session_init(info, handler, &session));
  OK(MPI_Errhandler_free(&handler));
  FAILS(MPI_ERR_ARG, MPI_Group_from_session_pset(session, "", &group));
  assert_int_equal(errors, 2);
  OK(MPI_Session_get_info(session, &used));
  expect_info(used, "thread_level", "MPI_THREAD_FUNNELED");
  OK(MPI_Info_free(&used));
  OK(MPI_Info_free(&info));
  const MPI_Session stale = session;
  use_and_close(session);
  FAILS(MPI_ERR_SESSION, MPI_Session_get_info(stale, &used));
}

#ifdef MPI_BUFFER_AUTOMATIC
TEST(derived_communicators_use_the_sessions_buffer) {
  MPI_Session session = open_session();
  MPI_Comm whole = create_communicator(session, "mpi://WORLD"), part, again;
  MPI_Group group;
  int actual = -1;
  OK(MPI_Comm_split(whole, rank, 0, &part));
  OK(MPI_Comm_group(part, &group));
  OK(MPI_Comm_create_from_group(group, "again", MPI_INFO_NULL, MPI_ERRORS_RETURN, &again));
  OK(MPI_Session_attach_buffer(session, MPI_BUFFER_AUTOMATIC, 0));
  FAILS(MPI_ERR_BUFFER, MPI_Bsend(&rank, 1, MPI_INT, rank, 0, WORLD));
  MPI_Comm comms[] = {part, again};
  for (int i = 0; i < 2; ++i) {
    OK(MPI_Bsend(&i, 1, MPI_INT, 0, 0, comms[i]));
    OK(MPI_Recv(&actual, 1, MPI_INT, 0, 0, comms[i], MPI_STATUS_IGNORE));
    assert_int_equal(actual, i);
    OK(MPI_Comm_free(&comms[i]));
  }
  OK(MPI_Group_free(&group));
  OK(MPI_Comm_free(&whole));
  OK(MPI_Session_finalize(&session));
}
#endif

static const char *exit_handler_steps, *destructor_steps;
static int run_steps(const char* steps);

static void run_exit_handler_steps(void) { run_steps(exit_handler_steps); }

__attribute__((destructor)) static void run_destructor_steps(void) {
  if (destructor_steps != NULL) run_steps(destructor_steps);
}

// Each character is a step:
//   I F  MPI_Init and MPI_Finalize
//   ( )  the start and the end of a session
//   0    a session of rank 0 alone
//   f    a forked child that exits
//   x    a failure of rank 0
//   a    the registration of an exit handler, which runs the steps after '|'
//   ~    a return; a destructor runs the remaining steps
static int run_steps(const char* steps) {
  static MPI_Session sessions[4];
  static int open, world_used;
  int flag = -1;
  const char* pmi_rank = getenv("PMI_RANK");
  const int first = pmi_rank == NULL || strcmp(pmi_rank, "0") == 0;
  for (; *steps != '\0' && *steps != '|'; ++steps) {
    if (*steps == '~') {
      destructor_steps = steps + 1;
      break;
    }
    if (*steps == 'a') {
      exit_handler_steps = strchr(steps, '|') + 1;
      assert_int_equal(atexit(run_exit_handler_steps), 0);
    }
    if (*steps == 'I') OK(MPI_Init(NULL, NULL));
    if (*steps == 'F') OK(MPI_Finalize());
    if (*steps == '(') sessions[open++] = open_session();
    if (*steps == ')') use_and_close(sessions[--open]);
    if (*steps == '0' && first) {
      sessions[open] = open_session();
      OK(MPI_Session_finalize(&sessions[open]));
    }
    if (*steps == 'f') {
      const pid_t child = fork();
      if (child == 0) exit(0);
      expect_exit(child, 0);
    }
    if (*steps == 'x' && first) return 3;
    world_used |= *steps == 'I';
    OK(MPI_Initialized(&flag));
    assert_int_equal(flag, world_used);
  }
  return 0;
}

TEST(sessions_and_the_world_model_come_in_any_order) {
  static const char* const orders[] = {"(I)F()", "()f(())", "(IF)",  "I(F)()",
                                       "IF()()", "()IF",    "I0F()", "()0"};
  const int count = getenv("WEFT_IMITATE_NODES") != NULL ? 1 : sizeof orders / sizeof *orders;
  for (int i = 0; i < count && rank == 0; ++i)
    expect_exit(start_job(ranks > 1 ? ranks : 0, orders[i], NULL, 0), 0);
  if (rank == 0 && count > 1 && ranks > 1) expect_exit(start_job(ranks, "()x()", NULL, 1), 3);
}

TEST(mpi_may_be_finalized_during_exit) {
  static const char* const orders[] = {"Ia()|F", "aI()|F", "I()a|F", "aI0|F", "a(|)",    "(a|)",  "a(I|)F",
                                       "aI(F|)", "a()|()", "a|I()F", "I()~F", "aI(|F~)", "aI0~F|"};
  if (rank != 0 || ranks == 1) return;
  const int count = getenv("WEFT_IMITATE_NODES") != NULL ? 5 : sizeof orders / sizeof *orders;
  for (int i = 0; i < count; ++i) expect_exit(start_job(ranks, orders[i], NULL, 0), 0);
  expect_exit(start_job(ranks, "a(x|)", NULL, 1), 3);
}

int main(int argc, char** argv) {
  if (argc > 1) return run_steps(argv[1]);
  const struct CMUnitTest tests[] = {
      cmocka_unit_test(process_sets_are_listed_and_described),
      cmocka_unit_test(the_given_handler_and_level_are_used),
#ifdef MPI_BUFFER_AUTOMATIC
      cmocka_unit_test(derived_communicators_use_the_sessions_buffer),
#endif
      cmocka_unit_test(sessions_and_the_world_model_come_in_any_order),
      cmocka_unit_test(mpi_may_be_finalized_during_exit),
  };
  return run_on_all_ranks(tests, sizeof tests / sizeof *tests);
}
