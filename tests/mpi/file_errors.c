// File errors: their classes, their propagation to all ranks, and the status counts after them.
// ranks: 1 3
// fabric: 2
#include <sched.h>
#include <signal.h>
#include <sys/mount.h>
#include <sys/resource.h>
#include <sys/stat.h>

#include "file_support.h"

#define IGNORE MPI_STATUS_IGNORE

static int try_to_open(const char* name, int amode) {
  MPI_File file;
  const int code = MPI_File_open(WORLD, name, amode, MPI_INFO_NULL, &file);
  assert_true(file == MPI_FILE_NULL);
  return code;
}

TEST(opening_fails_on_every_rank) {
  write_contents("x", 1);
  FAILS(MPI_ERR_NO_SUCH_FILE, try_to_open("missing", MPI_MODE_RDONLY));
  FAILS(MPI_ERR_NO_SUCH_FILE, try_to_open("missing/file", SCRATCH));
  FAILS(MPI_ERR_NO_SUCH_FILE, try_to_open(rank == ranks - 1 ? "missing" : NAME, MPI_MODE_RDONLY));
  assert_message(try_to_open(rank == ranks - 1 ? "missing" : NAME, MPI_MODE_RDONLY), "\"missing\"");
  FAILS(MPI_ERR_FILE_EXISTS, try_to_open(NAME, SCRATCH | MPI_MODE_EXCL));
  FAILS(MPI_ERR_BAD_FILE, try_to_open(".", MPI_MODE_RDONLY));
  FAILS(MPI_ERR_BAD_FILE, try_to_open(NAME "/file", SCRATCH));
  FAILS(MPI_ERR_BAD_FILE, try_to_open("ufs:", SCRATCH));
  FAILS(MPI_ERR_AMODE, try_to_open(NAME, 0));
  FAILS(MPI_ERR_AMODE, try_to_open(NAME, MPI_MODE_RDONLY | MPI_MODE_RDWR));
  FAILS(MPI_ERR_AMODE, try_to_open(NAME, MPI_MODE_RDONLY | MPI_MODE_CREATE));
  FAILS(MPI_ERR_AMODE, try_to_open(NAME, MPI_MODE_RDWR | MPI_MODE_SEQUENTIAL));
  if (ranks > 1) FAILS(MPI_ERR_NOT_SAME, try_to_open(NAME, rank == 0 ? MPI_MODE_RDWR : MPI_MODE_RDONLY));
  FAILS(MPI_ERR_NO_SUCH_FILE, MPI_File_delete("missing", MPI_INFO_NULL));
  assert_contents("x", 1);
}

static int error_count;
static void count_error(MPI_File* file __attribute__((unused)), int* code __attribute__((unused)), ...) {
  ++error_count;
}

TEST(file_inherits_default_error_handler) {
  MPI_Errhandler handler;
  OK(MPI_File_create_errhandler(count_error, &handler));
  OK(MPI_File_set_errhandler(MPI_FILE_NULL, handler));
  FAILS(MPI_ERR_NO_SUCH_FILE, try_to_open("missing", MPI_MODE_RDONLY));
  MPI_File file = open_file(NAME, SCRATCH);
  OK(MPI_File_set_errhandler(MPI_FILE_NULL, MPI_ERRORS_RETURN));
  OK(MPI_Errhandler_free(&handler));
  FAILS(MPI_ERR_ARG, MPI_File_seek(file, 0, -1));
  MPI_File stale = file;
  OK(MPI_File_close(&file));
  FAILS(MPI_ERR_FILE, MPI_File_sync(stale));
  FAILS(MPI_ERR_FILE, MPI_File_close(&file));
  assert_int_equal(error_count, 2);
}

