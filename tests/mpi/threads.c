// Calls that one thread makes while another sleeps in MPI.
//
// ranks: 2
// fabric: 2
#include <pthread.h>
#include <unistd.h>

#include "harness.h"

static void sleep_past_spin_time(void) { usleep(30 * 1000); }

static void* probe_and_receive(void* argument) {
  MPI_Message message;
  const int code = MPI_Mprobe(MPI_ANY_SOURCE, 0, *(MPI_Comm*)argument, &message, MPI_STATUS_IGNORE);
  if (code == MPI_SUCCESS) {
    OK(MPI_Mrecv(NULL, 0, MPI_INT, &message, MPI_STATUS_IGNORE));
  } else {
    assert_message(code, "has been freed");  // before this thread started, on a busy machine
  }
  return NULL;
}

// Within a node, a barrier completes through a flag in shared memory, so the poller wakes without a message.
TEST(the_poller_wakes_a_thread_whose_wait_has_completed) {
  MPI_Comm self = MPI_COMM_SELF;
  pthread_t poller;
  pthread_create(&poller, NULL, probe_and_receive, &self);
  for (int late_rank = 0; late_rank < ranks; ++late_rank) {
    sleep_past_spin_time();
    if (rank == late_rank) sleep_past_spin_time();
    OK(MPI_Barrier(WORLD));
  }
  OK(MPI_Send(NULL, 0, MPI_INT, 0, 0, self));
  pthread_join(poller, NULL);
}

TEST(a_probe_outlives_its_communicator) {
  MPI_Comm comm, copy;
  pthread_t prober;
  OK(MPI_Comm_dup(WORLD, &comm));
  if (rank == 0) {
    copy = comm;
    pthread_create(&prober, NULL, probe_and_receive, &copy);
    sleep_past_spin_time();
    OK(MPI_Comm_free(&comm));
    OK(MPI_Barrier(WORLD));
    pthread_join(prober, NULL);
  } else {
    OK(MPI_Barrier(WORLD));
    OK(MPI_Ssend(NULL, 0, MPI_INT, 0, 0, comm));
    OK(MPI_Comm_free(&comm));
  }
}

typedef struct {
  MPI_Datatype type;
  MPI_Op op;
  MPI_Group group;
  _Atomic int in_use;
} Handles;

static void add_pairs(void* in, void* inout, int* length, MPI_Datatype* type) {
  int size = 0;
  OK(MPI_Type_size(*type, &size));
  assert_int_equal(size, 2 * sizeof(int));
  for (int i = 0; i < 3 * *length; ++i) ((int*)inout)[i] += i % 3 != 1 ? ((int*)in)[i] : 0;
}

// The new objects reuse the memory of any object that was deallocated too early.
static void* replace_handles_and_release_rank_1(void* argument) {
  Handles* handles = argument;
  MPI_Group world;
  while (!handles->in_use) usleep(1000);
  usleep(500 * 1000);  // there is no way to detect that the other thread has entered its call
  OK(MPI_Type_free(&handles->type));
  OK(MPI_Op_free(&handles->op));
  OK(MPI_Group_free(&handles->group));
  OK(MPI_Type_contiguous(99, MPI_CHAR, &handles->type));
  OK(MPI_Comm_group(WORLD, &world));
  OK(MPI_Group_incl(world, 1, &rank, &handles->group));
  OK(MPI_Group_free(&world));
  OK(MPI_Send(NULL, 0, MPI_INT, 1, 0, WORLD));
  return NULL;
}

