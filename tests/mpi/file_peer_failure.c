// A process of another job is killed while it has files open with this job. Each operation that depends on it
// fails through the file's handler on every survivor, and the survivors' data is kept.
//
// ranks: 1 3
// with: 2 WEFT_TRANSPORT=fabric WEFT_PEER_TIMEOUT=5
// abis: mpich
#include <glob.h>
#include <signal.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/vfs.h>

#include "file_support.h"
#include "other_jobs.h"

#define IGNORE MPI_STATUS_IGNORE
#define READ_ONLY_DIRECTORY "read-only"

enum { value_count = 100000 };
enum {
  sync_call,
  write_all_call,
  read_all_call,
  iwrite_all_call,
  split_call,
  ordered_call,
  set_view_call,
  set_size_call,
  seek_shared_call,
  set_atomicity_call,
  close_call,
  call_count
};

static int values[value_count];
static int is_victim, dies_in_fstatfs, sync_count, handler_call_count;

// The communicator of both jobs. The victim is its first or its last rank.
static MPI_Comm merged;
static int merged_rank, merged_size;
static pid_t victim_pid;

int fdatasync(int descriptor) {
  ++sync_count;
  return (int)syscall(SYS_fdatasync, descriptor);
}

int fstatfs(int descriptor, struct statfs* result) {
  if (dies_in_fstatfs) raise(SIGKILL);
  return (int)syscall(SYS_fstatfs, descriptor, result);
}

static void count_handler_call(MPI_File* file __attribute__((unused)), int* code __attribute__((unused)),
                               ...) {
  ++handler_call_count;
}

#define FAILS_IN_HANDLER(call)               \
  do {                                       \
    handler_call_count = 0;                  \
    FAILS(MPI_ERR_PROC_ABORTED, call);       \
    assert_int_equal(handler_call_count, 1); \
  } while (0)

static void merge_jobs(MPI_Comm intercomm, int is_high) {
  MPI_Errhandler handler;
  OK(MPI_Intercomm_merge(intercomm, is_high, &merged));
  OK(MPI_Comm_free(&intercomm));
  OK(MPI_Comm_rank(merged, &merged_rank));
  OK(MPI_Comm_size(merged, &merged_size));
  OK(MPI_File_create_errhandler(count_handler_call, &handler));
  OK(MPI_File_set_errhandler(MPI_FILE_NULL, handler));
  OK(MPI_Errhandler_free(&handler));
  for (int i = 0; i < value_count; ++i) values[i] = i * merged_size + merged_rank + 1;
}

// Returns on the survivors, which may not know yet that the victim is lost.
static void kill_victim(void) {
  siginfo_t info;
  if (is_victim) OK(MPI_Probe(MPI_ANY_SOURCE, 0, merged, IGNORE));  // no message is ever sent
  OK(MPI_Barrier(WORLD));
  if (rank == 0) {
    assert_int_equal(kill(victim_pid, SIGKILL), 0);
    assert_int_equal(waitid(P_PID, victim_pid, &info, WEXITED | WNOWAIT), 0);
  }
  OK(MPI_Barrier(WORLD));
}

// The view interleaves the ints of all ranks, so that collective accesses take several two-phase cycles.
static MPI_File open_interleaved(const char* name, const char* datarep) {
  MPI_File file;
  MPI_Datatype filetype;
  OK(MPI_File_open(merged, name, MPI_MODE_CREATE | MPI_MODE_RDWR, MPI_INFO_NULL, &file));
  set_hint(file, "cb_buffer_size", "200000");
  set_hint(file, "romio_cb_read", "enable");
  OK(MPI_Type_create_resized(MPI_INT, 0, 4L * merged_size, &filetype));
  OK(MPI_Type_commit(&filetype));
  OK(MPI_File_set_view(file, 4L * merged_rank, MPI_INT, filetype, datarep, MPI_INFO_NULL));
  OK(MPI_Type_free(&filetype));
  return file;
}

// Asserts that each int in the file is its index plus 1 or was never written. Returns the number written.
static int count_written_values(void) {
  int count = 0, value = 0;
  FILE* stream = fopen(NAME, "rb");
  assert_non_null(stream);
  for (int index = 0; fread(&value, sizeof value, 1, stream) == 1; ++index) {
    if (value != 0) assert_int_equal(value, index + 1);
    count += value != 0;
  }
  fclose(stream);
  return count;
}

static int count_data_descriptors(void) {
  glob_t links;
  int count = 0;
  assert_int_equal(glob("/proc/self/fd/*", 0, NULL, &links), 0);
  for (size_t i = 0; i < links.gl_pathc; ++i) {
    char target[4096] = "";
    if (readlink(links.gl_pathv[i], target, sizeof target - 1) < 0) continue;
    count += strstr(target, NAME) != NULL || strstr(target, ".weft-pointer") != NULL;
  }
  globfree(&links);
  return count;
}

