// Environment queries, and the handlers and buffers of windows, files and sessions.
//
// ranks: 2
// fabric: 2
#include <unistd.h>

#include "harness.h"

static int last_code;

TEST(version_host_and_thread_level_are_reported) {
  char name[MPI_MAX_PROCESSOR_NAME], host[MPI_MAX_PROCESSOR_NAME];
  int first = 0, second = -1;
  OK(MPI_Get_version(&first, &second));
  assert_true(first == 5 && second == 0);
  OK(MPI_Get_processor_name(name, &first));
  assert_int_equal(gethostname(host, sizeof host), 0);
  assert_string_equal(name, host);
  assert_int_equal(first, strlen(host));
  OK(MPI_Query_thread(&first));
  OK(MPI_Is_thread_main(&second));
  assert_true(first == MPI_THREAD_MULTIPLE && second);
}

// Defines a function that makes, sets, gets and calls a handler of this kind.
#define HANDLER_CHECK(Kind, create, set, get)                                             \
  static void record_##Kind(MPI_##Kind* object __attribute__((unused)), int* code, ...) { \
    last_code = *code;                                                                    \
  }                                                                                       \
  static void check_##Kind(MPI_##Kind object) {                                           \
    MPI_Errhandler handler, actual;                                                       \
    last_code = 0;                                                                        \
    OK(create(record_##Kind, &handler));                                                  \
    OK(set(object, handler));                                                             \
    OK(get(object, &actual));                                                             \
    OK(MPI_##Kind##_call_errhandler(object, MPI_ERR_QUOTA));                              \
    assert_true(actual == handler && last_code == MPI_ERR_QUOTA);                         \
    OK(set(object, MPI_ERRORS_RETURN));                                                   \
    OK(MPI_Errhandler_free(&actual));                                                     \
    OK(MPI_Errhandler_free(&handler));                                                    \
  }
HANDLER_CHECK(Win, MPI_Win_create_errhandler, MPI_Win_set_errhandler, MPI_Win_get_errhandler)
HANDLER_CHECK(File, MPI_File_create_errhandler, MPI_File_set_errhandler, MPI_File_get_errhandler)
HANDLER_CHECK(Session, MPI_Session_create_errhandler, MPI_Session_set_errhandler, MPI_Session_get_errhandler)
#ifdef WEFT_ABI_STANDARD
HANDLER_CHECK(Comm, MPI_Comm_create_errhandler, MPI_Comm_set_errhandler, MPI_Comm_get_errhandler)
#else
HANDLER_CHECK(Comm, MPI_Errhandler_create, MPI_Errhandler_set, MPI_Errhandler_get)
#endif

TEST(each_kind_of_object_has_its_handlers) {
  MPI_Win win;
  MPI_File file;
  MPI_Session session;
  OK(MPI_Win_create(NULL, 0, 1, MPI_INFO_NULL, WORLD, &win));
  OK(MPI_File_open(WORLD, "/dev/null", MPI_MODE_RDONLY, MPI_INFO_NULL, &file));
  OK(MPI_Session_init(MPI_INFO_NULL, MPI_ERRORS_RETURN, &session));
  check_Comm(WORLD), check_Win(win), check_File(file), check_File(MPI_FILE_NULL), check_Session(session);
  OK(MPI_Win_free(&win));
  OK(MPI_File_close(&file));
  OK(MPI_Session_finalize(&session));
}

TEST(a_sessions_buffer_serves_its_communicators) {
  static char space[1000];
  MPI_Session session;
  MPI_Group group;
  MPI_Comm comm;
  MPI_Request flush;
  void* address = NULL;
  MPI_Count large = 0;
  int size = 0, actual = -1;
  OK(MPI_Session_init(MPI_INFO_NULL, MPI_ERRORS_RETURN, &session));
  OK(MPI_Group_from_session_pset(session, "mpi://WORLD", &group));
  OK(MPI_Comm_create_from_group(group, "buffers", MPI_INFO_NULL, MPI_ERRORS_RETURN, &comm));
  OK(MPI_Session_attach_buffer_c(session, space, sizeof space));
  FAILS(MPI_ERR_BUFFER, MPI_Bsend(&rank, 1, MPI_INT, 1 - rank, 0, WORLD));
  OK(MPI_Bsend(&rank, 1, MPI_INT, 1 - rank, 0, comm));
  OK(MPI_Session_iflush_buffer(session, &flush));
  OK(MPI_Recv(&actual, 1, MPI_INT, 1 - rank, 0, comm, MPI_STATUS_IGNORE));
  OK(MPI_Wait(&flush, MPI_STATUS_IGNORE));
  OK(MPI_Session_flush_buffer(session));
  OK(MPI_Session_detach_buffer(session, &address, &size));
  assert_true(actual == 1 - rank && address == space && size == sizeof space);
  OK(MPI_Session_attach_buffer(session, space, 700));
  OK(MPI_Session_detach_buffer_c(session, &address, &large));
  assert_int_equal(large, 700);
  OK(MPI_Comm_free(&comm));
  OK(MPI_Group_free(&group));
  OK(MPI_Session_finalize(&session));
}

RUN_TESTS(cmocka_unit_test(version_host_and_thread_level_are_reported),
          cmocka_unit_test(each_kind_of_object_has_its_handlers),
          cmocka_unit_test(a_sessions_buffer_serves_its_communicators))
