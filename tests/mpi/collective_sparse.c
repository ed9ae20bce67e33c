// Collectives in which most blocks are empty send one message for each large block, and none for the others.
//
// ranks: 12
// mixed: 12
// abis: mpich
#include "harness.h"

// In ints. A large block exceeds a slot of the shared buffer.
enum { max_ranks = 12, large_count = 40000, repeat_count = 10 };
typedef enum { ALLTOALLV, ALLTOALLV_IN_PLACE, ALLTOALLW, SCATTERV, GATHERV, ALLGATHERV, KIND_COUNT } Kind;
typedef enum { BLOCKING, NONBLOCKING, PERSISTENT, FORM_COUNT } Form;

static int sent[max_ranks][large_count], received[max_ranks][large_count];
static int send_counts[max_ranks], receive_counts[max_ranks], offsets[max_ranks], byte_offsets[max_ranks];
static MPI_Datatype types[max_ranks];
static const int root = 3;

static int get_count(Kind kind, int source, int target) {
  const int distance = (target - source + ranks) % ranks;
  switch (kind) {
    case SCATTERV: return source == root && target % 5 == 0 ? large_count : 0;
    case GATHERV: return target == root && source % 5 == 0 ? large_count : 0;
    case ALLGATHERV: return source == root ? large_count : source == 7 ? large_count / 2 : source % 2;
    default: return distance == 1 || distance == ranks - 1 ? large_count : 0;
  }
}

static int get_value(Kind kind, int source, int target, int index, int repeat) {
  return ((source * max_ranks + (kind == ALLGATHERV ? 0 : target)) * large_count + index) * repeat_count +
         repeat;
}

#define ISSUE(Name, name, ...)                                      \
  (form == BLOCKING      ? MPI_##Name(__VA_ARGS__, WORLD)           \
   : form == NONBLOCKING ? MPI_I##name(__VA_ARGS__, WORLD, request) \
                         : MPI_##Name##_init(__VA_ARGS__, WORLD, MPI_INFO_NULL, request))

static int issue(Kind kind, Form form, MPI_Request* request) {
  switch (kind) {
    case ALLTOALLW:
      return ISSUE(Alltoallw, alltoallw, sent, send_counts, byte_offsets, types, received, receive_counts,
                   byte_offsets, types);
    case SCATTERV:
      return ISSUE(Scatterv, scatterv, sent, send_counts, offsets, MPI_INT, received[root],
                   receive_counts[root], MPI_INT, root);
    case GATHERV:
      return ISSUE(Gatherv, gatherv, sent[root], send_counts[root], MPI_INT, received, receive_counts,
                   offsets, MPI_INT, root);
    case ALLGATHERV:
      return ISSUE(Allgatherv, allgatherv, sent, send_counts[0], MPI_INT, received, receive_counts, offsets,
                   MPI_INT);
    default:
      return ISSUE(Alltoallv, alltoallv, kind == ALLTOALLV ? (void*)sent : MPI_IN_PLACE, send_counts, offsets,
                   MPI_INT, received, receive_counts, offsets, MPI_INT);
  }
}

static MPI_T_pvar_session session;
static MPI_T_pvar_handle message_counter;

static unsigned long long count_sent_messages(void) {
  unsigned long long count = 0;
  OK(MPI_T_pvar_read(session, message_counter, &count));
  return count;
}

// Returns the number of messages that this rank has sent in the call.
static int run_and_check(Kind kind, Form form, MPI_Request* request, int repeat) {
  for (int peer = 0; peer < ranks; ++peer) {
    int* block = kind == ALLTOALLV_IN_PLACE ? received[peer] : sent[peer];
    for (int i = 0; i < send_counts[peer]; ++i) block[i] = get_value(kind, rank, peer, i, repeat);
  }
  const unsigned long long earlier_count = count_sent_messages();
  OK(form == PERSISTENT ? MPI_Start(request) : issue(kind, form, request));
  OK(MPI_Wait(request, MPI_STATUS_IGNORE));
  for (int peer = 0; peer < ranks; ++peer) {
    for (int i = 0; i < receive_counts[peer]; ++i) {
      const int expected = get_value(kind, peer, rank, i, repeat);
      if (received[peer][i] != expected) assert_int_equal(received[peer][i], expected);
    }
  }
  return (int)(count_sent_messages() - earlier_count);
}

static void check_collective(Kind kind, Form form) {
  MPI_Request request = MPI_REQUEST_NULL;
  int block_count = 0, message_count = 0;
  for (int peer = 0; peer < ranks; ++peer) {
    send_counts[peer] = get_count(kind, rank, peer);
    receive_counts[peer] = get_count(kind, peer, rank);
    offsets[peer] = peer * large_count;
    byte_offsets[peer] = offsets[peer] * (int)sizeof(int);
    types[peer] = MPI_INT;
    block_count += send_counts[peer] > 0;
  }
  if (form == PERSISTENT) OK(issue(kind, form, &request));
  // The last call has a shared buffer in every form.
  for (int repeat = 0; repeat < repeat_count; ++repeat)
    message_count = run_and_check(kind, form, &request, repeat);
  if (form == PERSISTENT) OK(MPI_Request_free(&request));
  if (kind != ALLGATHERV && getenv("WEFT_CHECK") == NULL) assert_int_equal(message_count, block_count);
}

TEST(messages_follow_the_data) {
  int provided = 0, index = 0, count = 0;
  OK(MPI_T_init_thread(MPI_THREAD_SINGLE, &provided));
  OK(MPI_T_pvar_get_index("messages_sent", MPI_T_PVAR_CLASS_COUNTER, &index));
  OK(MPI_T_pvar_session_create(&session));
  OK(MPI_T_pvar_handle_alloc(session, index, NULL, &message_counter, &count));
  OK(MPI_T_pvar_start(session, MPI_T_PVAR_ALL_HANDLES));
  for (Kind kind = 0; kind < KIND_COUNT; ++kind) {
    for (Form form = 0; form < FORM_COUNT; ++form) check_collective(kind, form);
  }
  OK(MPI_T_pvar_session_free(&session));
  OK(MPI_T_finalize());
}

TEST(a_block_that_exceeds_its_buffer_is_reported) {
  const int next = (rank + 1) % ranks, previous = (rank + ranks - 1) % ranks;
  memset(send_counts, 0, sizeof send_counts);
  memset(receive_counts, 0, sizeof receive_counts);
  receive_counts[previous] = 1;
  for (int count = 2; count <= large_count; count += large_count - 2) {
    send_counts[next] = count;
    received[previous][1] = -1;
    FAILS(MPI_ERR_TRUNCATE, issue(ALLTOALLV, BLOCKING, NULL));
    assert_int_equal(received[previous][1], -1);
  }
}

RUN_TESTS(cmocka_unit_test(messages_follow_the_data),
          cmocka_unit_test(a_block_that_exceeds_its_buffer_is_reported))
