// second_thread LEVEL ACTIVITY: two ranks receive from each other, while a second thread of one rank runs
// ACTIVITY. If that returns, the thread sends the message that ends the wait. tests/tools/faults.py checks
// that the deadlock detector reports only the activities that never return.
#include <mpi.h>
#include <poll.h>
#include <pthread.h>
#include <semaphore.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <time.h>
#include <unistd.h>

enum { delay_seconds = 3 };  // twice the time that the detector needs

static int rank;
static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
static pthread_cond_t condition = PTHREAD_COND_INITIALIZER;

static void* sleep_outside_mpi(void* unused) { return sleep(delay_seconds), unused; }

static void* compute(void* unused) {
  for (const time_t deadline = time(NULL) + delay_seconds; time(NULL) < deadline;) continue;
  return unused;
}

// Returns a pipe that a child process writes to after the delay. The child also posts `semaphore`, if any.
static int start_delayed_child(sem_t* semaphore) {
  int descriptors[2];
  if (pipe(descriptors) != 0) abort();
  if (fork() != 0) return descriptors[0];
  sleep(delay_seconds);
  if (semaphore != NULL) sem_post(semaphore);
  _exit(write(descriptors[1], "", 1) != 1);
}

static void* wait_in_read(void* unused) {
  char byte = 0;
  if (read(start_delayed_child(NULL), &byte, 1) != 1) abort();
  return unused;
}

static void* wait_in_poll(void* unused) {
  return poll(&(struct pollfd){start_delayed_child(NULL), POLLIN, 0}, 1, -1), unused;
}

static void* wait_on_shared_semaphore(void* unused) {
  sem_t* semaphore = mmap(NULL, sizeof *semaphore, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
  sem_init(semaphore, 1, 0);
  start_delayed_child(semaphore);
  return sem_wait(semaphore), unused;
}

static sem_t alarm_semaphore;
static void on_alarm(int signal_number __attribute__((unused))) { sem_post(&alarm_semaphore); }

static void* wait_for_signal_handler(void* unused) {
  sem_init(&alarm_semaphore, 0, 0);
  sigaction(SIGALRM, &(struct sigaction){.sa_handler = on_alarm}, NULL);
  alarm(delay_seconds);
  while (sem_wait(&alarm_semaphore) != 0) continue;
  return unused;
}

static void* wait_on_condition_with_timeout(void* unused) {
  struct timespec deadline;
  clock_gettime(CLOCK_REALTIME, &deadline);
  deadline.tv_sec += delay_seconds;
  pthread_mutex_lock(&mutex);
  while (pthread_cond_timedwait(&condition, &mutex, &deadline) == 0) continue;
  pthread_mutex_unlock(&mutex);
  return unused;
}

// A crash handler, such as gfortran installs, must not prevent the report.
static void* wait_on_condition(void* unused) {
  signal(SIGQUIT, _exit);
  pthread_mutex_lock(&mutex);
  while (pthread_cond_wait(&condition, &mutex) == 0) continue;
  return unused;
}

typedef void* Activity(void*);

static void run_in_thread(Activity* activity) {
  pthread_t thread;
  pthread_create(&thread, NULL, activity, NULL);
  pthread_join(thread, NULL);
}

static void* join_sleeping_thread(void* unused) { return run_in_thread(sleep_outside_mpi), unused; }
static void* join_idle_thread(void* unused) { return run_in_thread(wait_on_condition), unused; }

static Activity* find_activity(const char* name) {
#define ACTIVITY(function) \
  if (strcmp(name, #function) == 0) return function
  ACTIVITY(sleep_outside_mpi);
  ACTIVITY(compute);
  ACTIVITY(wait_in_read);
  ACTIVITY(wait_in_poll);
  ACTIVITY(wait_on_shared_semaphore);
  ACTIVITY(wait_on_condition_with_timeout);
  ACTIVITY(wait_for_signal_handler);
  ACTIVITY(wait_on_condition);
  ACTIVITY(join_sleeping_thread);
  ACTIVITY(join_idle_thread);
  abort();
}

static void send_to_peer(void) { MPI_Send(NULL, 0, MPI_INT, 1 - rank, 0, MPI_COMM_WORLD); }

static void* run_and_send(void* activity_name) {
  find_activity(activity_name)(NULL);
  return send_to_peer(), NULL;
}

// LEVEL is an index into `levels`, or 4 for MPI_Init. Its parity selects the rank that has the second thread,
// since rank 0 has a special role in the detector.
int main(int argc, char** argv) {
  static const int levels[] = {MPI_THREAD_SINGLE, MPI_THREAD_FUNNELED, MPI_THREAD_SERIALIZED,
                               MPI_THREAD_MULTIPLE};
  if (argc != 3) return 2;
  const int level_index = atoi(argv[1]);
  int provided = 0;
  pthread_t thread;
  level_index < 4 ? MPI_Init_thread(NULL, NULL, levels[level_index], &provided) : MPI_Init(NULL, NULL);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  MPI_Barrier(MPI_COMM_WORLD);
  const int has_second_thread = rank == level_index % 2;
  if (has_second_thread) pthread_create(&thread, NULL, run_and_send, argv[2]);
  MPI_Recv(NULL, 0, MPI_INT, 1 - rank, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
  has_second_thread ? (void)pthread_join(thread, NULL) : send_to_peer();
  return MPI_Finalize();
}
