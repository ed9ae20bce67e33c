// Durability, NFS cache consistency and lock detection. The test interposes on system calls to observe them,
// to make them fail, and to model an NFS client.
// ranks: 1 3
// mixed: 3
#undef _FORTIFY_SOURCE  // it defines open and pread inline
#include <errno.h>
#include <glob.h>
#include <linux/magic.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/vfs.h>

#include "file_support.h"

#define IGNORE MPI_STATUS_IGNORE
#define PERSISTENT (MPI_MODE_CREATE | MPI_MODE_RDWR)

static struct {
  int sync_count, write_count;
  long writeback_size;
  int next_sync_errno;  // reported once, as Linux does
  int lock_errno, has_local_locks;
  int is_nfs;
  int has_stale_lookup, has_stale_size, has_stale_pages;  // the caches of the NFS client
  int misses_directory_changes;
} mock;

int fdatasync(int descriptor) {
  ++mock.sync_count;
  if (mock.next_sync_errno == 0) return (int)syscall(SYS_fdatasync, descriptor);
  errno = mock.next_sync_errno;
  mock.next_sync_errno = 0;
  return -1;
}

int sync_file_range(int descriptor __attribute__((unused)), off64_t offset __attribute__((unused)),
                    off64_t size, unsigned flags) {
  assert_int_equal(flags, SYNC_FILE_RANGE_WRITE);
  mock.writeback_size += size;
  return 0;
}

ssize_t pwrite(int descriptor, const void* data, size_t size, off_t offset) {
  ++mock.write_count;
  return syscall(SYS_pwrite64, descriptor, data, size, offset);
}

int fcntl(int descriptor, int command, ...) {
  va_list arguments;
  va_start(arguments, command);
  void* argument = va_arg(arguments, void*);
  va_end(arguments);
  const int is_lock = command == F_OFD_GETLK || command == F_OFD_SETLK || command == F_OFD_SETLKW;
  if (is_lock && mock.lock_errno != 0) {
    errno = mock.lock_errno;
    return -1;
  }
  if (!is_lock || !mock.has_local_locks) return (int)syscall(SYS_fcntl, descriptor, command, argument);
  if (command == F_OFD_GETLK) ((struct flock*)argument)->l_type = F_UNLCK;
  return 0;
}

int fstatfs(int descriptor, struct statfs* file_system) {
  const int result = (int)syscall(SYS_fstatfs, descriptor, file_system);
  if (mock.is_nfs) file_system->f_type = NFS_SUPER_MAGIC;
  return result;
}

int statfs(const char* path, struct statfs* file_system) {
  const int result = (int)syscall(SYS_statfs, path, file_system);
  if (mock.is_nfs) file_system->f_type = NFS_SUPER_MAGIC;
  return result;
}

int statx(int descriptor, const char* path, int flags, unsigned mask, struct statx* attributes) {
  const int result = (int)syscall(SYS_statx, descriptor, path, flags, mask, attributes);
  if (result < 0 || (flags & AT_STATX_FORCE_SYNC) == 0) return result;
  if (!S_ISDIR(attributes->stx_mode)) {
    mock.has_stale_size = 0;
  } else if (!mock.misses_directory_changes) {
    mock.has_stale_lookup = 0;
  }
  return result;
}

int posix_fadvise(int descriptor __attribute__((unused)), off_t offset, off_t size, int advice) {
  if (offset == 0 && size == 0 && advice == POSIX_FADV_DONTNEED) mock.has_stale_pages = 0;
  return 0;
}

int open(const char* path, int flags, ...) {
  va_list arguments;
  va_start(arguments, flags);
  const int permissions = va_arg(arguments, int);
  va_end(arguments);
  if (!mock.has_stale_lookup || (flags & O_CREAT) != 0 || strcmp(path, NAME) != 0)
    return (int)syscall(SYS_openat, AT_FDCWD, path, flags, permissions);
  errno = ENOENT;
  return -1;
}

off_t lseek(int descriptor, off_t offset, int whence) {
  return mock.has_stale_size ? 0 : syscall(SYS_lseek, descriptor, offset, whence);
}

ssize_t pread(int descriptor, void* data, size_t size, off_t offset) {
  if (mock.has_stale_size) return 0;
  const ssize_t result = syscall(SYS_pread64, descriptor, data, size, offset);
  if (mock.has_stale_pages && result > 0) memset(data, '?', (size_t)result);
  return result;
}

static void reset_mock(void) { memset(&mock, 0, sizeof mock); }

