// An operation that both sides have started completes while one side is outside MPI.
//
// A busy rank sleeps until the active rank has finished, which it learns through a shared mapping and not
// through MPI. An operation that makes no progress therefore exceeds TEST_TIMEOUT.
//
// ranks: 2 3
// fabric: 3
// mixed: 4
// with: 2 TEST_REFUSE_CMA=1
// with: 3 TEST_FUNNELED=1 WEFT_SPIN_TIME=0
#include <fcntl.h>
#include <pthread.h>
#include <stdatomic.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#define TEST_THREAD_LEVEL (getenv("TEST_FUNNELED") ? MPI_THREAD_FUNNELED : MPI_THREAD_MULTIPLE)
#include "harness.h"
#include "kernel_copy.h"

enum { max_count = 800000 };
static const int counts[] = {1, 5000, 80000, max_count};
static int source[2 * max_count], target[2 * max_count];

__attribute__((constructor)) static void apply_settings(void) {
  kernel_refuses = getenv("TEST_REFUSE_CMA") != NULL;
}

// Counts the phases that have ended, over the whole job.
static atomic_int* get_phase_counter(void) {
  static atomic_int* counter;
  if (counter != NULL) return counter;
  const int file = open("phase_counter", O_RDWR | O_CREAT, 0600);
  assert_int_equal(ftruncate(file, sizeof *counter), 0);
  counter = mmap(NULL, sizeof *counter, PROT_READ | PROT_WRITE, MAP_SHARED, file, 0);
  close(file);
  if (rank == 0) *counter = 0;
  OK(MPI_Barrier(WORLD));
  return counter;
}

// Every rank calls this. The others stay outside MPI until `active_rank` does.
static void end_phase(int active_rank) {
  static int phase_count;
  ++phase_count;
  while (*get_phase_counter() < phase_count - (rank == active_rank)) usleep(100);
  if (rank == active_rank) ++*get_phase_counter();
}

static void fill_buffers(int count, int seed) {
  get_phase_counter();
  for (int i = 0; i < 2 * count; ++i) {
    source[i] = seed + i;
    target[i] = -1;
  }
}

static MPI_Datatype create_strided_type(int count, int stride) {
  MPI_Datatype type;
  OK(MPI_Type_vector(count, 1, stride, MPI_INT, &type));
  OK(MPI_Type_commit(&type));
  return type;
}

static void assert_received(int count, int seed, int source_stride, int target_stride) {
  for (int i = 0; i < count; ++i) {
    if (target[(size_t)i * target_stride] != seed + i * source_stride) fail_msg("element %d of %d", i, count);
  }
}

enum Side { sender, receiver };

static void transfer_with_busy_side(enum Side busy_side, int count, int source_stride, int target_stride) {
  const int active_rank = busy_side == sender ? ranks - 1 : 0;
  MPI_Datatype source_type = create_strided_type(count, source_stride);
  MPI_Datatype target_type = create_strided_type(count, target_stride);
  MPI_Request request = MPI_REQUEST_NULL;
  fill_buffers(count, count);
  if (rank == 0) OK(MPI_Issend(source, 1, source_type, ranks - 1, 0, WORLD, &request));
  if (rank == ranks - 1) OK(MPI_Irecv(target, 1, target_type, 0, 0, WORLD, &request));
  // A program may also wait by testing.
  for (int is_done = 0; rank == active_rank && !is_done;) {
    if (source_stride == target_stride) OK(MPI_Wait(&request, MPI_STATUS_IGNORE));
    OK(MPI_Test(&request, &is_done, MPI_STATUS_IGNORE));
  }
  end_phase(active_rank);
  OK(MPI_Wait(&request, MPI_STATUS_IGNORE));
  if (rank == ranks - 1) assert_received(count, count, source_stride, target_stride);
  OK(MPI_Type_free(&source_type));
  OK(MPI_Type_free(&target_type));
}

TEST(a_rendezvous_completes_with_either_side_busy) {
  for (size_t index = 0; index < sizeof counts / sizeof *counts; ++index) {
    for (int form = 0; form < 8; ++form)
      transfer_with_busy_side(form & 1 ? sender : receiver, counts[index], form & 2 ? 2 : 1,
                              form & 4 ? 2 : 1);
  }
}

