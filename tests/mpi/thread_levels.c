// Every thread level, with and without membarrier. Any thread may call MPI at any level.
//
// ranks: 2
// fabric: 2
// with: 2 THREAD_LEVEL=single
// with: 2 THREAD_LEVEL=funneled
// with: 2 THREAD_LEVEL=serialized
// with: 2 THREAD_LEVEL=multiple
// with: 2 DENY_MEMBARRIER=1
// with: 2 DENY_MEMBARRIER=1 THREAD_LEVEL=single
// with: 2 DENY_MEMBARRIER=1 THREAD_LEVEL=funneled
// with: 2 DENY_MEMBARRIER=1 THREAD_LEVEL=serialized
// with: 2 DENY_MEMBARRIER=1 THREAD_LEVEL=multiple
#include <errno.h>
#include <linux/filter.h>
#include <linux/membarrier.h>
#include <linux/seccomp.h>
#include <pthread.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "harness.h"

enum { thread_count = 3, round_count = 6 };

static int expected_level = MPI_THREAD_SINGLE;

// Makes the system call fail in this process, as the seccomp profile of a container may.
static void deny_membarrier(void) {
  struct sock_filter filter[] = {
      BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
      BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_membarrier, 0, 1),
      BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ERRNO | EPERM),
      BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
  };
  const struct sock_fprog program = {sizeof filter / sizeof *filter, filter};
  assert_int_equal(prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0), 0);
  assert_int_equal(prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &program), 0);
  assert_true(syscall(SYS_membarrier, MEMBARRIER_CMD_QUERY, 0) == -1 && errno == EPERM);
}

static int parse_thread_level(const char* name) {
  if (strcmp(name, "single") == 0) return MPI_THREAD_SINGLE;
  if (strcmp(name, "funneled") == 0) return MPI_THREAD_FUNNELED;
  return strcmp(name, "serialized") == 0 ? MPI_THREAD_SERIALIZED : MPI_THREAD_MULTIPLE;
}

// Intercepts the harness's call through the profiling interface. Without THREAD_LEVEL, it calls MPI_Init.
int MPI_Init_thread(int* argc, char*** argv, int required __attribute__((unused)), int* provided) {
  const char* level_name = getenv("THREAD_LEVEL");
  if (getenv("DENY_MEMBARRIER") != NULL) deny_membarrier();
  if (level_name == NULL) return PMPI_Init(argc, argv);
  expected_level = parse_thread_level(level_name);
  *provided = -1;
  const int code = PMPI_Init_thread(argc, argv, expected_level, provided);
  assert_int_equal(*provided, expected_level);
  return code;
}

static void* check_thread_queries(void* expected_is_main) {
  int level = -1, is_main = -1;
  OK(MPI_Query_thread(&level));
  OK(MPI_Is_thread_main(&is_main));
  assert_int_equal(level, expected_level);
  assert_int_equal(is_main, *(int*)expected_is_main);
  return NULL;
}

TEST(every_thread_sees_the_level_and_only_one_is_main) {
  pthread_t thread;
  int expected_is_main = 0;
  pthread_create(&thread, NULL, check_thread_queries, &expected_is_main);
  pthread_join(thread, NULL);
  expected_is_main = 1;
  check_thread_queries(&expected_is_main);
}

typedef struct {
  int index;
  MPI_Comm comm;
  pthread_barrier_t* barrier;
} ThreadState;

// All threads use MPI_COMM_SELF, so a failure of mutual exclusion corrupts their common queues.
static void exchange_with_self(int tag, int message_count) {
  for (int sent = 0; sent < message_count; ++sent) {
    int received = -1;
    OK(MPI_Sendrecv(&sent, 1, MPI_INT, 0, tag, &received, 1, MPI_INT, 0, tag, MPI_COMM_SELF,
                    MPI_STATUS_IGNORE));
    assert_int_equal(received, sent);
  }
}

static void exchange_around_ring(int tag, int count) {
  const int source = (rank + ranks - 1) % ranks;
  int* data = malloc(count * sizeof *data);
  for (int i = 0; i < count; ++i) data[i] = (i * ranks + rank) * thread_count + tag;
  OK(MPI_Sendrecv_replace(data, count, MPI_INT, (rank + 1) % ranks, tag, source, tag, WORLD,
                          MPI_STATUS_IGNORE));
  for (int i = 0; i < count; ++i) assert_int_equal(data[i], (i * ranks + source) * thread_count + tag);
  free(data);
}

// In each round, one thread runs alone until the lock is biased toward it, and is still calling MPI when the
// others revoke the bias.
static void* run_traffic(void* argument) {
  const ThreadState* thread = argument;
  for (int round = 0; round < round_count; ++round) {
    int sum = -1;
    if (round % thread_count == thread->index) exchange_with_self(thread->index, 3000);
    pthread_barrier_wait(thread->barrier);
    exchange_with_self(thread->index, 3000);
    exchange_around_ring(thread->index, 1);
    exchange_around_ring(thread->index, 50000);
    OK(MPI_Allreduce(&thread->index, &sum, 1, MPI_INT, MPI_SUM, thread->comm));
    assert_int_equal(sum, ranks * thread->index);
    pthread_barrier_wait(thread->barrier);
  }
  return NULL;
}

TEST(several_threads_communicate_concurrently) {
  ThreadState states[thread_count];
  pthread_t threads[thread_count];
  pthread_barrier_t barrier;
  pthread_barrier_init(&barrier, NULL, thread_count);
  for (int i = 0; i < thread_count; ++i) {
    states[i] = (ThreadState){i, MPI_COMM_NULL, &barrier};
    OK(MPI_Comm_dup(WORLD, &states[i].comm));
  }
  for (int i = 1; i < thread_count; ++i) pthread_create(&threads[i], NULL, run_traffic, &states[i]);
  run_traffic(&states[0]);
  for (int i = 1; i < thread_count; ++i) pthread_join(threads[i], NULL);
  for (int i = 0; i < thread_count; ++i) OK(MPI_Comm_free(&states[i].comm));
  pthread_barrier_destroy(&barrier);
}

RUN_TESTS(cmocka_unit_test(every_thread_sees_the_level_and_only_one_is_main),
          cmocka_unit_test(several_threads_communicate_concurrently))
