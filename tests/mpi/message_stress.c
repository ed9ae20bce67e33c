// Threads of every rank exchange seeded random messages. All ranks generate the same schedule, so each knows
// which messages to expect. The standard's ordering rule is the model for which receive matches which
// message.
//
// ranks: 1 2 4
// fabric: 3
// mixed: 4
// with: 2 WEFT_TRANSPORT=fabric WEFT_RDMA=always
// with: 2 WEFT_SPIN_TIME=0
// with: 5 WEFT_STREAMING=never
// with: 2 WEFT_STREAMING=always
// with: 2 WEFT_STREAMING=always WEFT_ISA=baseline
#include <pthread.h>

#include "harness.h"

enum { max_threads = 3, messages_per_round = 120, tag_count = 4 };

typedef struct {
  int source, target, tag, count, mode, send_stride, receive_stride;
  int matched;
} Message;

typedef struct {
  MPI_Comm comm;
  uint64_t seed;
} ThreadState;

static MPI_Datatype strided_types[4];

static int get_element_value(int message_id, int index) { return message_id * 1000003 + index; }

static Message generate_message(uint64_t* seed) {
  static const int limits[] = {4, 10, 600, 3000, 3000, 50000};
  Message message = {0};
  message.source = random_below(seed, ranks);
  message.target = random_below(seed, ranks);
  message.tag = random_below(seed, tag_count);
  message.count = random_below(seed, limits[random_below(seed, 6)]);
  message.mode = random_below(seed, 3);
  message.send_stride = 1 + random_below(seed, 3);
  message.receive_stride = 1 + random_below(seed, 3);
  return message;
}

static int* start_send(const Message* message, int message_id, MPI_Comm comm, MPI_Request* request) {
  int* data = malloc(sizeof(int) * ((size_t)message->count * message->send_stride + 1));
  for (int index = 0; index < message->count; ++index)
    data[index * message->send_stride] = get_element_value(message_id, index);
  OK((message->mode == 0   ? MPI_Isend
      : message->mode == 1 ? MPI_Issend
                           : MPI_Ibsend)(data, message->count, strided_types[message->send_stride],
                                         message->target, message->tag, comm, request));
  return data;
}

// The first message from this source that no receive has matched and that matches `tag`.
static int find_oldest_unmatched(const Message* schedule, int source, int tag) {
  for (int i = 0; i < messages_per_round; ++i) {
    const Message* message = &schedule[i];
    if (message->target == rank && !message->matched && message->source == source &&
        (tag == MPI_ANY_TAG || tag == message->tag))
      return i;
  }
  return -1;
}

static void check_and_free(const Message* message, int message_id, int* data, const MPI_Status* status) {
  int count = -1, index = 0;
  OK(MPI_Get_count(status, MPI_INT, &count));
  assert_true(count == message->count && status->MPI_SOURCE == message->source &&
              status->MPI_TAG == message->tag);
  while (index < message->count * message->receive_stride &&
         data[index] == (index % message->receive_stride
                             ? 0
                             : get_element_value(message_id, index / message->receive_stride)))
    ++index;
  assert_int_equal(index, message->count * message->receive_stride);
  free(data);
}

typedef struct {
  int count, message_ids[messages_per_round];
  int* data[messages_per_round];
  MPI_Request requests[messages_per_round];
} PostedReceives;

// Posts one receive for some message that is still unmatched. A wildcard source requires that the sends have
// started.
static int post_receive(Message* schedule, uint64_t* seed, int may_block, MPI_Comm comm,
                        PostedReceives* receives) {
  int candidate = random_below(seed, messages_per_round), attempt_count = 0;
  while (attempt_count < messages_per_round &&
         (schedule[candidate].target != rank || schedule[candidate].matched))
    candidate = (candidate + 1) % messages_per_round, ++attempt_count;
  if (attempt_count == messages_per_round) return 0;
  const int tag = random_below(seed, 3) == 0 ? MPI_ANY_TAG : schedule[candidate].tag;
  int source = schedule[candidate].source;
  MPI_Message probed = MPI_MESSAGE_NULL;
  if (may_block && random_below(seed, 3) == 0) {
    MPI_Status status;
    OK(MPI_Mprobe(MPI_ANY_SOURCE, tag, comm, &probed, &status));
    source = status.MPI_SOURCE;
  }
  const int message_id = find_oldest_unmatched(schedule, source, tag), slot = receives->count++;
  assert_true(message_id >= 0);
  Message* message = &schedule[message_id];
  message->matched = 1;
  receives->message_ids[slot] = message_id;
  int* data = receives->data[slot] =
      calloc((size_t)message->count * message->receive_stride + 1, sizeof(int));
  const MPI_Datatype type = strided_types[message->receive_stride];
  MPI_Request* request = &receives->requests[slot];
  OK(probed != MPI_MESSAGE_NULL ? MPI_Imrecv(data, message->count, type, &probed, request)
                                : MPI_Irecv(data, message->count, type, source, tag, comm, request));
  return 1;
}

