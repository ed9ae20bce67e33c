// Nonblocking file access proceeds while the program is outside MPI, and stays in order with later calls. The
// test interposes on pread and pwrite to suspend them, to delay them and to see which thread makes them.
//
// ranks: 1 3
// mixed: 4
// with: 2 TEST_FUNNELED=1
#undef _FORTIFY_SOURCE  // it defines pread inline
#include <errno.h>
#include <sched.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <sys/syscall.h>

#define TEST_THREAD_LEVEL (getenv("TEST_FUNNELED") ? MPI_THREAD_FUNNELED : MPI_THREAD_MULTIPLE)
#include "file_support.h"
#include "other_jobs.h"

#define IGNORE MPI_STATUS_IGNORE

enum { count = 200000, size = count * sizeof(int), short_delay = 20000 };
static int source[2 * count], target[2 * count];

static struct {
  atomic_bool is_suspended;
  atomic_int delay_microseconds, write_errno;
  atomic_int main_thread_call_count, worker_thread;
} mock;

static void enter_system_call(void) {
  if (gettid() == getpid()) {
    ++mock.main_thread_call_count;
    return;
  }
  const int previous_thread = atomic_exchange(&mock.worker_thread, gettid());
  if (previous_thread != 0) assert_int_equal(previous_thread, gettid());  // never the progress thread too
  assert_int_not_equal(sched_getscheduler(0), SCHED_OTHER);  // under which it would preempt the starting call
  while (mock.is_suspended) usleep(100);
  if (mock.delay_microseconds > 0) usleep(mock.delay_microseconds);
}

ssize_t pwrite(int descriptor, const void* data, size_t length, off_t offset) {
  enter_system_call();
  if (mock.write_errno == 0) return syscall(SYS_pwrite64, descriptor, data, length, offset);
  errno = mock.write_errno;
  return -1;
}

ssize_t pread(int descriptor, void* data, size_t length, off_t offset) {
  enter_system_call();
  return syscall(SYS_pread64, descriptor, data, length, offset);
}

static void fill_buffers(int seed) {
  for (int i = 0; i < 2 * count; ++i) {
    source[i] = seed + i;
    target[i] = -1;
  }
}

static MPI_File open_private_file(void) {
  char name[32];
  MPI_File file;
  snprintf(name, sizeof name, "private-%d.dat", rank);
  OK(MPI_File_open(MPI_COMM_SELF, name, SCRATCH, MPI_INFO_NULL, &file));
  fill_buffers(1);
  return file;
}

// Asserts that a request is pending while the file system is, and that other communication still works.
static void resume_file_system(MPI_Request* request) {
  int is_done = 0;
  OK(MPI_Barrier(WORLD));
  if (*request != MPI_REQUEST_NULL) OK(MPI_Test(request, &is_done, IGNORE));
  assert_false(is_done);
  mock.is_suspended = false;
}

// These two make no MPI call, so an access that makes no progress exceeds TEST_TIMEOUT.
static void wait_for_memory(int index, int expected) {
  while (atomic_load((atomic_int*)&target[index]) != expected) usleep(100);
}

static void wait_for_file(const char* name, long index, int expected) {
  const int descriptor = open(name, O_RDONLY);
  for (int value = -1; value != expected; usleep(100))
    syscall(SYS_pread64, descriptor, &value, sizeof value, index * sizeof value);
  close(descriptor);
}

enum form { at, individual, shared, at_all, individual_all, split_at_all, split_all, form_count };

