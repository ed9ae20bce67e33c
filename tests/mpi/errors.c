// ranks: 1 2
// fabric: 2
#include "harness.h"

static int calls, last_code;
static MPI_Comm last_comm;

static void record_error(MPI_Comm* comm, int* code, ...) {
  ++calls;
  last_comm = *comm;
  last_code = *code;
}

TEST(messages_name_the_call_the_argument_and_its_value) {
  int value = 0;
  assert_message(MPI_Send(&value, -7, MPI_INT, 0, 0, WORLD), "MPI_Send: count is -7");
  assert_message(MPI_Send(&value, 1, MPI_INT, 99, 0, WORLD), "dest is 99");
  assert_message(MPI_Comm_rank(WORLD, NULL), "MPI_Comm_rank: rank is a null pointer");
  assert_message(MPI_Comm_rank(MPI_COMM_NULL, &value), "comm is the null communicator");
  FAILS(MPI_ERR_BUFFER, MPI_Send(NULL, 1, MPI_INT, 0, 0, WORLD));
  FAILS(MPI_ERR_TAG, MPI_Send(&value, 1, MPI_INT, 0, -5, WORLD));
}

TEST(stale_and_wrong_handles_are_caught) {
  MPI_Comm comm, stale;
  MPI_Info info;
  int value = 0;
  OK(MPI_Comm_dup(WORLD, &comm));
  stale = comm;
  OK(MPI_Comm_rank(comm, &value));
  OK(MPI_Comm_size(comm, &value));
  OK(MPI_Comm_free(&comm));
  OK(MPI_Comm_dup(WORLD, &comm));
  FAILS(MPI_ERR_COMM, MPI_Comm_rank(stale, &value));
  assert_message(MPI_Comm_size(stale, &value), "has been freed");
  OK(MPI_Info_create(&info));
  assert_message(MPI_Comm_rank((MPI_Comm)info, &value), "whose kind is info object");
  FAILS(MPI_ERR_COMM, MPI_Comm_rank((MPI_Comm)MPI_INT, &value));
  OK(MPI_Info_free(&info));
  OK(MPI_Comm_free(&comm));
}

TEST(a_users_handler_gets_the_object_and_the_code) {
  MPI_Errhandler handler, actual;
  MPI_Comm comm, child;
  OK(MPI_Comm_dup(WORLD, &comm));
  OK(MPI_Comm_create_errhandler(record_error, &handler));
  OK(MPI_Comm_set_errhandler(comm, handler));
  OK(MPI_Comm_get_errhandler(comm, &actual));
  assert_true(actual == handler);
  FAILS(BY_ABI(MPI_ERR_ERRHANDLER, MPI_ERR_ARG, MPI_ERR_ERRHANDLER),
        MPI_File_set_errhandler(MPI_FILE_NULL, handler));
  OK(MPI_Errhandler_free(&actual));
  OK(MPI_Errhandler_free(&handler));

  OK(MPI_Comm_dup(comm, &child));
  const int code = MPI_Send(NULL, 0, MPI_INT, ranks, 0, child);
  FAILS(MPI_ERR_RANK, code);
  assert_true(calls == 1 && last_comm == child && last_code == code);
  OK(MPI_Comm_call_errhandler(comm, MPI_ERR_IO));
  assert_true(calls == 2 && last_comm == comm && last_code == MPI_ERR_IO);
  OK(MPI_Comm_free(&child));
  OK(MPI_Comm_free(&comm));
}

TEST(classes_codes_and_strings_can_be_added_and_removed) {
  int error_class = 0, code = 0;
  OK(MPI_Add_error_class(&error_class));
  OK(MPI_Add_error_code(error_class, &code));
  OK(MPI_Add_error_string(code, "solver diverged"));
  assert_true(error_class > MPI_ERR_LASTCODE);
  FAILS(error_class, code);
  assert_message(code, "solver diverged");
  FAILS(MPI_ERR_ARG, MPI_Remove_error_class(error_class));
  FAILS(MPI_ERR_ARG, MPI_Remove_error_code(code));
  OK(MPI_Remove_error_string(code));
  OK(MPI_Remove_error_code(code));
  OK(MPI_Remove_error_class(error_class));
  FAILS(MPI_ERR_ARG, MPI_Error_class(code, &error_class));
}

TEST(a_handler_gets_the_code_of_the_request_that_failed) {
  MPI_Errhandler handler;
  MPI_Request requests[2];
  MPI_Comm comm;
  OK(MPI_Comm_dup(MPI_COMM_SELF, &comm));
  OK(MPI_Comm_create_errhandler(record_error, &handler));
  OK(MPI_Comm_set_errhandler(comm, handler));
  OK(MPI_Isend(&rank, 1, MPI_INT, 0, 0, comm, &requests[0]));
  OK(MPI_Irecv(NULL, 0, MPI_INT, 0, 0, comm, &requests[1]));
  assert_int_equal(MPI_Waitall(2, requests, MPI_STATUSES_IGNORE), MPI_ERR_IN_STATUS);
  FAILS(MPI_ERR_TRUNCATE, last_code);
  OK(MPI_Errhandler_free(&handler));
  OK(MPI_Comm_free(&comm));
}

RUN_TESTS(cmocka_unit_test(messages_name_the_call_the_argument_and_its_value),
          cmocka_unit_test(stale_and_wrong_handles_are_caught),
          cmocka_unit_test(a_users_handler_gets_the_object_and_the_code),
          cmocka_unit_test(classes_codes_and_strings_can_be_added_and_removed),
          cmocka_unit_test(a_handler_gets_the_code_of_the_request_that_failed))
