// scenarios NAME: the jobs that the tests of launchers, providers and nodes run. Each checks its own data.
#include <errno.h>
#include <fcntl.h>
#include <glob.h>
#include <malloc.h>
#include <mpi.h>
#include <netinet/in.h>
#include <pthread.h>
#include <sched.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

#define WORLD MPI_COMM_WORLD

static int rank, rank_count;

static void require(int condition, const char* subject) {
  if (condition) return;
  fprintf(stderr, "rank %d: wrong %s\n", rank, subject);
  MPI_Abort(WORLD, 3);
}

static void print_line(const char* text) {
  printf("%s\n", text);
  fflush(stdout);
}

// Sends `count` numbers to one rank and receives as many from another. With a stride of 2 they are not
// contiguous.
static void send_and_receive(int destination, int source, int count, int stride, int seed) {
  int* send_buffer = calloc((size_t)count * stride + 1, sizeof *send_buffer);
  int* receive_buffer = calloc((size_t)count * stride + 1, sizeof *receive_buffer);
  MPI_Datatype type;
  MPI_Type_vector(count, 1, stride, MPI_INT, &type);
  MPI_Type_commit(&type);
  for (int i = 0; i < count; ++i) send_buffer[i * stride] = i + rank + seed;
  MPI_Sendrecv(send_buffer, 1, type, destination, 0, receive_buffer, 1, type, source, 0, WORLD,
               MPI_STATUS_IGNORE);
  for (int i = 0; i < count && source != MPI_PROC_NULL; ++i)
    require(receive_buffer[i * stride] == i + source + seed, "data");
  MPI_Type_free(&type);
  free(send_buffer);
  free(receive_buffer);
}

static void run_exchange(void) {
  for (int step = 1; step < rank_count; ++step) {
    for (int count = 1; count < 1 << 20; count *= 9) {
      for (int stride = 1; stride <= 2; ++stride) {
        send_and_receive((rank + step) % rank_count, (rank + rank_count - step) % rank_count, count, stride,
                         count);
      }
    }
  }
  // More messages than the provider can buffer, while the receiver is outside MPI.
  enum { burst_length = 3000 };
  if (rank == 1) usleep(30000);
  for (int i = 0; i < burst_length && rank < 2 && rank_count > 1; ++i) {
    int number = i;
    rank == 0 ? MPI_Send(&number, 1, MPI_INT, 1, i, WORLD)
              : MPI_Recv(&number, 1, MPI_INT, 0, MPI_ANY_TAG, WORLD, MPI_STATUS_IGNORE);
    require(number == i, "order");
  }
  // The other ranks sleep in this barrier.
  if (rank == 0) usleep(30000);
  MPI_Barrier(WORLD);
  int* application = NULL;
  int found = 0;
  MPI_Comm_get_attr(WORLD, MPI_APPNUM, &application, &found);
  printf("%d of %d in %d\n", rank, rank_count, found ? *application : -1);
}

// Whether this descriptor of the process listens on loopback.
static int is_loopback_listener(int descriptor, struct sockaddr_in* address) {
  int is_listening = 0;
  socklen_t size = sizeof is_listening, address_size = sizeof *address;
  return getsockopt(descriptor, SOL_SOCKET, SO_ACCEPTCONN, &is_listening, &size) == 0 && is_listening &&
         getsockname(descriptor, (struct sockaddr*)address, &address_size) == 0 &&
         address->sin_family == AF_INET && address->sin_addr.s_addr == htonl(INADDR_LOOPBACK);
}

// Sends random bytes to this process's own ports, and leaves every other connection open.
static void send_garbage(void) {
  static const int sizes[] = {0, 1, 7, 16, 64, 300, 5000};
  int port_count = 0;
  for (int descriptor = 0; descriptor < 256; ++descriptor) {
    struct sockaddr_in address = {0};
    if (!is_loopback_listener(descriptor, &address)) continue;
    ++port_count;
    for (int i = 0; i < 14; ++i) {
      char garbage[5000];
      for (size_t index = 0; index < sizeof garbage; ++index) garbage[index] = (char)rand();
      const int client = socket(AF_INET, SOCK_STREAM, 0);
      require(connect(client, (struct sockaddr*)&address, sizeof address) == 0, "connection");
      send(client, garbage, sizes[i / 2], MSG_NOSIGNAL);
      if (i % 2 == 0) close(client);
    }
  }
  require(port_count > 0, "number of ports");
}

// Before the ranks have connected, and after.
static void run_garbage(void) {
  int has_message = 1;
  srand(rank + 1);
  send_garbage();
  MPI_Barrier(WORLD);
  send_garbage();
  run_exchange();
  MPI_Iprobe(MPI_ANY_SOURCE, MPI_ANY_TAG, WORLD, &has_message, MPI_STATUS_IGNORE);
  require(!has_message, "extra message");
}