#define DEFINE_START(verb)                                                                        \
  static MPI_Request start_##verb(MPI_File file, enum form form, void* data, MPI_Datatype type) { \
    MPI_Request request = MPI_REQUEST_NULL;                                                       \
    OK(MPI_File_seek(file, 0, MPI_SEEK_SET));                                                     \
    OK(MPI_File_seek_shared(file, 0, MPI_SEEK_SET));                                              \
    mock.main_thread_call_count = 0;                                                              \
    mock.is_suspended = true;                                                                     \
    if (form == at) OK(MPI_File_i##verb##_at(file, 0, data, count, type, &request));              \
    if (form == individual) OK(MPI_File_i##verb(file, data, count, type, &request));              \
    if (form == shared) OK(MPI_File_i##verb##_shared(file, data, count, type, &request));         \
    if (form == at_all) OK(MPI_File_i##verb##_at_all(file, 0, data, count, type, &request));      \
    if (form == individual_all) OK(MPI_File_i##verb##_all(file, data, count, type, &request));    \
    if (form == split_at_all) OK(MPI_File_##verb##_at_all_begin(file, 0, data, count, type));     \
    if (form == split_all) OK(MPI_File_##verb##_all_begin(file, data, count, type));              \
    resume_file_system(&request);                                                                 \
    return request;                                                                               \
  }                                                                                               \
  static void finish_##verb(MPI_File file, enum form form, void* data, MPI_Request request) {     \
    MPI_Status status;                                                                            \
    if (form < split_at_all) OK(MPI_Wait(&request, &status));                                     \
    if (form == split_at_all) OK(MPI_File_##verb##_at_all_end(file, data, &status));              \
    if (form == split_all) OK(MPI_File_##verb##_all_end(file, data, &status));                    \
    assert_int_equal(get_count(&status, MPI_INT), count);                                         \
    assert_int_equal(mock.main_thread_call_count, 0);                                             \
  }
DEFINE_START(read)
DEFINE_START(write)

// `last_index` is that of this rank's last element in the file.
static void write_and_read(MPI_File file, const char* name, enum form form, int stride, long last_index) {
  static int seed;
  const int last = (count - 1) * stride;
  MPI_Datatype type;
  OK(MPI_Type_create_resized(MPI_INT, 0, stride * (MPI_Aint)sizeof(int), &type));
  OK(MPI_Type_commit(&type));
  fill_buffers(++seed * ranks + rank);
  MPI_Request request = start_write(file, form, source, type);
  wait_for_file(name, last_index, source[last]);
  finish_write(file, form, source, request);
  request = start_read(file, form, target, type);
  wait_for_memory(last, source[last]);
  finish_read(file, form, target, request);
  for (int i = 0; i <= last; ++i) {
    if (target[i] != (i % stride == 0 ? source[i] : -1)) fail_msg("element %d in form %d", i, form);
  }
  OK(MPI_Type_free(&type));
}

TEST(every_form_completes_outside_mpi) {
  char name[32];
  snprintf(name, sizeof name, "private-%d.dat", rank);
  MPI_File file = open_private_file();
  for (enum form form = 0; form < form_count; ++form)
    write_and_read(file, name, form, 1 + form % 2, count - 1);
  OK(MPI_File_close(&file));
}

TEST(interleaved_accesses_complete_outside_mpi) {
  enum { width = 100 };
  const char* const choices[] = {"enable", "disable"};
  MPI_File file = open_file(NAME, SCRATCH);
  set_cyclic_view(file, MPI_INT, width, 0, "native");
  set_hint(file, "cb_buffer_size", "300000");
  for (int choice = 0; choice < 2; ++choice) {
    set_hint(file, "romio_cb_read", choices[choice]);
    set_hint(file, "romio_cb_write", choices[choice]);
    for (enum form form = at_all; form < form_count; ++form)
      write_and_read(file, NAME, form, 1 + form % 2, (long)(count - width) * ranks + (rank + 1L) * width - 1);
  }
  OK(MPI_File_close(&file));
}

TEST(a_small_access_finishes_in_its_call_unless_one_is_queued) {
  const int value = 77;
  int is_done = 0;
  MPI_Request requests[2];
  MPI_File file = open_private_file();
  mock.is_suspended = true;
  OK(MPI_File_iwrite_at(file, 0, &value, 1, MPI_INT, &requests[0]));
  OK(MPI_Test(&requests[0], &is_done, IGNORE));
  assert_true(is_done);
  OK(MPI_File_iwrite_at(file, 0, source, count, MPI_INT, &requests[0]));
  OK(MPI_File_iwrite_at(file, 0, &value, 1, MPI_INT, &requests[1]));
  OK(MPI_File_write_at(file, size, &value, 1, MPI_INT, IGNORE));  // does not overlap them, so does not wait
  resume_file_system(&requests[1]);
  for (int i = 0; i < 2; ++i) OK(MPI_Wait(&requests[i], IGNORE));
  OK(MPI_File_read_at(file, 0, target, 2, MPI_INT, IGNORE));
  assert_int_equal(target[0], value);
  assert_int_equal(target[1], source[1]);
  OK(MPI_File_close(&file));
}

TEST(later_calls_see_a_queued_write) {
  enum { read, write, atomic_read, get_size, seek, seek_shared, set_view, set_size, sync, close, call_count };
  mock.delay_microseconds = short_delay;
  for (int call = 0; call < call_count; ++call) {
    int is_done = 0;
    MPI_Offset offset = size;
    MPI_Request request;
    MPI_File file = open_private_file();
    OK(MPI_File_set_atomicity(file, call == atomic_read));
    OK(MPI_File_iwrite_at(file, sizeof(int), source, count - 1, MPI_INT, &request));
    if (call == read) OK(MPI_File_read_at(file, size - 1, target, 1, MPI_BYTE, IGNORE));
    if (call == write) OK(MPI_File_write_at_all(file, 0, source, 2, MPI_INT, IGNORE));
    if (call == atomic_read) OK(MPI_File_read_at(file, 0, target, 1, MPI_INT, IGNORE));
    if (call == get_size) OK(MPI_File_get_size(file, &offset));
    if (call == seek) OK(MPI_File_seek(file, 0, MPI_SEEK_END));
    if (call == seek) OK(MPI_File_get_position(file, &offset));
    if (call == seek_shared) OK(MPI_File_seek_shared(file, 0, MPI_SEEK_END));
    if (call == seek_shared) OK(MPI_File_get_position_shared(file, &offset));
    if (call == set_view) OK(MPI_File_set_view(file, 4, MPI_INT, MPI_INT, "native", MPI_INFO_NULL));
    if (call == set_size) OK(MPI_File_set_size(file, 0));
    if (call == sync) OK(MPI_File_sync(file));
    if (call == close) OK(MPI_File_close(&file));
    OK(MPI_Test(&request, &is_done, IGNORE));
    if (!is_done) fail_msg("call %d has overtaken the write", call);
    assert_int_equal(offset, size);
    if (call != close) OK(MPI_File_close(&file));
  }
  mock.delay_microseconds = 0;
}

TEST(an_error_arrives_through_the_request) {
  MPI_Request request;
  MPI_File file = open_file(NAME, SCRATCH);
  set_cyclic_view(file, MPI_INT, count / 4, 0, "native");
  set_hint(file, "romio_cb_write", "enable");
  mock.write_errno = rank == 0 ? ENOSPC : 0;
  OK(MPI_File_iwrite_at(file, 0, source, count, MPI_INT, &request));
  FAILS(rank == 0 ? MPI_ERR_NO_SPACE : MPI_SUCCESS, MPI_Wait(&request, IGNORE));
  OK(MPI_File_iwrite_at_all(file, 0, source, count, MPI_INT, &request));
  FAILS(MPI_ERR_NO_SPACE, MPI_Wait(&request, IGNORE));
  mock.write_errno = 0;
  OK(MPI_File_close(&file));
}

static atomic_int background_conversion_count;

static int convert_to_file(void* memory, MPI_Datatype type __attribute__((unused)), int element_count,
                           void* file, MPI_Offset position, void* state __attribute__((unused))) {
  background_conversion_count += gettid() != getpid();
  memcpy(file, (int*)memory + position, element_count * sizeof(int));
  return MPI_SUCCESS;
}

static int get_file_extent(MPI_Datatype type __attribute__((unused)), MPI_Aint* extent,
                           void* state __attribute__((unused))) {
  *extent = sizeof(int);
  return MPI_SUCCESS;
}

TEST(only_thread_multiple_lets_a_conversion_function_run_in_the_background) {
  MPI_Request requests[3];
  OK(MPI_Register_datarep("copy", MPI_CONVERSION_FN_NULL, convert_to_file, get_file_extent, NULL));
  MPI_File file = open_file(NAME, SCRATCH);
  fill_buffers(rank);
  set_cyclic_view(file, MPI_INT, 100, 0, "copy");
  OK(MPI_File_iwrite_at(file, 0, source, count, MPI_INT, &requests[0]));
  OK(MPI_File_iwrite_at_all(file, count, source + count, count / 2, MPI_INT, &requests[1]));
  set_hint(file, "romio_cb_write", "disable");
  OK(MPI_File_iwrite_at_all(file, count * 3 / 2, source + count * 3 / 2, count / 2, MPI_INT, &requests[2]));
  usleep(short_delay);
  for (int i = 0; i < 3; ++i) OK(MPI_Wait(&requests[i], IGNORE));
  assert_int_equal(background_conversion_count > 0, TEST_THREAD_LEVEL == MPI_THREAD_MULTIPLE);
  OK(MPI_File_read_at(file, 0, target, 2 * count, MPI_INT, IGNORE));
  assert_memory_equal(target, source, sizeof target);
  OK(MPI_File_close(&file));
}

// The delay exceeds the time that the deadlock detector needs.
TEST(a_slow_file_system_is_not_a_deadlock) {
  MPI_Request request;
  if (ranks != 2) return;
  MPI_File file = open_private_file();
  mock.delay_microseconds = rank == 1 ? 2000000 : 0;
  OK(MPI_File_iwrite_at(file, 0, source, count, MPI_INT, &request));
  OK(MPI_Wait(&request, IGNORE));
  OK(MPI_Barrier(WORLD));
  mock.delay_microseconds = 0;
  OK(MPI_File_close(&file));
}

// Some of the forks happen while the worker converts data, and so holds the lock.
TEST(a_forked_child_can_make_local_calls) {
  enum { access_count = 20 };
  MPI_Request requests[access_count];
  MPI_File file = open_private_file();
  OK(MPI_File_set_view(file, 0, MPI_INT, MPI_INT, "external32", MPI_INFO_NULL));
  for (int i = 0; i < access_count; ++i) {
    int is_finalized = 1;
    OK(MPI_File_iwrite_at(file, 0, source, 2 * count, MPI_INT, &requests[i]));
    const pid_t child = fork();
    if (child == 0) _exit(MPI_Finalized(&is_finalized) + is_finalized);
    expect_exit(child, 0);
  }
  for (int i = 0; i < access_count; ++i) OK(MPI_Wait(&requests[i], IGNORE));
  OK(MPI_File_close(&file));
}

static long get_switch_count(void) {
  char path[64], line[256];
  long total = 0;
  snprintf(path, sizeof path, "/proc/self/task/%d/status", mock.worker_thread);
  FILE* status = fopen(path, "r");
  while (fgets(line, sizeof line, status) != NULL) {
    if (strstr(line, "ctxt_switches:") != NULL) total += atol(strchr(line, ':') + 1);
    if (strncmp(line, "State:\tR", 8) == 0) total = INT32_MIN;
  }
  fclose(status);
  return total;
}

TEST(an_idle_worker_sleeps) {
  long initial_count = 0;
  while ((initial_count = get_switch_count()) < 0) usleep(100);
  usleep(100000);
  assert_in_range(get_switch_count() - initial_count, 0, 2);
}

// Ends the process with a write in the queue.
static int run_unfinished_write(const char* role, const char* name) {
  MPI_File file;
  MPI_Request request;
  OK(MPI_Init(NULL, NULL));
  OK(MPI_File_open(MPI_COMM_SELF, name, MPI_MODE_CREATE | MPI_MODE_WRONLY, MPI_INFO_NULL, &file));
  fill_buffers(5);
  mock.delay_microseconds = short_delay;
  OK(MPI_File_iwrite_at(file, 0, source, count, MPI_INT, &request));
  OK(MPI_Request_free(&request));
  if (strcmp(role, "finalize") != 0) return 0;
  OK(MPI_Finalize());
  _exit(0);
}

TEST(finalize_and_exit_complete_the_queued_writes) {
  const char* const roles[] = {"finalize", "exit"};
  fill_buffers(5);
  for (int i = 0; ranks == 1 && i < 2; ++i) {
    expect_exit(start_job(0, roles[i], NAME, 0), 0);
    assert_contents(source, size);
    assert_int_equal(unlink(NAME), 0);
  }
}

int main(int argc, char** argv) {
  if (argc > 2) return run_unfinished_write(argv[1], argv[2]);
  const struct CMUnitTest tests[] = {
      cmocka_unit_test(every_form_completes_outside_mpi),
      cmocka_unit_test(interleaved_accesses_complete_outside_mpi),
      cmocka_unit_test(a_small_access_finishes_in_its_call_unless_one_is_queued),
      cmocka_unit_test(later_calls_see_a_queued_write),
      cmocka_unit_test(an_error_arrives_through_the_request),
      cmocka_unit_test(only_thread_multiple_lets_a_conversion_function_run_in_the_background),
      cmocka_unit_test(a_slow_file_system_is_not_a_deadlock),
      cmocka_unit_test(a_forked_child_can_make_local_calls),
      cmocka_unit_test(an_idle_worker_sleeps),
      cmocka_unit_test(finalize_and_exit_complete_the_queued_writes),
  };
  return run_on_all_ranks(tests, sizeof tests / sizeof *tests);
}