static void run_round(ThreadState* thread) {
  Message schedule[messages_per_round];
  MPI_Request sends[messages_per_round];
  int* send_buffers[messages_per_round];
  PostedReceives receives = {0};
  int send_count = 0;
  for (int i = 0; i < messages_per_round; ++i) schedule[i] = generate_message(&thread->seed);
  uint64_t local_seed = random_next(&thread->seed) + rank;

  for (int i = 0; i < messages_per_round; ++i) {
    if (schedule[i].source == rank)
      send_buffers[send_count] = start_send(&schedule[i], i, thread->comm, &sends[send_count]), ++send_count;
    if (random_below(&local_seed, 2 * ranks) == 0)
      post_receive(schedule, &local_seed, 0, thread->comm, &receives);
  }
  while (post_receive(schedule, &local_seed, 1, thread->comm, &receives)) continue;
  for (int remaining = receives.count; remaining > 0; --remaining) {
    MPI_Status status;
    int slot = 0, found = 0;
    if (remaining % 2) OK(MPI_Waitany(receives.count, receives.requests, &slot, &status));
    while (remaining % 2 == 0 && !found)
      OK(MPI_Testany(receives.count, receives.requests, &slot, &found, &status));
    check_and_free(&schedule[receives.message_ids[slot]], receives.message_ids[slot], receives.data[slot],
                   &status);
  }
  OK(MPI_Waitall(send_count, sends, MPI_STATUSES_IGNORE));
  for (int i = 0; i < send_count; ++i) free(send_buffers[i]);
  OK(MPI_Barrier(thread->comm));
}

static void* run_thread(void* thread) {
  for (int rounds = get_int_setting("TEST_ROUNDS", 12); rounds > 0; --rounds) run_round(thread);
  return NULL;
}

TEST(content_and_order_hold_with_any_number_of_threads) {
  for (int stride = 1; stride < 4; ++stride) {
    OK(MPI_Type_create_resized(MPI_INT, 0, stride * (MPI_Aint)sizeof(int), &strided_types[stride]));
    OK(MPI_Type_commit(&strided_types[stride]));
  }
  for (int count = 1; count <= max_threads; count += 2) {
    ThreadState threads[max_threads];
    pthread_t thread_ids[max_threads];
    for (int i = 0; i < count; ++i) {
      threads[i].seed = 10 * count + i;
      OK(MPI_Comm_dup(WORLD, &threads[i].comm));
      OK(MPI_Comm_attach_buffer(threads[i].comm, MPI_BUFFER_AUTOMATIC, 0));
    }
    for (int i = 1; i < count; ++i) pthread_create(&thread_ids[i], NULL, run_thread, &threads[i]);
    run_thread(&threads[0]);
    for (int i = 1; i < count; ++i) pthread_join(thread_ids[i], NULL);
    for (int i = 0; i < count; ++i) OK(MPI_Comm_free(&threads[i].comm));
  }
  for (int stride = 1; stride < 4; ++stride) OK(MPI_Type_free(&strided_types[stride]));
}

// A small budget makes senders switch between the eager and rendezvous protocols.
__attribute__((constructor)) static void limit_unexpected_messages(void) {
  setenv("WEFT_UNEXPECTED_BUDGET", "400K", 0);
}

RUN_TESTS(cmocka_unit_test(content_and_order_hold_with_any_number_of_threads))
