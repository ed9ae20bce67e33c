// scenarios NAME [ARGUMENT]: jobs that are erroneous, slow or short of resources. tests/tools/faults.py
// checks the exit status and the messages of each.
#include <fcntl.h>
#include <fenv.h>
#include <mpi.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#define WORLD MPI_COMM_WORLD
#define REQUIRE(condition) \
  ((condition) ? (void)0 : (fprintf(stderr, "assertion failed: %s\n", #condition), exit(9)))

static int rank, ranks, buffer[4];
static const char* argument;
static const int long_delay_us = 1600000;  // longer than the deadlock detector needs

static void receive_from(int peer) { MPI_Recv(buffer, 1, MPI_INT, peer, 77, WORLD, MPI_STATUS_IGNORE); }
static void send_to(int peer) { MPI_Send(buffer, 1, MPI_INT, peer, 77, WORLD); }
static int get_error_class(int code) { return MPI_Error_class(code, &code), code; }

static void ring_deadlock(void) { receive_from((rank + 1) % ranks); }

static void mixed_deadlock(void) {
  MPI_Comm named;
  MPI_Request requests[2];
  MPI_Comm_dup(WORLD, &named);
  MPI_Comm_set_name(named, "grid");
  if (rank == 0) MPI_Ssend(buffer, 1, MPI_INT, 1, 5, named);
  if (rank == 1 || rank == 2) MPI_Probe(MPI_ANY_SOURCE, 6, WORLD, MPI_STATUS_IGNORE);
  if (rank != 3) return;
  for (int i = 0; i < 2; ++i) MPI_Irecv(&buffer[i], 1, MPI_INT, i, MPI_ANY_TAG, named, &requests[i]);
  MPI_Waitall(2, requests, MPI_STATUSES_IGNORE);
}

static void* receive_in_thread(void* unused) { return receive_from(1 - rank), unused; }

static void threads_deadlock(void) {
  pthread_t thread;
  pthread_create(&thread, NULL, receive_in_thread, NULL);
  receive_from(1 - rank);
}

static void slow_rank(void) {
  if (rank == 0) usleep(long_delay_us);
  rank == 0 ? send_to(1) : receive_from(0);
}

static void wait_for_file(void) {
  if (rank == 0) puts("waiting"), fflush(stdout);
  while (rank == 0 && access("resume", F_OK) != 0) usleep(10000);
  rank == 0 ? send_to(1) : receive_from(0);
}

static void* send_after_delay(void* unused) { return usleep(long_delay_us), send_to(1 - rank), unused; }

static void threads_slow(void) {
  pthread_t thread;
  pthread_create(&thread, NULL, send_after_delay, NULL);
  receive_from(1 - rank);
  pthread_join(thread, NULL);
}

static MPI_Comm thread_comms[3];

static void* exchange_and_block(void* comm) {
  for (int i = 0; i < 2000; ++i)
    MPI_Sendrecv(NULL, 0, MPI_INT, rank, 0, NULL, 0, MPI_INT, rank, 0, *(MPI_Comm*)comm, MPI_STATUS_IGNORE);
  MPI_Recv(NULL, 0, MPI_INT, 1 - rank, 77, *(MPI_Comm*)comm, MPI_STATUS_IGNORE);
  return NULL;
}

// Blocks two threads, each in a progress context of its own, and leaves a third communicator to the caller.
static void start_blocking_threads(pthread_t threads[2]) {
  for (int i = 0; i < 3; ++i) {
    MPI_Comm_dup(WORLD, &thread_comms[i]);
    MPI_Comm_set_name(thread_comms[i], (const char*[]){"first", "second", "third"}[i]);
  }
  for (int i = 0; i < 2; ++i) pthread_create(&threads[i], NULL, exchange_and_block, &thread_comms[i]);
}

static void threads_in_contexts_deadlock(void) {
  pthread_t threads[2];
  start_blocking_threads(threads);
  exchange_and_block(&thread_comms[2]);
}

// No thread of rank 1 leaves MPI, and its third context is coupled in each wait.
static void threads_in_contexts_slow(void) {
  enum { round_count = 40 };
  pthread_t threads[2];
  start_blocking_threads(threads);
  for (int round = 0; round < round_count; ++round) {
    if (rank == 0) usleep(long_delay_us / round_count);
    MPI_Barrier(thread_comms[2]);
  }
  for (int i = 0; i < 2; ++i) MPI_Send(NULL, 0, MPI_INT, 1 - rank, 77, thread_comms[i]);
  for (int i = 0; i < 2; ++i) pthread_join(threads[i], NULL);
}

// Rank 1 is stopped while it sleeps in a receive, and its message arrives while it is stopped.
static void stopped_rank(void) {
  int pid = getpid();
  MPI_Bcast(&pid, 1, MPI_INT, 1, WORLD);
  if (rank == 1) return receive_from(0), send_to(0);
  usleep(long_delay_us / 3);
  kill(pid, SIGSTOP);
  const pid_t resumer = fork();
  if (resumer == 0) usleep(long_delay_us), kill(pid, SIGCONT), _exit(0);
  send_to(1);
  receive_from(1);
  waitpid(resumer, NULL, 0);
}

static void* kill_after_delay(void* microseconds) {
  return usleep((useconds_t)(size_t)microseconds), raise(SIGKILL), NULL;
}

// The argument is "RANK MICROSECONDS".
static void random_kill(void) {
  static double data[2][40000];
  int victim = 0;
  size_t delay = 0;
  pthread_t thread;
  sscanf(argument, "%d %zu", &victim, &delay);
  printf("%d\n", getpid()), fflush(stdout);
  if (rank == victim) pthread_create(&thread, NULL, kill_after_delay, (void*)delay);
  for (int count = 1;; count = count * 7 % 40000) {
    MPI_Allreduce(data[0], data[1], count, MPI_DOUBLE, MPI_SUM, WORLD);
    MPI_Sendrecv_replace(data[0], count, MPI_DOUBLE, (rank + 1) % ranks, 0, MPI_ANY_SOURCE, 0, WORLD,
                         MPI_STATUS_IGNORE);
  }
}

static void mismatched_signatures(void) {
  MPI_Datatype mixed, strided;
  double data[8] = {0};
  MPI_Comm_set_errhandler(WORLD, MPI_ERRORS_RETURN);
  MPI_Type_create_struct(2, (int[]){2, 1}, (MPI_Aint[]){0, 8}, (MPI_Datatype[]){MPI_INT, MPI_DOUBLE}, &mixed);
  MPI_Type_vector(3, 1, 2, MPI_INT, &strided);
  MPI_Type_commit(&mixed), MPI_Type_commit(&strided);
  const struct {
    int sent_count, received_count, matches;
    MPI_Datatype sent, received;
  } cases[] = {{1, 3, 1, strided, MPI_INT},  {2, 2, 1, MPI_INT, mixed}, {2, 1, 1, MPI_INT, MPI_2INT},
               {9, 1, 1, MPI_PACKED, mixed}, {3, 1, 0, MPI_INT, mixed}, {1, 1, 0, MPI_FLOAT, MPI_INT},
               {1, 4, 0, mixed, MPI_INT}};
  MPI_Buffer_attach(MPI_BUFFER_AUTOMATIC, 0);
  for (int i = 0; i < 14; ++i) {
    const int case_index = i / 2;
    if (rank == 0)
      (i % 2 ? MPI_Bsend : MPI_Ssend)(data, cases[case_index].sent_count, cases[case_index].sent, 1, 3,
                                      WORLD);
    if (rank == 0) continue;
    const int code = MPI_Recv(data, cases[case_index].received_count, cases[case_index].received, 0, 3, WORLD,
                              MPI_STATUS_IGNORE);
    REQUIRE(get_error_class(code) == (cases[case_index].matches ? MPI_SUCCESS : MPI_ERR_TYPE));
    char message[MPI_MAX_ERROR_STRING];
    if (i == 13) MPI_Error_string(code, message, buffer), puts(message);
  }
  MPI_Type_free(&mixed), MPI_Type_free(&strided);
}

static void mismatched_collective(void) {
  MPI_Request request;
  const int is_mismatched = rank == 1;
  if (strcmp(argument, "root") == 0) MPI_Bcast(buffer, 1, MPI_INT, is_mismatched, WORLD);
  if (strcmp(argument, "size") == 0)
    MPI_Allgather(MPI_IN_PLACE, 0, MPI_INT, buffer, 1 + is_mismatched, MPI_INT, WORLD);
  if (strcmp(argument, "call") == 0)
    is_mismatched ? MPI_Barrier(WORLD) : MPI_Bcast(buffer, 1, MPI_INT, 0, WORLD);
  if (strcmp(argument, "operation") != 0) return;
  MPI_Iallreduce(MPI_IN_PLACE, buffer, 1, MPI_INT, is_mismatched ? MPI_MAX : MPI_SUM, WORLD, &request);
  MPI_Wait(&request, MPI_STATUS_IGNORE);
}

static void leak_handles(void) {
  MPI_Comm comm;
  MPI_Datatype type;
  MPI_Comm_dup(WORLD, &comm);
  MPI_Comm_set_name(comm, "leaked");
  MPI_Type_create_f90_integer(5, &type);  // which cannot be freed
  for (int i = 0; i < 5; ++i) MPI_Type_contiguous(2, MPI_INT, &type);
}

// Counts the open descriptors, or only those that a program run by exec would inherit.
static int count_descriptors(int inheritable_only) {
  int count = 0;
  for (int descriptor = 3; descriptor < 256; ++descriptor) {
    const int flags = fcntl(descriptor, F_GETFD);
    count += flags >= 0 && !(inheritable_only && (flags & FD_CLOEXEC));
  }
  return count;
}

static void preserve_process_state(void) {
  static double data[100000];
  struct sigaction action;
  for (int signal_number = 1; signal_number < 32; ++signal_number) {
    REQUIRE(sigaction(signal_number, NULL, &action) == 0 &&
            (action.sa_handler == SIG_DFL || action.sa_handler == SIG_IGN));
  }
  const int user_socket = socket(AF_INET, SOCK_STREAM, 0);  // which must stay inheritable
  for (int round = 0; round < 2; ++round) {
    MPI_Allreduce(MPI_IN_PLACE, data, 100000, MPI_DOUBLE, MPI_MAX, WORLD);
    REQUIRE(count_descriptors(1) == 1 && system("exit 3") >> 8 == 3);
    const pid_t child = fork();
    if (child == 0) exit(0);
    REQUIRE(waitpid(child, buffer, 0) == child && buffer[0] == 0);
  }
  close(user_socket);
  const clock_t start = clock();
  if (rank == 0) usleep(long_delay_us / 2);
  MPI_Barrier(WORLD);
  REQUIRE(clock() - start < CLOCKS_PER_SEC / 10);
}

static void out_of_memory(void) {
  MPI_Comm comm = MPI_COMM_NULL;
  MPI_Datatype type;
  MPI_Win win;
  void* base = NULL;
  struct rlimit original_limit, low_limit;
  MPI_Comm_set_errhandler(WORLD, MPI_ERRORS_RETURN);
  REQUIRE(get_error_class(MPI_Alloc_mem((MPI_Aint)1 << 60, MPI_INFO_NULL, &base)) == MPI_ERR_NO_MEM);
  REQUIRE(get_error_class(MPI_Win_allocate((MPI_Aint)1 << 50, 1, MPI_INFO_NULL, WORLD, &base, &win)) ==
          MPI_ERR_NO_MEM);
  getrlimit(RLIMIT_AS, &original_limit);
  low_limit = original_limit, low_limit.rlim_cur = 200 << 20;
  setrlimit(RLIMIT_AS, &low_limit);
  static int displacements[1 << 20];
  int code = MPI_SUCCESS;
  while (code == MPI_SUCCESS) code = MPI_Type_create_indexed_block(1 << 20, 1, displacements, MPI_INT, &type);
  setrlimit(RLIMIT_AS, &original_limit);
  REQUIRE(get_error_class(code) == MPI_ERR_NO_MEM && MPI_Comm_dup(WORLD, &comm) == MPI_SUCCESS);
}

// A new communicator reduces by messages, and rank 0 has started to send when the allocation of its receive
// buffer fails.
static void out_of_memory_midway(void) {
  const int size = 256 << 20;
  void* operands = calloc(size, 1);
  const struct rlimit low_limit = {size, RLIM_INFINITY};  // which is exceeded already
  MPI_Comm comm;
  MPI_Comm_dup(WORLD, &comm);
  MPI_Comm_set_errhandler(comm, MPI_ERRORS_RETURN);
  if (rank == 0) setrlimit(RLIMIT_AS, &low_limit);
  MPI_Allreduce(MPI_IN_PLACE, operands, size, MPI_BYTE, MPI_BOR, comm);
  free(operands);
}

static void out_of_descriptors(void) {
  MPI_File file;
  char message[MPI_MAX_ERROR_STRING];
  setrlimit(RLIMIT_NOFILE, &(struct rlimit){64, 64});
  while (dup(0) >= 0) continue;
  MPI_Error_string(MPI_File_open(WORLD, "/dev/null", MPI_MODE_RDONLY, MPI_INFO_NULL, &file), message, buffer);
  puts(message);
  MPI_Barrier(WORLD);
}

// The receiver keeps polling, so without flow control it would buffer all 400 MB.
static void flood(void) {
  static char block[2000];
  struct rusage usage;
  for (const double end = MPI_Wtime() + 0.5; rank == 1 && MPI_Wtime() < end;)
    MPI_Iprobe(0, 1, WORLD, buffer, MPI_STATUS_IGNORE);
  for (int i = 0; i < 200000; ++i) {
    block[1999] = (char)(rank == 0 ? i : ~i);
    rank == 0 ? MPI_Send(block, 2000, MPI_BYTE, 1, 0, WORLD)
              : MPI_Recv(block, 2000, MPI_BYTE, 0, 0, WORLD, MPI_STATUS_IGNORE);
    REQUIRE(block[1999] == (char)i);
  }
  getrusage(RUSAGE_SELF, &usage);
  REQUIRE(usage.ru_maxrss < 120 << 10);
}

static void all_to_all(void) {
  const int count = atoi(argument);
  int* data = malloc(2 * sizeof(int) * count * ranks);
  int* received = data + (size_t)count * ranks;
  for (int i = 0; i < count * ranks; ++i) data[i] = rank * 1000 + i / count;
  MPI_Alltoall(data, count, MPI_INT, received, count, MPI_INT, WORLD);
  for (int i = 0; i < count * ranks; ++i) REQUIRE(received[i] == i / count * 1000 + rank);
  free(data);
}

#define SCENARIO(name) \
  { #name, name }
static const struct {
  const char* name;
  void (*run)(void);
} scenarios[] = {SCENARIO(ring_deadlock),
                 SCENARIO(mixed_deadlock),
                 SCENARIO(threads_deadlock),
                 SCENARIO(slow_rank),
                 SCENARIO(wait_for_file),
                 SCENARIO(threads_slow),
                 SCENARIO(threads_in_contexts_deadlock),
                 SCENARIO(threads_in_contexts_slow),
                 SCENARIO(stopped_rank),
                 SCENARIO(random_kill),
                 SCENARIO(mismatched_signatures),
                 SCENARIO(mismatched_collective),
                 SCENARIO(leak_handles),
                 SCENARIO(preserve_process_state),
                 SCENARIO(out_of_memory),
                 SCENARIO(out_of_descriptors),
                 SCENARIO(flood),
                 SCENARIO(all_to_all),
                 SCENARIO(out_of_memory_midway)};

int main(int argc, char** argv) {
  const int initial_descriptor_count = count_descriptors(0);
  argument = argc > 2 ? argv[2] : "";
  if (strstr(argv[1], "in_contexts") != NULL) setenv("WEFT_PROGRESS_CONTEXTS", "4", 1);
  feenableexcept(FE_INVALID | FE_DIVBYZERO | FE_OVERFLOW);
  MPI_Init_thread(&argc, &argv,
                  strncmp(argv[1], "threads", 7) == 0 ? MPI_THREAD_MULTIPLE : MPI_THREAD_FUNNELED, buffer);
  MPI_Comm_rank(WORLD, &rank);
  MPI_Comm_size(WORLD, &ranks);
  size_t index = 0;
  while (strcmp(scenarios[index].name, argv[1]) != 0) REQUIRE(++index < sizeof scenarios / sizeof *scenarios);
  scenarios[index].run();
  MPI_Finalize();
  if (scenarios[index].run == preserve_process_state)
    REQUIRE(count_descriptors(0) == initial_descriptor_count);
  return 0;
}