static int make_call(int call, MPI_File* file) {
  static int buffer[value_count];
  MPI_Request request;
  switch (call) {
    case sync_call: return MPI_File_sync(*file);
    case write_all_call: return MPI_File_write_at_all(*file, 0, values, value_count, MPI_INT, IGNORE);
    case read_all_call: return MPI_File_read_at_all(*file, 0, buffer, value_count, MPI_INT, IGNORE);
    case iwrite_all_call:
      OK(MPI_File_iwrite_at_all(*file, 0, values, value_count, MPI_INT, &request));
      return MPI_Wait(&request, IGNORE);
    case split_call:
      OK(MPI_File_read_at_all_begin(*file, 0, buffer, value_count, MPI_INT));
      return MPI_File_read_at_all_end(*file, buffer, IGNORE);
    case ordered_call: return MPI_File_read_ordered(*file, buffer, 1, MPI_INT, IGNORE);
    case set_view_call: return MPI_File_set_view(*file, 0, MPI_INT, MPI_INT, "native", MPI_INFO_NULL);
    case set_size_call: return MPI_File_set_size(*file, 0);
    case seek_shared_call: return MPI_File_seek_shared(*file, 0, MPI_SEEK_SET);
    case set_atomicity_call: return MPI_File_set_atomicity(*file, 1);
    default: return MPI_File_close(file);
  }
}

// Each call has its own handle, so that it is the first to fail on that.
static void run_collective_calls(void) {
  MPI_File files[call_count], file;
  for (int call = 0; call < call_count; ++call) files[call] = open_interleaved(NAME, "native");
  kill_victim();
  for (int call = 0; call < call_count; ++call) {
    if (call != close_call) {
      FAILS_IN_HANDLER(make_call(call, &files[call]));
      FAILS_IN_HANDLER(make_call(call, &files[call]));
    }
    OK(MPI_File_write_at(files[call], call, &values[call], 1, MPI_INT, IGNORE));
    sync_count = 0;
    FAILS_IN_HANDLER(MPI_File_close(&files[call]));
    assert_true(files[call] == MPI_FILE_NULL);
    assert_int_equal(sync_count, 1);
  }
  FAILS_IN_HANDLER(MPI_File_open(merged, NAME, MPI_MODE_RDWR, MPI_INFO_NULL, &file));
  OK(MPI_Barrier(WORLD));
  assert_int_equal(count_written_values(), ranks * call_count);
}

static void run_interrupted_open(void) {
  MPI_File file;
  dies_in_fstatfs = is_victim;
  FAILS_IN_HANDLER(MPI_File_open(merged, NAME, MPI_MODE_CREATE | MPI_MODE_RDWR, MPI_INFO_NULL, &file));
}

static int get_int_extent(MPI_Datatype type __attribute__((unused)), MPI_Aint* extent,
                          void* state __attribute__((unused))) {
  *extent = sizeof(int);
  return MPI_SUCCESS;
}

static int copy_or_die(void* memory, MPI_Datatype type __attribute__((unused)), int count, void* file,
                       MPI_Offset position, void* state __attribute__((unused))) {
  if (is_victim && position + count == value_count) raise(SIGKILL);
  memcpy(file, (int*)memory + position, count * sizeof(int));
  return MPI_SUCCESS;
}

// The victim dies in a late cycle, so that the aggregators have written part of the data.
static void run_interrupted_write(void) {
  MPI_Status status;
  MPI_File file = open_interleaved(NAME, "fatal");
  set_hint(file, "cb_buffer_size", "50000");
  FAILS_IN_HANDLER(MPI_File_write_all(file, values, value_count, MPI_INT, &status));
  assert_int_equal(get_count(&status, MPI_INT), 0);
  FAILS_IN_HANDLER(MPI_File_close(&file));
  OK(MPI_Barrier(WORLD));
  assert_in_range(count_written_values(), 1, merged_size * value_count - 1);
}

// If rank 0 holds the pointer, it serves the others from MPI_Barrier.
static void advance_shared_pointer(MPI_File file) {
  MPI_Offset position = -1;
  OK(MPI_File_write_shared(file, values, 1, MPI_INT, IGNORE));
  OK(MPI_Barrier(WORLD));
  OK(MPI_File_get_position_shared(file, &position));
  assert_int_equal(position, ranks * sizeof(int));
  OK(MPI_Barrier(WORLD));
}

// A pointer in a file depends on no process, even after another rank's MPI_File_close has failed.
static void run_file_pointer(void) {
  MPI_File file;
  MPI_Offset position = -1;
  OK(MPI_File_open(merged, NAME, MPI_MODE_CREATE | MPI_MODE_RDWR, MPI_INFO_NULL, &file));
  kill_victim();
  advance_shared_pointer(file);
  FAILS_IN_HANDLER(MPI_File_sync(file));
  if (rank == 0) FAILS_IN_HANDLER(MPI_File_close(&file));
  OK(MPI_Barrier(WORLD));
  if (rank == 0) return;
  OK(MPI_File_get_position_shared(file, &position));
  assert_int_equal(position, ranks * sizeof(int));
  FAILS_IN_HANDLER(MPI_File_close(&file));
}

