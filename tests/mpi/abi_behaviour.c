// Where each ABI behaves as the MPI that it stands for. topologies.c has MPI_Dims_create, file_errors.c the
// classes of invalid views, and type_bounds.c the bounds of datatypes.
//
// ranks: 2
#include <sys/sysinfo.h>

#include "other_jobs.h"

enum { untouched = 77 };

static MPI_Info early_environment;
static MPI_Comm handled_comm;
static int replacement_code;

static void record_comm(MPI_Comm* comm, int* code __attribute__((unused)), ...) { handled_comm = *comm; }
static void replace_code(MPI_Comm* comm __attribute__((unused)), int* code, ...) { *code = replacement_code; }

static void set_handler(MPI_Comm comm, MPI_Comm_errhandler_function* function) {
  MPI_Errhandler handler;
  OK(MPI_Comm_create_errhandler(function, &handler));
  OK(MPI_Comm_set_errhandler(comm, handler));
  OK(MPI_Errhandler_free(&handler));
}

static int send_to_invalid_rank(MPI_Comm comm) { return MPI_Send(NULL, 0, MPI_INT, 99, 0, comm); }

// Returns 0 if the attribute is unset.
static int get_universe_size(void) {
  int *size = NULL, flag = 0;
  OK(MPI_Comm_get_attr(WORLD, MPI_UNIVERSE_SIZE, (void*)&size, &flag));
  return flag ? *size : 0;
}

static void expect_info_and_free(MPI_Info info, const char* key, const char* value) {
  expect_info(info, key, value);
  OK(MPI_Info_free(&info));
}

static void expect_memory_kinds(MPI_Comm comm, const char* expected) {
  const char* key = "mpi_memory_alloc_kinds";
  MPI_Info info;
  MPI_Win win;
  MPI_File file;
  OK(MPI_Comm_get_info(comm, &info));
  expect_info_and_free(info, key, expected);
  OK(MPI_Win_create(NULL, 0, 1, MPI_INFO_NULL, comm, &win));
  OK(MPI_Win_get_info(win, &info));
  expect_info_and_free(info, key, expected);
  OK(MPI_Win_free(&win));
  OK(MPI_File_open(comm, "/dev/null", MPI_MODE_RDONLY, MPI_INFO_NULL, &file));
  OK(MPI_File_get_info(file, &info));
  expect_info_and_free(info, key, expected);
  OK(MPI_File_close(&file));
}

// Neither object ever has a handler, so outside the MPICH ABI the first error is fatal.
static void fail_on_objects_without_handlers(void) {
  MPI_Comm comm;
  MPI_Win win;
  MPI_Errhandler reported;
  OK(MPI_Comm_dup(WORLD, &comm));
  OK(MPI_Win_create(NULL, 0, 1, MPI_INFO_NULL, WORLD, &win));
  const MPI_Comm scopes[] = {WORLD, MPI_COMM_SELF};
  for (int i = 0; i < 2; ++i) {
    set_handler(scopes[i], record_comm);
    FAILS(MPI_ERR_RANK, send_to_invalid_rank(comm));
    assert_true(handled_comm == scopes[i]);
    handled_comm = MPI_COMM_NULL;
    FAILS(MPI_ERR_RANK, MPI_Win_unlock(99, win));
    assert_true(handled_comm == scopes[i]);
  }
  OK(MPI_Comm_get_errhandler(comm, &reported));
  assert_true(reported == MPI_ERRORS_ARE_FATAL);
  OK(MPI_Win_free(&win));
  OK(MPI_Comm_free(&comm));
}

static int run_role(const char* role) {
  setenv("CMOCKA_TEST_ABORT", "1", 1);
  OK(MPI_Init(NULL, NULL));
  if (strcmp(role, "no_handlers") == 0) fail_on_objects_without_handlers();
  if (strcmp(role, "explicitly_fatal") == 0) {
    OK(MPI_Comm_set_errhandler(WORLD, MPI_ERRORS_ARE_FATAL));
    OK(MPI_Comm_set_errhandler(MPI_COMM_SELF, MPI_ERRORS_RETURN));
    send_to_invalid_rank(WORLD);
  }
  if (strcmp(role, "launch_options") == 0) {
    assert_int_equal(get_universe_size(), 37);
    expect_memory_kinds(WORLD, "mpi,system,mpi:alloc_mem");
    expect_info(MPI_INFO_ENV, "mpi_memory_alloc_kinds", "system,unknown,mpi:alloc_mem");
  }
  return MPI_Finalize();
}