TEST(invalid_accesses_leave_pointer_unchanged) {
  int value = 0;
  MPI_Offset position = -1;
  MPI_File file = open_file(NAME, MPI_MODE_CREATE | MPI_MODE_WRONLY);
  FAILS(MPI_ERR_ACCESS, MPI_File_read(file, &value, 1, MPI_INT, IGNORE));
  OK(MPI_File_set_view(file, 0, MPI_INT, MPI_INT, "native", MPI_INFO_NULL));
  FAILS(BY_ABI(MPI_ERR_IO, MPI_ERR_TYPE, MPI_ERR_TYPE), MPI_File_write(file, &value, 3, MPI_BYTE, IGNORE));
  FAILS(MPI_ERR_TYPE, MPI_File_write(file, &value, 1, MPI_DATATYPE_NULL, IGNORE));
  FAILS(MPI_ERR_COUNT, MPI_File_write(file, &value, -1, MPI_INT, IGNORE));
  FAILS(MPI_ERR_BUFFER, MPI_File_write(file, NULL, 1, MPI_INT, IGNORE));
  FAILS(MPI_ERR_ARG, MPI_File_write_at(file, -1, &value, 1, MPI_INT, IGNORE));
  FAILS(MPI_ERR_ARG, MPI_File_write_at(file, INT64_MAX / 2, &value, 1, MPI_INT, IGNORE));
  FAILS(MPI_ERR_ARG, MPI_File_write_at_all(file, rank == 0 ? -1 : 0, &value, 1, MPI_INT, IGNORE));
  FAILS(MPI_ERR_ARG, MPI_File_set_size(file, -1));
  FAILS(MPI_ERR_ARG, MPI_File_seek_shared(file, -1, MPI_SEEK_SET));
  if (ranks > 1) FAILS(MPI_ERR_NOT_SAME, MPI_File_set_size(file, rank));
  if (ranks > 1) FAILS(MPI_ERR_NOT_SAME, MPI_File_set_atomicity(file, rank));
  OK(MPI_File_get_position(file, &position));
  assert_int_equal(position, 0);

  FAILS(MPI_ERR_IO, MPI_File_write_all_end(file, &value, IGNORE));
  OK(MPI_File_write_all_begin(file, &value, 1, MPI_INT));
  FAILS(MPI_ERR_IO, MPI_File_write_all_begin(file, &value, 1, MPI_INT));
  OK(MPI_File_write_all_end(file, &value, IGNORE));
  OK(MPI_File_close(&file));

  file = open_file(NAME, MPI_MODE_RDONLY | MPI_MODE_DELETE_ON_CLOSE);
  FAILS(MPI_ERR_READ_ONLY, MPI_File_write_all(file, &value, 1, MPI_INT, IGNORE));
  FAILS(MPI_ERR_READ_ONLY, MPI_File_preallocate(file, 1));
  OK(MPI_File_close(&file));
}

static int try_view(MPI_File file, int first, int second) {
  MPI_Datatype filetype;
  OK(MPI_Type_create_indexed_block(2, 1, (int[]){first, second}, MPI_INT, &filetype));
  OK(MPI_Type_commit(&filetype));
  const int code =
      MPI_File_set_view(file, 0, MPI_INT, rank == ranks - 1 ? filetype : MPI_INT, "native", MPI_INFO_NULL);
  OK(MPI_Type_free(&filetype));
  return code;
}

TEST(invalid_view_is_rejected_on_every_rank) {
  MPI_File file = open_file(NAME, SCRATCH);
  MPI_Offset offset = 0;
  OK(MPI_File_set_view(file, 100, MPI_INT, MPI_INT, "native", MPI_INFO_NULL));
  FAILS(BY_ABI(MPI_ERR_IO, MPI_ERR_TYPE, MPI_ERR_TYPE), try_view(file, 2, 1));
  FAILS(BY_ABI(MPI_ERR_IO, MPI_ERR_IO, MPI_ERR_TYPE), try_view(file, -1, 1));
  FAILS(BY_ABI(MPI_ERR_ARG, MPI_ERR_ARG, MPI_ERR_TYPE),
        MPI_File_set_view(file, 0, MPI_INT, MPI_SHORT, "native", MPI_INFO_NULL));
  FAILS(MPI_ERR_ARG, MPI_File_set_view(file, -2, MPI_INT, MPI_INT, "native", MPI_INFO_NULL));
  FAILS(MPI_ERR_UNSUPPORTED_DATAREP, MPI_File_set_view(file, 0, MPI_INT, MPI_INT, "other", MPI_INFO_NULL));
  OK(MPI_File_get_byte_offset(file, 1, &offset));
  assert_int_equal(offset, 104);
  OK(MPI_File_close(&file));
}