static void run_root_pointer(void) {
  MPI_File file;
  OK(MPI_File_open(merged, READ_ONLY_DIRECTORY "/" NAME, MPI_MODE_RDWR, MPI_INFO_NULL, &file));
  kill_victim();
  if (merged_rank == rank) {
    advance_shared_pointer(file);
  } else {
    FAILS_IN_HANDLER(MPI_File_write_shared(file, values, 1, MPI_INT, IGNORE));
  }
  FAILS_IN_HANDLER(MPI_File_sync(file));
  if (rank == 0) FAILS_IN_HANDLER(MPI_File_close(&file));
  OK(MPI_Barrier(WORLD));
  if (rank == 0) return;
  FAILS_IN_HANDLER(MPI_File_write_shared(file, values, 1, MPI_INT, IGNORE));
  FAILS_IN_HANDLER(MPI_File_close(&file));
}

typedef void Scenario(void);
static Scenario* const scenarios[] = {run_collective_calls, run_interrupted_open, run_interrupted_write,
                                      run_file_pointer, run_root_pointer};

static void register_datarep(void) {
  OK(MPI_Register_datarep("fatal", MPI_CONVERSION_FN_NULL, copy_or_die, get_int_extent, NULL));
}

// `role` is a digit for the scenario, and one for the `high` argument of MPI_Intercomm_merge.
static int run_victim(const char* role, const char* port_name) {
  MPI_Comm intercomm;
  is_victim = 1;
  OK(MPI_Init(NULL, NULL));
  register_datarep();
  OK(MPI_Comm_connect(port_name, MPI_INFO_NULL, 0, WORLD, &intercomm));
  merge_jobs(intercomm, role[1] - '0');
  scenarios[role[0] - '0']();
  return 1;
}

static void run_with_victim(Scenario* scenario) {
  static char port_name[MPI_MAX_PORT_NAME];
  // Through libfabric it takes seconds to detect each loss, so the victim is only the last rank there.
  char role[] = {'0', is_fabric_forced() ? '1' : '0', '\0'};
  while (scenarios[role[0] - '0'] != scenario) ++role[0];
  if (rank == 0 && port_name[0] == '\0') OK(MPI_Open_port(MPI_INFO_NULL, port_name));
  for (; role[1] <= '1'; ++role[1]) {
    MPI_Comm intercomm;
    int status = 0;
    if (rank == 0) victim_pid = start_job(0, role, port_name, 0);
    OK(MPI_Comm_accept(port_name, MPI_INFO_NULL, 0, WORLD, &intercomm));
    merge_jobs(intercomm, role[1] == '0');
    scenario();
    assert_int_equal(count_data_descriptors(), 0);
    OK(MPI_Comm_free(&merged));
    OK(MPI_Barrier(WORLD));
    if (rank != 0) continue;
    assert_int_equal(waitpid(victim_pid, &status, 0), victim_pid);
    assert_true(WIFSIGNALED(status) && WTERMSIG(status) == SIGKILL);
    unlink(NAME);
  }
}

TEST(collective_calls_fail_and_close_syncs) { run_with_victim(run_collective_calls); }

TEST(interrupted_open_fails) { run_with_victim(run_interrupted_open); }

TEST(interrupted_write_stores_only_valid_data) {
  register_datarep();
  run_with_victim(run_interrupted_write);
}

TEST(pointer_in_a_file_outlives_a_process) { run_with_victim(run_file_pointer); }

TEST(pointer_on_rank_0_fails_when_that_stops_serving) {
  if (rank == 0) {
    assert_int_equal(mkdir(READ_ONLY_DIRECTORY, 0700), 0);
    assert_int_equal(close(creat(READ_ONLY_DIRECTORY "/" NAME, 0600)), 0);
    assert_int_equal(chmod(READ_ONLY_DIRECTORY, 0500), 0);
  }
  run_with_victim(run_root_pointer);
  if (rank == 0) {
    assert_int_equal(chmod(READ_ONLY_DIRECTORY, 0700), 0);
    assert_int_equal(unlink(READ_ONLY_DIRECTORY "/" NAME), 0);
    assert_int_equal(rmdir(READ_ONLY_DIRECTORY), 0);
  }
}

int main(int argc, char** argv) {
  if (argc > 2) return run_victim(argv[1], argv[2]);
  const struct CMUnitTest tests[] = {
      cmocka_unit_test(collective_calls_fail_and_close_syncs),
      cmocka_unit_test(interrupted_open_fails),
      cmocka_unit_test(interrupted_write_stores_only_valid_data),
      cmocka_unit_test(pointer_in_a_file_outlives_a_process),
      cmocka_unit_test(pointer_on_rank_0_fails_when_that_stops_serving),
  };
  return run_on_all_ranks(tests, sizeof tests / sizeof *tests);
}