TEST(library_version_identifies_the_abi_and_then_weft) {
  char version[MPI_MAX_LIBRARY_VERSION_STRING];
  int length = 0;
  const char* prefix = BY_ABI("MPICH Version: 5.0.2\n", "Open MPI v5.0.11,", "Weft ");
  OK(MPI_Get_library_version(version, &length));
  assert_int_equal(length, strlen(version));
  assert_memory_equal(version, prefix, strlen(prefix));
  assert_non_null(strstr(version, "Weft "));
}

TEST(universe_size_has_a_default_except_for_mpich) {
  assert_int_equal(get_universe_size(), BY_ABI(0, 1, 1) * (get_nprocs() > ranks ? get_nprocs() : ranks));
}

TEST(launch_options_set_the_universe_size_and_memory_kinds) {
  if (rank != 0) return;
  char script[] =
      "unset PMI_FD PMI_SIZE PMI_RANK WEFT_JOB; exec \"$WEFT_PREFIX/bin/mpiexec\" -usize 37 "
      "-memory-alloc-kinds system,unknown,mpi:alloc_mem -n 1 \"$0\" launch_options";
  pid_t job = 0;
  assert_int_equal(
      posix_spawnp(&job, "sh", NULL, NULL, (char*[]){"sh", "-c", script, get_program_path(), NULL}, environ),
      0);
  expect_exit(job, 0);
}

TEST(successful_array_calls_set_the_error_field_by_abi) {
  enum { waitall, testall, waitsome, testsome, call_count };
  for (int call = 0; call < call_count; ++call) {
    MPI_Request requests[2];
    MPI_Status statuses[2] = {{.MPI_ERROR = untouched}, {.MPI_ERROR = untouched}};
    int result = 0, indices[2];
    OK(MPI_Isend(NULL, 0, MPI_INT, MPI_PROC_NULL, 0, WORLD, &requests[0]));
    OK(MPI_Irecv(NULL, 0, MPI_INT, MPI_PROC_NULL, 0, WORLD, &requests[1]));
    if (call == waitall) OK(MPI_Waitall(2, requests, statuses));
    if (call == testall) OK(MPI_Testall(2, requests, &result, statuses));
    if (call == waitsome) OK(MPI_Waitsome(2, requests, &result, indices, statuses));
    if (call == testsome) OK(MPI_Testsome(2, requests, &result, indices, statuses));
    for (int i = 0; i < 2; ++i) {
      assert_true(requests[i] == MPI_REQUEST_NULL);
      assert_int_equal(statuses[i].MPI_ERROR, BY_ABI(call == waitall, 1, 0) ? MPI_SUCCESS : untouched);
    }
  }
}

TEST(an_error_without_an_object_goes_to_self_except_for_open_mpi) {
  int size = 0;
  set_handler(WORLD, record_comm);
  set_handler(MPI_COMM_SELF, record_comm);
  FAILS(MPI_ERR_TYPE, MPI_Type_size(MPI_DATATYPE_NULL, &size));
  assert_true(handled_comm == BY_ABI(MPI_COMM_SELF, WORLD, MPI_COMM_SELF));
  OK(MPI_Comm_set_errhandler(WORLD, MPI_ERRORS_RETURN));
  OK(MPI_Comm_set_errhandler(MPI_COMM_SELF, MPI_ERRORS_RETURN));
}

TEST(an_object_without_a_handler_follows_the_default_for_mpich) {
  if (rank == 0)
    expect_exit(start_job(0, "no_handlers", NULL, BY_ABI(0, 1, 1)), BY_ABI(0, MPI_ERR_RANK, MPI_ERR_RANK));
  if (rank == 1) expect_exit(start_job(0, "explicitly_fatal", NULL, 1), MPI_ERR_RANK);
}

TEST(a_handler_changes_the_code_for_mpich) {
  MPI_Comm comm;
  OK(MPI_Comm_dup(WORLD, &comm));
  set_handler(comm, replace_code);
  const int codes[] = {MPI_ERR_QUOTA, MPI_SUCCESS};
  for (int i = 0; i < 2; ++i) {
    replacement_code = codes[i];
    FAILS(BY_ABI(codes[i], MPI_ERR_RANK, MPI_ERR_RANK), send_to_invalid_rank(comm));
    OK(MPI_Comm_call_errhandler(comm, MPI_ERR_ARG));
  }
  OK(MPI_Comm_free(&comm));
}

