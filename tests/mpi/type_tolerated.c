// Erroneous datatype, pack and operation calls that MPICH and Open MPI both accept.
//
// ranks: 1
// with: 1 WEFT_CHECK=1
#include <unistd.h>

#include "harness.h"

static FILE* capture_file;
static int saved_stderr;

static void begin_capture(void) {
  assert_non_null(capture_file = tmpfile());
  saved_stderr = dup(STDERR_FILENO);
  dup2(fileno(capture_file), STDERR_FILENO);
}

static void end_capture(int code, const char* expected_report) {
  char report[512] = "";
  const char* check = getenv("WEFT_CHECK");
  dup2(saved_stderr, STDERR_FILENO);
  close(saved_stderr);
  assert_true(pread(fileno(capture_file), report, sizeof report - 1, 0) >= 0);
  fclose(capture_file);
  OK(code);
  if (check == NULL || strcmp(check, "1") != 0) {
    assert_string_equal(report, "");
  } else if (strstr(report, expected_report) == NULL) {
    assert_string_equal(report, expected_report);
  }
}

// Each kind of error is reported only once, so a repetition is checked with OK.
#define TOLERATED(call, expected_report) (begin_capture(), end_capture((call), (expected_report)))

static void assert_size(MPI_Datatype type, int expected) {
  int size = -1;
  OK(MPI_Type_size(type, &size));
  assert_int_equal(size, expected);
}

TEST(a_second_free_leaves_newer_types_intact) {
  enum { type_count = 100 };
  MPI_Datatype type, newer[type_count];
  OK(MPI_Type_contiguous(3, MPI_DOUBLE, &type));
  const MPI_Datatype stale = type;
  OK(MPI_Type_free(&type));
  TOLERATED((type = stale, MPI_Type_free(&type)), "has already been freed");
  assert_true(type == MPI_DATATYPE_NULL);
  FAILS(MPI_ERR_TYPE, MPI_Type_free(&type));
  for (int i = 0; i < type_count; ++i) {
    OK(MPI_Type_contiguous(i, MPI_CHAR, &newer[i]));
    type = stale;
    OK(MPI_Type_free(&type));
  }
  for (int i = 0; i < type_count; ++i) {
    assert_size(newer[i], i);
    OK(MPI_Type_free(&newer[i]));
  }
}

TEST(a_freed_type_is_usable_while_another_contains_it) {
  MPI_Datatype inner, outer;
  int values[] = {1, 2, 3}, received[2] = {0}, size = 0;
  OK(MPI_Type_vector(2, 1, 2, MPI_INT, &inner));
  OK(MPI_Type_commit(&inner));
  OK(MPI_Type_contiguous(2, inner, &outer));
  MPI_Datatype stale = inner;
  OK(MPI_Type_free(&inner));
  TOLERATED(MPI_Type_size(stale, &size), "has been freed but is part of another");
  assert_int_equal(size, 8);
  OK(MPI_Sendrecv(values, 1, stale, 0, 0, received, 2, MPI_INT, 0, 0, WORLD, MPI_STATUS_IGNORE));
  assert_true(received[0] == 1 && received[1] == 3);
  OK(MPI_Type_free(&stale));
  assert_size(outer, 16);
  stale = outer;
  OK(MPI_Type_free(&outer));
  assert_message(MPI_Type_size(stale, &size), "has been freed");
}

static void keep_target(void* in __attribute__((unused)), void* inout __attribute__((unused)),
                        int* count __attribute__((unused)), MPI_Datatype* type __attribute__((unused))) {}

TEST(a_second_free_leaves_newer_operations_intact) {
  MPI_Op operation;
  int commutative = 0;
  OK(MPI_Op_create(keep_target, 0, &operation));
  MPI_Op stale = operation;
  OK(MPI_Op_free(&operation));
  OK(MPI_Op_create(keep_target, 1, &operation));
  OK(MPI_Op_free(&stale));
  assert_true(stale == MPI_OP_NULL);
  OK(MPI_Op_commutative(operation, &commutative));
  assert_true(commutative);
  OK(MPI_Op_free(&operation));
}

TEST(degenerate_constructor_arguments_are_accepted) {
  MPI_Datatype type;
  TOLERATED(MPI_Type_create_subarray(0, NULL, NULL, NULL, MPI_ORDER_C, MPI_INT, &type), "ndims is 0");
  assert_size(type, 0);
  MPI_Status status = {0};
  int count = -1;
  TOLERATED(MPI_Status_set_elements(&status, type, 1), "datatype has no elements");
  OK(MPI_Get_count(&status, MPI_BYTE, &count));
  assert_int_equal(count, 0);
  OK(MPI_Type_free(&type));
  TOLERATED(MPI_Type_create_f90_real(-1, 300, &type), "p is -1");
  assert_size(type, 8);
  TOLERATED(MPI_Type_create_f90_integer(MPI_UNDEFINED, &type), "r is MPI_UNDEFINED");
  assert_size(type, 1);
}

TEST(any_datarep_packs_as_external32) {
  char external[4];
  int value = 258;
  MPI_Aint position = 0;
  TOLERATED(MPI_Pack_external("EXTERNAL32", &value, 1, MPI_INT, external, 4, &position), "'EXTERNAL32'");
  assert_memory_equal(external, "\0\0\1\2", 4);
  position = value = 0;
  OK(MPI_Unpack_external("native", external, 4, &position, &value, 1, MPI_INT));
  assert_int_equal(value, 258);
}

TEST(unpacking_an_empty_buffer_writes_nothing) {
  int value = 7, position = 0;
  TOLERATED(MPI_Unpack("", 0, &position, &value, 1, MPI_INT, WORLD), "insize is 0");
  assert_true(value == 7 && position == 0);
}

RUN_TESTS(cmocka_unit_test(a_second_free_leaves_newer_types_intact),
          cmocka_unit_test(a_freed_type_is_usable_while_another_contains_it),
          cmocka_unit_test(a_second_free_leaves_newer_operations_intact),
          cmocka_unit_test(degenerate_constructor_arguments_are_accepted),
          cmocka_unit_test(any_datarep_packs_as_external32),
          cmocka_unit_test(unpacking_an_empty_buffer_writes_nothing))