TEST(a_receiver_on_the_node_copies_from_a_busy_sender_by_itself) {
  MPI_Request request = MPI_REQUEST_NULL;
  if (getenv("WEFT_IMITATE_NODES") || strcmp(getenv("WEFT_TRANSPORT") ?: "", "fabric") == 0) return;
  fill_buffers(max_count, 4);
  kernel_call_count = 0;
  if (rank == 0) OK(MPI_Isend(source, max_count, MPI_INT, ranks - 1, 0, WORLD, &request));
  end_phase(0);
  if (rank == ranks - 1) {
    OK(MPI_Recv(target, max_count, MPI_INT, 0, 0, WORLD, MPI_STATUS_IGNORE));
    assert_received(max_count, 4, 1, 1);
    assert_int_not_equal(kernel_call_count, 0);
  }
  end_phase(ranks - 1);
  OK(MPI_Wait(&request, MPI_STATUS_IGNORE));
}

TEST(a_rendezvous_completes_with_both_sides_busy) {
  MPI_Request request = MPI_REQUEST_NULL;
  fill_buffers(max_count, 3);
  if (rank == 0) OK(MPI_Isend(source, max_count, MPI_INT, ranks - 1, 0, WORLD, &request));
  if (rank == ranks - 1) OK(MPI_Irecv(target, max_count, MPI_INT, 0, 0, WORLD, &request));
  while (rank == ranks - 1 && atomic_load((atomic_int*)&target[max_count - 1]) == -1) usleep(100);
  end_phase(ranks - 1);
  OK(MPI_Wait(&request, MPI_STATUS_IGNORE));
  if (rank == ranks - 1) assert_received(max_count, 3, 1, 1);
}

// The receiver is busy while the messages are sent, and the sender while they are received.
TEST(an_eager_flood_needs_only_one_side_at_a_time) {
  enum { message_count = 3000, max_size = 300 };
  uint64_t seed = 1;
  fill_buffers(message_count + max_size, 0);
  for (int i = 0; rank == 0 && i < message_count; ++i) {
    memcpy(target, source + i, max_size * sizeof(int));  // so that each send reuses its buffer
    OK(MPI_Send(target, 1 + random_below(&seed, max_size), MPI_INT, ranks - 1, 0, WORLD));
  }
  end_phase(0);
  for (int i = 0; rank == ranks - 1 && i < message_count; ++i) {
    OK(MPI_Recv(target, max_size, MPI_INT, 0, 0, WORLD, MPI_STATUS_IGNORE));
    assert_received(1 + random_below(&seed, max_size), i, 1, 1);
  }
  end_phase(ranks - 1);
}

TEST(a_buffered_send_completes_while_its_sender_is_busy) {
  void* address = NULL;
  int size = 0;
  fill_buffers(max_count, 5);
  OK(MPI_Buffer_attach(MPI_BUFFER_AUTOMATIC, 0));
  if (rank == 0) OK(MPI_Bsend(source, max_count, MPI_INT, ranks - 1, 0, WORLD));
  if (rank == ranks - 1) {
    OK(MPI_Recv(target, max_count, MPI_INT, 0, 0, WORLD, MPI_STATUS_IGNORE));
    assert_received(max_count, 5, 1, 1);
  }
  end_phase(ranks - 1);
  OK(MPI_Buffer_detach(&address, &size));
}

TEST(partitions_arrive_with_either_side_busy) {
  enum { partition_count = 8, partition_size = max_count / partition_count };
  MPI_Request request = MPI_REQUEST_NULL;
  if (rank == 0)
    OK(MPI_Psend_init(source, partition_count, partition_size, MPI_INT, ranks - 1, 0, WORLD, MPI_INFO_NULL,
                      &request));
  if (rank == ranks - 1)
    OK(MPI_Precv_init(target, partition_count, partition_size, MPI_INT, 0, 0, WORLD, MPI_INFO_NULL,
                      &request));
  for (int round = 0; round < 4; ++round) {
    const int active_rank = round % 2 == 0 ? ranks - 1 : 0;
    fill_buffers(max_count, round);
    if (request != MPI_REQUEST_NULL) OK(MPI_Start(&request));
    for (int partition = 0; rank == 0 && partition < partition_count; ++partition)
      OK(MPI_Pready(partition, request));
    if (rank == active_rank) OK(MPI_Wait(&request, MPI_STATUS_IGNORE));
    end_phase(active_rank);
    OK(MPI_Wait(&request, MPI_STATUS_IGNORE));
    if (rank == ranks - 1) assert_received(max_count, round, 1, 1);
  }
  if (request != MPI_REQUEST_NULL) OK(MPI_Request_free(&request));
}