TEST(a_full_device_fails_every_rank) {
  MPI_File file = open_file("/dev/full", MPI_MODE_WRONLY);
  MPI_Status status;
  MPI_Request request;
  const int count = rank == ranks - 1 ? 4 : 0;
  FAILS(MPI_ERR_NO_SPACE, MPI_File_write(file, "data", 4, MPI_CHAR, &status));
  assert_int_equal(get_count(&status, MPI_CHAR), 0);
  FAILS(MPI_ERR_NO_SPACE, MPI_File_write_all(file, "data", count, MPI_CHAR, IGNORE));
  FAILS(MPI_ERR_NO_SPACE, MPI_File_write_ordered(file, "data", count, MPI_CHAR, IGNORE));
  OK(MPI_File_iwrite(file, "data", 4, MPI_CHAR, &request));
  FAILS(MPI_ERR_NO_SPACE, MPI_Wait(&request, IGNORE));
  OK(MPI_File_iwrite_all(file, "data", count, MPI_CHAR, &request));
  FAILS(MPI_ERR_NO_SPACE, MPI_Wait(&request, IGNORE));
  OK(MPI_File_write_all_begin(file, "data", count, MPI_CHAR));
  FAILS(MPI_ERR_NO_SPACE, MPI_File_write_all_end(file, "data", IGNORE));
  OK(MPI_File_close(&file));
}

enum { excess_count = 100000 };

// Writes more than fits, and asserts that all data counted in the status is in the file.
static MPI_Count write_until_error(MPI_File file, int collective, int gap, int error_class) {
  static int values[excess_count], actual[excess_count];
  MPI_Status status;
  for (int i = 0; i < excess_count; ++i) values[i] = 1 + i * ranks + rank;
  OK(MPI_File_set_size(file, 0));
  set_hint(file, "cb_buffer_size", "16384");
  set_cyclic_view(file, MPI_INT, 2, gap, "native");
  FAILS(error_class,
        (collective ? MPI_File_write_all : MPI_File_write)(file, values, excess_count, MPI_INT, &status));
  const MPI_Count written = get_count(&status, MPI_BYTE) / 4;
  assert_true(written < excess_count);
  OK(MPI_File_read_at(file, 0, memset(actual, 0, sizeof actual), (int)written, MPI_INT, IGNORE));
  assert_memory_equal(actual, values, (size_t)written * 4);
  return written;
}

TEST(aggregator_error_reaches_every_rank) {
  MPI_File file = open_file(NAME, SCRATCH);
  struct rlimit original;
  getrlimit(RLIMIT_FSIZE, &original);
  signal(SIGXFSZ, SIG_IGN);
  if (rank == ranks - 1) setrlimit(RLIMIT_FSIZE, &(struct rlimit){100000, original.rlim_max});
  for (int gap = 0; gap < 2; ++gap)
    assert_true(write_until_error(file, 1, gap, MPI_ERR_IO) >= 90000 / 4 / (ranks + gap));
  setrlimit(RLIMIT_FSIZE, &original);
  OK(MPI_File_close(&file));
}

// Rank 0 mounts a small file system in its own mount namespace, which other ranks access through /proc.
TEST(full_disk_reports_written_count) {
  int owner = 0;
  mkdir("small", 0700);
  if (rank == 0 && unshare(CLONE_NEWNS) == 0 && mount(NULL, "/", NULL, MS_REC | MS_PRIVATE, NULL) == 0 &&
      mount("none", "small", "tmpfs", 0, "size=128k") == 0)
    owner = getpid();
  OK(MPI_Bcast(&owner, 1, MPI_INT, 0, WORLD));
  if (owner == 0) {
    print_message("this process may not mount a file system\n");
    return;
  }
  char path[100];
  snprintf(path, sizeof path, "/proc/%d/cwd/small/file", owner);
  MPI_File file = open_file(path, SCRATCH);
  for (int variant = 0; variant < 4; ++variant)
    write_until_error(file, variant / 2, variant % 2, MPI_ERR_NO_SPACE);
  FAILS(MPI_ERR_NO_SPACE, MPI_File_preallocate(file, 1 << 20));
  OK(MPI_File_close(&file));
}

RUN_TESTS(cmocka_unit_test(opening_fails_on_every_rank),
          cmocka_unit_test(file_inherits_default_error_handler),
          cmocka_unit_test(invalid_accesses_leave_pointer_unchanged),
          cmocka_unit_test(invalid_view_is_rejected_on_every_rank),
          cmocka_unit_test(a_full_device_fails_every_rank),
          cmocka_unit_test(aggregator_error_reaches_every_rank),
          cmocka_unit_test(full_disk_reports_written_count))