// Closes the file, and asserts whether this rank synced it.
static void assert_close_syncs(MPI_File* file, int expected) {
  mock.sync_count = 0;
  OK(MPI_File_close(file));
  assert_int_equal(mock.sync_count, expected);
}

TEST(close_syncs_on_the_ranks_that_wrote) {
  static int values[4000];
  reset_mock();
  MPI_File file = open_file(NAME, PERSISTENT);
  assert_close_syncs(&file, 0);

  file = open_file(NAME, PERSISTENT);
  if (rank == ranks - 1) OK(MPI_File_write(file, values, 1, MPI_INT, IGNORE));
  assert_close_syncs(&file, rank == ranks - 1);

  file = open_file(NAME, PERSISTENT);
  OK(MPI_File_set_size(file, 0));
  assert_close_syncs(&file, rank == 0);

  file = open_file(NAME, PERSISTENT);  // rank 0 has no data, but is the aggregator
  set_hint(file, "cb_nodes", "1");
  set_hint(file, "romio_cb_write", "enable");
  OK(MPI_File_write_all(file, values, rank == ranks - 1, MPI_INT, IGNORE));
  assert_close_syncs(&file, rank == 0);

  file = open_file(NAME, PERSISTENT);  // short runs, which are written through a mapping
  set_cyclic_view(file, MPI_INT, 1, 1, "native");
  OK(MPI_File_write(file, values, 4000, MPI_INT, IGNORE));
  OK(MPI_File_sync(file));
  OK(MPI_File_write(file, values, 4000, MPI_INT, IGNORE));
  assert_close_syncs(&file, 1);

  file = open_file(NAME, PERSISTENT);
  OK(MPI_File_write(file, values, 1, MPI_INT, IGNORE));
  OK(MPI_File_sync(file));
  assert_close_syncs(&file, 0);

  file = open_file(NAME, SCRATCH);
  OK(MPI_File_write(file, values, 1, MPI_INT, IGNORE));
  assert_close_syncs(&file, 0);
}

TEST(writeback_starts_early_and_only_once) {
  enum { size = 17 << 20 };
  char* data = calloc(size, 1);
  for (int is_temporary = 0; is_temporary < 2; ++is_temporary) {
    reset_mock();
    MPI_File file = open_file(NAME, is_temporary ? SCRATCH : PERSISTENT);
    for (int pass = 0; pass < 2 && rank == 0; ++pass) {
      OK(MPI_File_write_at(file, 0, data, size, MPI_CHAR, IGNORE));
      assert_int_equal(mock.writeback_size, is_temporary ? 0 : 16 << 20);
    }
    OK(MPI_File_set_size(file, 0));
    OK(MPI_File_close(&file));
  }
  free(data);
}

TEST(sync_error_persists_until_close) {
  for (int is_temporary = 0; is_temporary < 2; ++is_temporary) {
    reset_mock();
    MPI_File file = open_file(NAME, is_temporary ? SCRATCH : PERSISTENT);
    OK(MPI_File_write(file, "x", 1, MPI_CHAR, IGNORE));
    if (rank == ranks - 1) mock.next_sync_errno = ENOSPC;
    FAILS(MPI_ERR_NO_SPACE, MPI_File_sync(file));
    FAILS(MPI_ERR_NO_SPACE, MPI_File_sync(file));
    OK(MPI_File_write(file, "y", 1, MPI_CHAR, IGNORE));
    FAILS(MPI_ERR_NO_SPACE, MPI_File_sync(file));
    FAILS(MPI_ERR_NO_SPACE, MPI_File_close(&file));
    assert_true(file == MPI_FILE_NULL);
    assert_int_equal(access(NAME, F_OK), is_temporary ? -1 : 0);
  }
}

TEST(close_reports_its_own_sync_error_on_every_rank) {
  reset_mock();
  MPI_File file = open_file(NAME, PERSISTENT);
  OK(MPI_File_write(file, "x", 1, MPI_CHAR, IGNORE));
  if (rank == ranks - 1) mock.next_sync_errno = EIO;
  FAILS(MPI_ERR_IO, MPI_File_close(&file));
  assert_true(file == MPI_FILE_NULL);
}

static void assert_first_byte(MPI_File file, char expected) {
  char actual = 0;
  OK(MPI_File_read_at(file, 0, &actual, 1, MPI_CHAR, IGNORE));
  assert_int_equal(actual, expected);
}