static void wait_on_one_rank(MPI_Request* request, int active_rank) {
  if (rank == active_rank) OK(MPI_Wait(request, MPI_STATUS_IGNORE));
  end_phase(active_rank);
  OK(MPI_Wait(request, MPI_STATUS_IGNORE));
}

static void assert_sums(int count) {
  for (int i = 0; i < count; ++i) {
    if (target[i] != ranks * i + ranks * (ranks - 1) / 2) fail_msg("element %d of %d", i, count);
  }
}

// The later rounds use the communicator's shared buffer.
TEST(a_collective_completes_while_all_other_ranks_are_busy) {
  for (int round = 0; round < 8; ++round) {
    const int count = counts[round % 4], active_rank = round % ranks;
    MPI_Request request;
    fill_buffers(count, rank);
    OK(MPI_Iallreduce(source, target, count, MPI_INT, MPI_SUM, WORLD, &request));
    wait_on_one_rank(&request, active_rank);
    assert_sums(count);

    OK(MPI_Ibcast(rank == 1 ? source : target, count, MPI_INT, 1, WORLD, &request));
    wait_on_one_rank(&request, active_rank);
    if (rank != 1) assert_received(count, 1, 1, 1);

    OK(MPI_Allreduce_init(source, target, count, MPI_INT, MPI_SUM, WORLD, MPI_INFO_NULL, &request));
    OK(MPI_Start(&request));
    wait_on_one_rank(&request, active_rank);
    assert_sums(count);
    OK(MPI_Request_free(&request));
  }
}

static pthread_t main_thread;
static atomic_int background_call_count;

static void add_integers(void* in, void* inout, int* count, MPI_Datatype* type __attribute__((unused))) {
  background_call_count += !pthread_equal(pthread_self(), main_thread);
  for (int i = 0; i < *count; ++i) ((int*)inout)[i] += ((int*)in)[i];
}

TEST(only_thread_multiple_lets_a_user_operation_run_in_the_background) {
  enum { count = 5000 };
  MPI_Op operation;
  MPI_Request request;
  main_thread = pthread_self();
  fill_buffers(count, rank);
  OK(MPI_Op_create(add_integers, 1, &operation));
  OK(MPI_Iallreduce(source, target, count, MPI_INT, operation, WORLD, &request));
  if (TEST_THREAD_LEVEL == MPI_THREAD_MULTIPLE) {
    wait_on_one_rank(&request, 0);
  } else {
    usleep(rank * 50000);
    OK(MPI_Wait(&request, MPI_STATUS_IGNORE));
    assert_int_equal(background_call_count, 0);
  }
  assert_sums(count);
  OK(MPI_Op_free(&operation));
}

// Rank 0 accesses the last rank's memory, which begins at the displacement `base`.
static void access_busy_target(MPI_Win window, MPI_Aint base, int lock_type) {
  enum { count = 50000 };
  MPI_Datatype type = create_strided_type(count, 2);
  fill_buffers(count, 9);
  OK(MPI_Barrier(WORLD));
  if (rank == 0) {
    const int one = 1;
    int previous = 0;
    OK(MPI_Win_lock(lock_type, ranks - 1, 0, window));
    OK(MPI_Put(source, count, MPI_INT, ranks - 1, base, 1, type, window));
    OK(MPI_Win_flush(ranks - 1, window));
    OK(MPI_Fetch_and_op(&one, &previous, MPI_INT, ranks - 1, base, MPI_SUM, window));
    OK(MPI_Accumulate(&one, 1, MPI_INT, ranks - 1, base, 1, MPI_INT, MPI_SUM, window));
    OK(MPI_Win_flush(ranks - 1, window));
    OK(MPI_Get(target, count, MPI_INT, ranks - 1, base, 1, type, window));
    OK(MPI_Win_unlock(ranks - 1, window));
    assert_int_equal(previous, 9);
    target[0] -= 2;
    assert_received(count, 9, 1, 1);
  }
  end_phase(0);
  OK(MPI_Type_free(&type));
}