// Each of these moves 4 MiB from rank 0 to rank 1.
enum { int_count = 1 << 20 };

static void run_message(void) {
  if (rank < 2)
    send_and_receive(rank == 0 ? 1 : MPI_PROC_NULL, rank == 0 ? MPI_PROC_NULL : 0, int_count, 1, 0);
}

static void run_collective(void) {
  int* numbers = calloc(int_count, sizeof *numbers);
  if (rank == 0) numbers[int_count - 1] = 7;
  MPI_Bcast(numbers, int_count, MPI_INT, 0, WORLD);
  require(numbers[int_count - 1] == 7, "broadcast");
  free(numbers);
}

// Runs until the file `stop` appears.
static void run_stream(void) {
  for (int iteration = 0, should_stop = 0; !should_stop; ++iteration) {
    send_and_receive(1 - rank, 1 - rank, 1 << iteration % 18, 1 + iteration % 2, iteration);
    if (rank == 0 && iteration == 0) print_line("ready");
    should_stop = access("stop", F_OK) == 0;
    MPI_Bcast(&should_stop, 1, MPI_INT, 0, WORLD);
    usleep(2000);
  }
}

// Rank 1 waits for rank 0, which has never sent it anything, and stays outside MPI until `stop` appears.
static void run_late_sender(int source) {
  int number = 5;
  if (rank == 0) {
    printf("ready %d\n", getpid());
    fflush(stdout);
    while (access("stop", F_OK) != 0) usleep(10000);
    MPI_Send(&number, 1, MPI_INT, 1, 0, WORLD);
  } else {
    MPI_Recv(&number, 1, MPI_INT, source, 0, WORLD, MPI_STATUS_IGNORE);
  }
}

// The other ranks wait for rank 0, with which they have connections, until `stop` appears.
static void run_late_root(void) {
  int number = 5;
  MPI_Barrier(WORLD);
  if (rank == 0) printf("ready %d\n", getpid());
  fflush(stdout);
  while (rank == 0 && access("stop", F_OK) != 0) usleep(10000);
  MPI_Bcast(&number, 1, MPI_INT, 0, WORLD);
}

// The link fails during a zero-copy transfer, and is back when `stop` appears. The transfer must not resume.
static void run_interrupted_transfer(void) {
  enum { size = 64 << 20 };
  char* buffer = memset(malloc(size), rank + 1, size);
  MPI_Comm_set_errhandler(WORLD, MPI_ERRORS_RETURN);
  if (rank == 0) print_line("ready");
  const int result = rank == 0 ? MPI_Send(buffer, size, MPI_BYTE, 1, 0, WORLD)
                               : MPI_Recv(buffer, size, MPI_BYTE, 0, 0, WORLD, MPI_STATUS_IGNORE);
  require(result != MPI_SUCCESS, "result of the transfer");
  memset(buffer, rank + 3, size);
  print_line("failed");
  while (access("stop", F_OK) != 0) usleep(10000);
  require(buffer[0] == rank + 3 && memcmp(buffer, buffer + 1, size - 1) == 0, "buffer after the failure");
  free(buffer);
  MPI_Finalize();  // reports the lost peer too
  exit(0);
}

// Prints the lowest rank with which this rank shares memory, and checks a ring of messages.
static void run_hosts(void) {
  MPI_Comm shared_comm;
  int first_rank = -1;
  MPI_Comm_split_type(WORLD, MPI_COMM_TYPE_SHARED, rank, MPI_INFO_NULL, &shared_comm);
  MPI_Allreduce(&rank, &first_rank, 1, MPI_INT, MPI_MIN, shared_comm);
  MPI_Comm_free(&shared_comm);
  send_and_receive((rank + 1) % rank_count, (rank + rank_count - 1) % rank_count, 100000, 1, 0);
  printf("%d shares memory with %d\n", rank, first_rank);
}

static void close_standard_descriptors(void) {
  for (int descriptor = 0; descriptor <= STDERR_FILENO; ++descriptor) close(descriptor);
}

static void check_standard_descriptors_are_unusable(void) {
  for (int descriptor = 0; descriptor <= STDERR_FILENO; ++descriptor) {
    const int flags = fcntl(descriptor, F_GETFL);
    require(flags < 0 || (flags & O_PATH) != 0, "standard descriptor");
    require(write(descriptor, "x", 1) < 0 && errno == EBADF, "result of write");
  }
}

// The standard descriptors are closed before MPI_Init, and again before a file and a port are opened.
static void run_closed_descriptors(void) {
  send_and_receive((rank + 1) % rank_count, (rank + rank_count - 1) % rank_count, 1000, 1, 0);
  MPI_Barrier(WORLD);
  check_standard_descriptors_are_unusable();
  close_standard_descriptors();
  MPI_File file;
  const int mode = MPI_MODE_CREATE | MPI_MODE_RDWR | MPI_MODE_DELETE_ON_CLOSE;
  require(MPI_File_open(WORLD, "data", mode, MPI_INFO_NULL, &file) == MPI_SUCCESS, "result of MPI_File_open");
  char port[MPI_MAX_PORT_NAME];
  MPI_Open_port(MPI_INFO_NULL, port);
  check_standard_descriptors_are_unusable();
  MPI_Close_port(port);
  MPI_File_close(&file);
}