TEST(a_failed_constructor_nulls_its_output_for_mpich) {
  MPI_Comm comm = MPI_COMM_SELF;
  MPI_Group group = MPI_GROUP_EMPTY;
  MPI_Datatype type = MPI_INT;
  FAILS(MPI_ERR_ARG, MPI_Cart_create(WORLD, 1, (int[]){99}, (int[]){0}, 0, &comm));
  FAILS(MPI_ERR_RANK, MPI_Group_incl(MPI_GROUP_EMPTY, 1, (int[]){99}, &group));
  FAILS(MPI_ERR_COUNT, MPI_Type_contiguous(-1, MPI_INT, &type));
  FAILS(MPI_ERR_ARG, MPI_Comm_dup(WORLD, NULL));
  assert_true(comm == BY_ABI(MPI_COMM_NULL, MPI_COMM_SELF, MPI_COMM_SELF));
  assert_true(group == BY_ABI(MPI_GROUP_NULL, MPI_GROUP_EMPTY, MPI_GROUP_EMPTY));
  assert_true(type == BY_ABI(MPI_DATATYPE_NULL, MPI_INT, MPI_INT));

  type = MPI_INT;  // an output that is also an input is read first
  OK(MPI_Type_create_struct(1, (int[]){1}, (MPI_Aint[]){0}, &type, &type));
  OK(MPI_Type_free(&type));
}

TEST(an_empty_window_has_a_null_base_by_abi) {
  enum { allocated, contiguous, noncontiguous, flavor_count };
  for (int flavor = 0; flavor < flavor_count; ++flavor) {
    MPI_Info info = create_info("alloc_shared_noncontig", flavor == noncontiguous ? "true" : "false");
    MPI_Win win;
    MPI_Aint size = 0;
    void *base = NULL, *reported = NULL;
    int unit = 0, flag = 0;
    const int is_null = BY_ABI(1, flavor == noncontiguous, 0);
    OK((flavor == allocated ? MPI_Win_allocate : MPI_Win_allocate_shared)(rank == 0 ? 8 : 0, 1, info, WORLD,
                                                                          (void*)&base, &win));
    assert_int_equal(base == NULL, rank > 0 && is_null);
    OK(MPI_Win_get_attr(win, MPI_WIN_BASE, (void*)&reported, &flag));
    assert_ptr_equal(reported, base);
    for (int target = 0; target < ranks && flavor != allocated; ++target) {
      OK(MPI_Win_shared_query(win, target, &size, &unit, (void*)&reported));
      assert_int_equal(reported == NULL, target > 0 && is_null);
    }
    OK(MPI_Win_free(&win));
    OK(MPI_Info_free(&info));
  }
}

TEST(an_empty_allocation_is_null_for_open_mpi) {
  void* base = NULL;
  OK(MPI_Alloc_mem(0, MPI_INFO_NULL, (void*)&base));
  assert_int_equal(base == NULL, BY_ABI(0, 1, 0));
  OK(MPI_Free_mem(base));
}

TEST(environment_info_is_the_same_before_initialization) {
  int early_count = 0, count = 0;
  OK(MPI_Info_get_nkeys(early_environment, &early_count));
  OK(MPI_Info_get_nkeys(MPI_INFO_ENV, &count));
  assert_int_equal(early_count, count);
  for (int i = 0; i < count; ++i) {
    char key[MPI_MAX_INFO_KEY + 1], value[MPI_MAX_INFO_VAL + 1];
    int length = sizeof value, flag = 0;
    OK(MPI_Info_get_nthkey(MPI_INFO_ENV, i, key));
    OK(MPI_Info_get_string(MPI_INFO_ENV, key, &length, value, &flag));
    expect_info(early_environment, key, value);
  }
  expect_info_and_free(early_environment, "maxprocs", "2");
}