TEST(blocking_collectives_outlive_their_handles) {
  for (int call = 0; call < 3; ++call) {
    Handles handles = {0};
    MPI_Group world;
    MPI_Comm comm;
    pthread_t freeing_thread;
    int data[3] = {rank + 1, -1, rank + 10}, sum = -1;
    OK(MPI_Type_vector(2, 1, 2, MPI_INT, &handles.type));
    OK(MPI_Type_commit(&handles.type));
    OK(MPI_Op_create(add_pairs, 1, &handles.op));
    OK(MPI_Comm_group(WORLD, &world));
    OK(MPI_Group_incl(world, 2, (int[]){1, 0}, &handles.group));
    const Handles used = handles;
    if (rank == 0) pthread_create(&freeing_thread, NULL, replace_handles_and_release_rank_1, &handles);
    if (rank == 1) OK(MPI_Recv(NULL, 0, MPI_INT, 0, 0, WORLD, MPI_STATUS_IGNORE));
    handles.in_use = 1;
    if (call == 0) {
      OK(MPI_Bcast(data, 1, used.type, 1, WORLD));
      assert_memory_equal(data, ((int[]){2, -1, 11}), sizeof data);
    } else if (call == 1) {
      OK(MPI_Allreduce(MPI_IN_PLACE, data, 1, used.type, used.op, WORLD));
      assert_memory_equal(data, ((int[]){3, -1, 21}), sizeof data);
    } else {
      OK(MPI_Comm_create_group(WORLD, used.group, 0, &comm));
      OK(MPI_Allreduce(&rank, &sum, 1, MPI_INT, MPI_SUM, comm));
      assert_int_equal(sum, 1);
      OK(MPI_Comm_free(&comm));
    }
    if (rank == 0) pthread_join(freeing_thread, NULL);
    if (rank == 1) OK(MPI_Op_free(&handles.op));
    OK(MPI_Type_free(&handles.type));
    OK(MPI_Group_free(&handles.group));
    OK(MPI_Group_free(&world));
  }
}

static void* wait_for_any(void* argument) {
  int index = -1;
  OK(MPI_Waitany(1, argument, &index, MPI_STATUS_IGNORE));
  return NULL;
}

// The send completes and the cancel reopens it, both before the waiter wakes. If the wait returned then, the
// first cancel would still be pending at the second.
TEST(a_wait_continues_through_a_late_cancel) {
  MPI_Request send;
  OK(MPI_Ssend_init(NULL, 0, MPI_INT, 0, 0, MPI_COMM_SELF, &send));
  for (int round = 0; round < 5; ++round) {
    MPI_Request copy = send;
    MPI_Status status;
    pthread_t waiter;
    int flag = 0;
    OK(MPI_Start(&send));
    pthread_create(&waiter, NULL, wait_for_any, &copy);
    sleep_past_spin_time();
    OK(MPI_Recv(NULL, 0, MPI_INT, 0, 0, MPI_COMM_SELF, MPI_STATUS_IGNORE));
    OK(MPI_Iprobe(0, 0, MPI_COMM_SELF, &flag, MPI_STATUS_IGNORE));
    OK(MPI_Cancel(&send));
    pthread_join(waiter, NULL);

    OK(MPI_Start(&send));
    OK(MPI_Cancel(&send));
    OK(MPI_Wait(&send, &status));
    OK(MPI_Test_cancelled(&status, &flag));
    assert_true(flag);
  }
  OK(MPI_Request_free(&send));
}

enum { local_count = 20000 };

// Each round doubles the even elements, by way of their packed form.
static void* pack_reduce_and_unpack(void* shared_type) {
  int* data = malloc(2 * sizeof(int[local_count]));
  int *packed = malloc(sizeof(int[local_count])), *sums = malloc(sizeof(int[local_count]));
  for (int i = 0; i < 2 * local_count; ++i) data[i] = i;
  for (int round = 0; round < 10; ++round) {
    int position = 0;
    OK(MPI_Pack(data, 1, *(MPI_Datatype*)shared_type, packed, sizeof(int[local_count]), &position, WORLD));
    memcpy(sums, packed, position);
    OK(MPI_Reduce_local(packed, sums, local_count, MPI_INT, MPI_SUM));
    OK(MPI_Unpack(sums, position, &(int){0}, data, 1, *(MPI_Datatype*)shared_type, WORLD));
  }
  for (int i = 0; i < 2 * local_count; ++i) assert_int_equal(data[i], i % 2 == 0 ? i << 10 : i);
  free(data);
  free(packed);
  free(sums);
  return NULL;
}

TEST(threads_share_a_type_in_local_calls) {
  MPI_Datatype type;
  pthread_t threads[3];
  OK(MPI_Type_vector(local_count, 1, 2, MPI_INT, &type));
  OK(MPI_Type_commit(&type));
  for (int i = 0; i < 3; ++i) pthread_create(&threads[i], NULL, pack_reduce_and_unpack, &type);
  for (int i = 0; i < 3; ++i) pthread_join(threads[i], NULL);
  OK(MPI_Type_free(&type));
}

RUN_TESTS(cmocka_unit_test(threads_share_a_type_in_local_calls),
          cmocka_unit_test(blocking_collectives_outlive_their_handles),
          cmocka_unit_test(a_wait_continues_through_a_late_cancel),
          cmocka_unit_test(the_poller_wakes_a_thread_whose_wait_has_completed),
          cmocka_unit_test(a_probe_outlives_its_communicator))