TEST(a_passive_target_need_not_call_mpi) {
  static int memory[100000];
  MPI_Aint address = 0;
  MPI_Win window;
  void* allocated = NULL;
  OK(MPI_Win_create(memory, sizeof memory, 1, MPI_INFO_NULL, WORLD, &window));
  access_busy_target(window, 0, MPI_LOCK_SHARED);
  access_busy_target(window, 0, MPI_LOCK_EXCLUSIVE);
  OK(MPI_Win_free(&window));

  OK(MPI_Win_allocate(sizeof memory, 1, MPI_INFO_NULL, WORLD, &allocated, &window));
  access_busy_target(window, 0, MPI_LOCK_EXCLUSIVE);
  OK(MPI_Win_free(&window));

  OK(MPI_Win_create_dynamic(MPI_INFO_NULL, WORLD, &window));
  OK(MPI_Win_attach(window, memory, sizeof memory));
  OK(MPI_Get_address(memory, &address));
  OK(MPI_Bcast(&address, 1, MPI_AINT, ranks - 1, WORLD));
  access_busy_target(window, address, MPI_LOCK_SHARED);
  OK(MPI_Win_detach(window, memory));
  OK(MPI_Win_free(&window));
}

// Some of the forks happen while the progress thread holds the lock.
TEST(a_forked_child_can_make_local_calls) {
  enum { round_count = 20 };
  MPI_Datatype type = create_strided_type(max_count, 2);
  MPI_Request requests[round_count];
  for (int round = 0; round < round_count; ++round) {
    requests[round] = MPI_REQUEST_NULL;
    if (rank == 0) OK(MPI_Isend(source, 1, type, ranks - 1, 0, WORLD, &requests[round]));
    if (rank == ranks - 1) OK(MPI_Recv(target, 1, type, 0, 0, WORLD, MPI_STATUS_IGNORE));
  }
  for (int round = 0; rank == 0 && round < round_count; ++round) {
    int status = 0, is_finalized = 1;
    const pid_t child = fork();
    if (child == 0) _exit(MPI_Finalized(&is_finalized) + is_finalized);
    assert_int_equal(waitpid(child, &status, 0), child);
    assert_int_equal(status, 0);
  }
  end_phase(ranks - 1);
  OK(MPI_Waitall(round_count, requests, MPI_STATUSES_IGNORE));
  OK(MPI_Type_free(&type));
}

static long get_sleep_count(void) {
  struct rusage usage;
  getrusage(RUSAGE_SELF, &usage);
  return usage.ru_nvcsw;
}

// Rank 0 sleeps outside MPI, and the others in it. A thread on standby would wake 50 times.
TEST(the_thread_of_an_idle_rank_has_no_timer) {
  MPI_Request request;
  OK(MPI_Irecv(target, 1, MPI_INT, MPI_ANY_SOURCE, 1, WORLD, &request));
  const long initial_count = get_sleep_count();
  if (rank == 0) usleep(500000);
  OK(MPI_Barrier(WORLD));
  assert_in_range(get_sleep_count() - initial_count, 0, 40);
  OK(MPI_Cancel(&request));
  OK(MPI_Wait(&request, MPI_STATUS_IGNORE));
}

// MPI_Finalize follows this test, and must reach each rank behind the messages that it never receives.
TEST(finalization_passes_a_backlog) {
  fill_buffers(1, 0);
  for (int i = 0; rank == 0 && i < 3000; ++i) OK(MPI_Send(source, 1, MPI_INT, 1, 2, WORLD));
  end_phase(0);
}

RUN_TESTS(cmocka_unit_test(a_receiver_on_the_node_copies_from_a_busy_sender_by_itself),
          cmocka_unit_test(a_rendezvous_completes_with_either_side_busy),
          cmocka_unit_test(a_rendezvous_completes_with_both_sides_busy),
          cmocka_unit_test(an_eager_flood_needs_only_one_side_at_a_time),
          cmocka_unit_test(a_buffered_send_completes_while_its_sender_is_busy),
          cmocka_unit_test(partitions_arrive_with_either_side_busy),
          cmocka_unit_test(a_collective_completes_while_all_other_ranks_are_busy),
          cmocka_unit_test(only_thread_multiple_lets_a_user_operation_run_in_the_background),
          cmocka_unit_test(a_passive_target_need_not_call_mpi),
          cmocka_unit_test(a_forked_child_can_make_local_calls),
          cmocka_unit_test(the_thread_of_an_idle_rank_has_no_timer),
          cmocka_unit_test(finalization_passes_a_backlog))