TEST(standard_hints_are_echoed) {
  MPI_Info info = create_info("striping_unit", "4096"), used;
  MPI_File file;
  OK(MPI_File_open(WORLD, "/dev/null", MPI_MODE_RDONLY, info, &file));
  OK(MPI_Info_free(&info));
  info = create_info("access_style", "read_once");
  OK(MPI_Info_set(info, "unknown", "1"));
  OK(MPI_File_set_info(file, info));
  OK(MPI_Info_set(info, "nb_proc", "2"));
  OK(MPI_File_set_view(file, 0, MPI_INT, MPI_INT, "native", info));
  OK(MPI_File_get_info(file, &used));
  expect_info(used, "striping_unit", "4096");
  expect_info(used, "access_style", "read_once");
  expect_info(used, "nb_proc", "2");
  expect_info_and_free(used, "unknown", NULL);
  OK(MPI_File_close(&file));
#ifndef WEFT_ABI_OPENMPI  // the key is longer than its MPI_MAX_INFO_KEY
  const char* key = "mpi_assert_strict_persistent_collective_ordering";
  MPI_Comm comm;
  OK(MPI_Info_set(info, key, "true"));
  OK(MPI_Comm_dup_with_info(WORLD, info, &comm));
  OK(MPI_Comm_get_info(comm, &used));
  expect_info_and_free(used, key, "true");
  OK(MPI_Comm_free(&comm));
#endif
  OK(MPI_Info_free(&info));
}

// MPI_Info_get_nthkey must return a key that the other calls accept.
TEST(reported_keys_fit_the_limit_of_the_abi) {
  MPI_Info info;
  int count = 0;
  OK(MPI_Comm_get_info(WORLD, &info));
  OK(MPI_Info_get_nkeys(info, &count));
  for (int i = 0; i < count; ++i) {
    char key[MPI_MAX_INFO_KEY + 1];
    int length = 0, flag = 0;
    OK(MPI_Info_get_nthkey(info, i, key));
    OK(MPI_Info_get_string(info, key, &length, NULL, &flag));
    assert_true(flag);
  }
  OK(MPI_Info_free(&info));
}

TEST(objects_of_a_session_report_its_supported_memory_kinds) {
  const char *key = "mpi_memory_alloc_kinds", *expected = "mpi,system,mpi:win_allocate,mpi:alloc_mem";
  MPI_Info info = create_info(
               key, "mpi:win_allocate, mpi:unknown,,system,system:x, rocm,mpi:alloc_mem,mpi:alloc_mem"),
           used;
  MPI_Session session;
  MPI_Group group;
  MPI_Comm comm;
  OK(MPI_Session_init(info, MPI_ERRORS_RETURN, &session));
  OK(MPI_Session_get_info(session, &used));
  expect_info_and_free(used, key, expected);
  OK(MPI_Group_from_session_pset(session, "mpi://WORLD", &group));
  OK(MPI_Comm_create_from_group(group, "kinds", MPI_INFO_NULL, MPI_ERRORS_RETURN, &comm));
  expect_memory_kinds(comm, expected);
  expect_memory_kinds(WORLD, "mpi,system");
  OK(MPI_Comm_free(&comm));
  OK(MPI_Group_free(&group));
  OK(MPI_Session_finalize(&session));
  OK(MPI_Info_free(&info));
}

int main(int argc, char** argv) {
  if (argc > 1) return run_role(argv[1]);
  OK(MPI_Info_create_env(argc, argv, &early_environment));
  const struct CMUnitTest tests[] = {
      cmocka_unit_test(library_version_identifies_the_abi_and_then_weft),
      cmocka_unit_test(universe_size_has_a_default_except_for_mpich),
      cmocka_unit_test(launch_options_set_the_universe_size_and_memory_kinds),
      cmocka_unit_test(successful_array_calls_set_the_error_field_by_abi),
      cmocka_unit_test(an_error_without_an_object_goes_to_self_except_for_open_mpi),
      cmocka_unit_test(an_object_without_a_handler_follows_the_default_for_mpich),
      cmocka_unit_test(a_handler_changes_the_code_for_mpich),
      cmocka_unit_test(a_failed_constructor_nulls_its_output_for_mpich),
      cmocka_unit_test(an_empty_window_has_a_null_base_by_abi),
      cmocka_unit_test(an_empty_allocation_is_null_for_open_mpi),
      cmocka_unit_test(environment_info_is_the_same_before_initialization),
      cmocka_unit_test(standard_hints_are_echoed),
      cmocka_unit_test(reported_keys_fit_the_limit_of_the_abi),
      cmocka_unit_test(objects_of_a_session_report_its_supported_memory_kinds),
  };
  return run_on_all_ranks(tests, sizeof tests / sizeof *tests);
}