TEST(nfs_reader_sees_new_data_after_open_and_sync) {
  MPI_Offset size = 0;
  reset_mock();
  write_contents("a", 1);
  mock.is_nfs = mock.has_stale_lookup = mock.has_stale_pages = 1;
  mock.lock_errno = ENOLCK;
  MPI_File file = open_file(NAME, MPI_MODE_RDONLY);
  assert_first_byte(file, 'a');

  write_contents("bc", 2);
  mock.has_stale_size = mock.has_stale_pages = 1;
  OK(MPI_File_sync(file));
  assert_first_byte(file, 'b');
  mock.has_stale_size = 1;
  OK(MPI_File_get_size(file, &size));
  assert_int_equal(size, 2);
  OK(MPI_File_close(&file));
}

TEST(nfs_client_opens_the_file_that_rank_0_created) {
  reset_mock();
  mock.is_nfs = mock.has_stale_lookup = mock.misses_directory_changes = 1;
  MPI_File file = open_file(NAME, SCRATCH);
  OK(MPI_File_close(&file));

  mock.is_nfs = 0;  // now the file is missing from a node-local directory
  if (ranks > 1) FAILS(MPI_ERR_NO_SUCH_FILE, MPI_File_open(WORLD, NAME, SCRATCH, MPI_INFO_NULL, &file));
}

static int count_pointer_files(void) {
  glob_t matches;
  OK(MPI_Barrier(WORLD));
  const int count = glob(".weft-pointer-*", 0, NULL, &matches) == 0 ? (int)matches.gl_pathc : 0;
  globfree(&matches);
  OK(MPI_Barrier(WORLD));
  return count;
}

static void assert_shared_position(MPI_File file, MPI_Offset expected) {
  MPI_Offset position = -1;
  OK(MPI_Barrier(WORLD));
  OK(MPI_File_get_position_shared(file, &position));
  assert_int_equal(position, expected);
  OK(MPI_Barrier(WORLD));
}

TEST(unusable_locks_are_detected) {
  for (int has_local_locks = 0; has_local_locks < (ranks > 1 ? 2 : 1); ++has_local_locks) {
    int is_atomic = 1;
    reset_mock();
    mock.has_local_locks = has_local_locks;
    mock.lock_errno = has_local_locks ? 0 : ENOLCK;
    MPI_File file = open_file(NAME, SCRATCH);
    FAILS(MPI_ERR_UNSUPPORTED_OPERATION, MPI_File_set_atomicity(file, 1));
    OK(MPI_File_get_atomicity(file, &is_atomic));
    assert_false(is_atomic);
    for (int i = 0; i < 20; ++i) OK(MPI_File_write_shared(file, "x", 1, MPI_CHAR, IGNORE));
    assert_shared_position(file, 20L * ranks);
    assert_int_equal(count_pointer_files(), 0);
    OK(MPI_File_close(&file));
  }
}

TEST(pointer_file_exists_from_first_use_until_close) {
  const int is_multi_node = getenv("WEFT_IMITATE_NODES") != NULL;
  for (int sets_view = 0; sets_view < 2; ++sets_view) {
    reset_mock();
    write_contents("abc", 3);
    MPI_File file = open_file(NAME, SCRATCH | MPI_MODE_APPEND);
    if (sets_view) OK(MPI_File_set_view(file, 0, MPI_CHAR, MPI_CHAR, "native", MPI_INFO_NULL));
    assert_int_equal(count_pointer_files(), 0);
    assert_int_equal(mock.write_count, 0);

    const int directory = open(".", O_RDONLY, 0);
    assert_int_equal(chdir("/"), 0);
    if (rank == ranks - 1) OK(MPI_File_write_shared(file, "d", 1, MPI_CHAR, IGNORE));
    assert_int_equal(fchdir(directory), 0);
    close(directory);
    assert_int_equal(count_pointer_files(), is_multi_node);
    assert_shared_position(file, sets_view ? 1 : 4);
    OK(MPI_File_seek_shared(file, 1, MPI_SEEK_CUR));
    assert_shared_position(file, sets_view ? 2 : 5);
    OK(MPI_File_close(&file));
    assert_int_equal(count_pointer_files(), 0);
  }
}

RUN_TESTS(cmocka_unit_test(close_syncs_on_the_ranks_that_wrote),
          cmocka_unit_test(writeback_starts_early_and_only_once),
          cmocka_unit_test(sync_error_persists_until_close),
          cmocka_unit_test(close_reports_its_own_sync_error_on_every_rank),
          cmocka_unit_test(nfs_reader_sees_new_data_after_open_and_sync),
          cmocka_unit_test(nfs_client_opens_the_file_that_rank_0_created),
          cmocka_unit_test(unusable_locks_are_detected),
          cmocka_unit_test(pointer_file_exists_from_first_use_until_close))
