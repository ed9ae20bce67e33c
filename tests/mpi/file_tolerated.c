// Erroneous MPI-IO calls that other MPIs accept: they succeed, and WEFT_CHECK=1 reports them.
// ranks: 2
// with: 2 WEFT_CHECK=1
#include "file_support.h"
#include "tolerated.h"

#define IGNORE MPI_STATUS_IGNORE

TEST(predefined_datareps_ignore_case) {
  const char* names[][2] = {{"NATIVE", "native"}, {"Internal", "internal"}, {"EXTERNAL32", "external32"}};
  MPI_File file = open_file(NAME, SCRATCH);
  TOLERATED("\"NATIVE\"", MPI_File_set_view(file, 0, MPI_INT, MPI_INT, "NATIVE", MPI_INFO_NULL));
  for (int i = 0; i < 3; ++i) {
    char datarep[MPI_MAX_DATAREP_STRING];
    MPI_Offset displacement = 0;
    MPI_Datatype etype, filetype;
    OK(MPI_File_set_view(file, 0, MPI_INT, MPI_INT, names[i][0], MPI_INFO_NULL));
    OK(MPI_File_get_view(file, &displacement, &etype, &filetype, datarep));
    assert_string_equal(datarep, names[i][1]);
  }
  OK(MPI_File_write_at_all(file, rank, (int[]){'a' + rank}, 1, MPI_INT, IGNORE));
  assert_contents("\0\0\0a\0\0\0b", 8);
  OK(MPI_File_close(&file));
}

TEST(etypes_may_differ_between_ranks) {
  const MPI_Datatype etype = rank == 0 ? MPI_CHAR : MPI_SHORT;
  MPI_File file = open_file(NAME, SCRATCH);
  TOLERATED("not on every rank", MPI_File_set_view(file, 0, etype, etype, "native", MPI_INFO_NULL));
  OK(MPI_File_write_at_all(file, rank, rank == 0 ? "ab" : "cd", 2 - rank, etype, IGNORE));
  assert_contents("abcd", 4);
  OK(MPI_File_close(&file));
}

TEST(empty_view_may_have_empty_etype) {
  MPI_Datatype empty;
  MPI_File file = open_file(NAME, SCRATCH);
  OK(MPI_Type_contiguous(0, MPI_INT, &empty));
  OK(MPI_Type_commit(&empty));
  TOLERATED("etype has size 0", MPI_File_set_view(file, 0, empty, empty, "native", MPI_INFO_NULL));
  OK(MPI_File_write_all(file, "", 1, empty, IGNORE));
  FAILS(MPI_ERR_ARG, MPI_File_write(file, "x", 1, MPI_CHAR, IGNORE));
  FAILS(MPI_ERR_TYPE, MPI_File_set_view(file, 0, empty, MPI_INT, "native", MPI_INFO_NULL));
  OK(MPI_Type_free(&empty));
  OK(MPI_File_close(&file));
}

TEST(unknown_mode_bits_and_empty_preallocation_have_no_effect) {
  MPI_File file;
  write_contents("abc", 3);
  TOLERATED("0x100000", MPI_File_open(WORLD, NAME, MPI_MODE_RDONLY | 1 << 20, MPI_INFO_NULL, &file));
  TOLERATED("only for reading", MPI_File_preallocate(file, 0));
  OK(MPI_File_close(&file));
  assert_contents("abc", 3);
}

TEST(split_access_ends_with_any_end_call_or_with_close) {
  MPI_Status status;
  MPI_File file = open_file(NAME, MPI_MODE_CREATE | MPI_MODE_WRONLY);
  OK(MPI_File_write_ordered_begin(file, &"xy"[rank], 1, MPI_CHAR));
  TOLERATED("does not match", MPI_File_write_all_end(file, &"xy"[rank], &status));
  assert_int_equal(get_count(&status, MPI_CHAR), 1);
  OK(MPI_File_write_ordered_begin(file, &"zw"[rank], 1, MPI_CHAR));
  TOLERATED("has not ended", MPI_File_close(&file));
  assert_contents("xyzw", 4);

  file = open_file("/dev/full", MPI_MODE_WRONLY);
  OK(MPI_File_write_all_begin(file, "x", 1, MPI_CHAR));
  FAILS(MPI_ERR_NO_SPACE, MPI_File_close(&file));
}

RUN_TESTS(cmocka_unit_test(predefined_datareps_ignore_case),
          cmocka_unit_test(etypes_may_differ_between_ranks),
          cmocka_unit_test(empty_view_may_have_empty_etype),
          cmocka_unit_test(unknown_mode_bits_and_empty_preallocation_have_no_effect),
          cmocka_unit_test(split_access_ends_with_any_end_call_or_with_close))