static void abort_on_signal(int number) {
  (void)number;
  MPI_Abort(WORLD, 7);
}

static void* hold_stdout_lock(void* barrier) {
  flockfile(stdout);
  pthread_barrier_wait(barrier);
  for (;;) pause();
  return NULL;
}

static ssize_t raise_on_write(void* cookie, const char* data, size_t size) {
  (void)cookie, (void)data;
  raise(SIGUSR1);
  return (ssize_t)size;
}

// Rank 1 aborts with unflushed output, while the others wait for it.
static void run_abort(int is_in_handler) {
  if (rank == 1) {
    printf("unflushed output");
    fputs("unflushed log", fopen("log", "w"));
  }
  if (rank == 1 && is_in_handler) {
    pthread_t thread;
    pthread_barrier_t barrier;
    pthread_barrier_init(&barrier, NULL, 2);
    pthread_create(&thread, NULL, hold_stdout_lock, &barrier);
    pthread_barrier_wait(&barrier);
    signal(SIGUSR1, abort_on_signal);
    stderr = fopencookie(NULL, "w", (cookie_io_functions_t){.write = raise_on_write});
    setvbuf(stderr, NULL, _IONBF, 0);
    malloc_stats();  // glibc's writes to stderr while it holds the lock of the heap
    raise(SIGUSR1);
  }
  if (rank == 1) MPI_Abort(WORLD, 7);
  MPI_Barrier(WORLD);
}

// The state that MPI_Init must preserve.
struct ProcessState {
  sighandler_t handlers[NSIG];
  sigset_t blocked;
  cpu_set_t affinity;
  size_t environment_size;
};

static void get_process_state(struct ProcessState* process) {
  memset(process, 0, sizeof *process);
  for (int number = 1; number < NSIG; ++number) {
    struct sigaction action = {0};
    sigaction(number, NULL, &action);
    process->handlers[number] = action.sa_handler;
  }
  sigprocmask(SIG_BLOCK, NULL, &process->blocked);
  sched_getaffinity(0, sizeof process->affinity, &process->affinity);
  for (char** entry = environ; *entry != NULL; ++entry) process->environment_size += strlen(*entry) + 1;
}

// The deadlock detector recognizes the threads of Weft and its libraries by their names.
static void check_thread_names(void) {
  glob_t paths;
  require(glob("/proc/self/task/*/comm", 0, NULL, &paths) == 0, "result of glob");
  int program_thread_count = 0;
  for (size_t i = 0; i < paths.gl_pathc; ++i) {
    char name[16] = "";
    const int file = open(paths.gl_pathv[i], O_RDONLY);
    if (read(file, name, sizeof name) > 0 && strncmp(name, "weft-", 5) != 0) ++program_thread_count;
    close(file);
  }
  globfree(&paths);
  require(program_thread_count == 1, "thread names");
}

int main(int argc, char** argv) {
  const char* scenario = argc > 1 ? argv[1] : "exchange";
  if (strcmp(scenario, "closed_descriptors") == 0) close_standard_descriptors();
  struct ProcessState before, after;
  get_process_state(&before);
  MPI_Init(&argc, &argv);
  get_process_state(&after);
  require(memcmp(&before, &after, sizeof before) == 0, "signal handlers, affinity or environment");
  MPI_Comm_rank(WORLD, &rank);
  MPI_Comm_size(WORLD, &rank_count);
  if (strcmp(scenario, "exchange") == 0) run_exchange();
  if (strcmp(scenario, "garbage") == 0) run_garbage();
  if (strcmp(scenario, "message") == 0) run_message();
  if (strcmp(scenario, "collective") == 0) run_collective();
  if (strcmp(scenario, "stream") == 0) run_stream();
  if (strcmp(scenario, "late_sender") == 0) run_late_sender(0);
  if (strcmp(scenario, "wildcard") == 0) run_late_sender(MPI_ANY_SOURCE);
  if (strcmp(scenario, "late_root") == 0) run_late_root();
  if (strcmp(scenario, "interrupted_transfer") == 0) run_interrupted_transfer();
  if (strcmp(scenario, "thread_names") == 0) check_thread_names();
  if (strcmp(scenario, "hosts") == 0) run_hosts();
  if (strcmp(scenario, "closed_descriptors") == 0) run_closed_descriptors();
  if (strcmp(scenario, "abort") == 0) run_abort(0);
  if (strcmp(scenario, "abort_in_handler") == 0) run_abort(1);
  return MPI_Finalize();
}
