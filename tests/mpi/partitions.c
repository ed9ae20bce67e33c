// Partitioned messages, around a ring of ranks, in random layouts and orders.
// ranks: 1 3
// fabric: 2
// with: 2 WEFT_CHECK=1 WEFT_EAGER_LIMIT=1K
#include <unistd.h>

#include "harness.h"

enum { max_partitions = 360 };

static int get_next_rank(void) { return (rank + 1) % ranks; }
static int get_previous_rank(void) { return (rank + ranks - 1) % ranks; }

static int get_random_divisor(uint64_t* seed, int number) {
  int divisor = 1 + random_below(seed, number);
  while (number % divisor != 0) --divisor;
  return divisor;
}

static int get_element_value(int index, int sender, int round) { return index * 16 + sender * 4 + round; }

// The sender's buffer is contiguous. The receiver's elements are `width` ints and a gap of one.
typedef struct {
  int int_count, send_partitions, receive_partitions, width;
  int *send_buffer, *receive_buffer;
  MPI_Request requests[2];
} RequestPair;

static void check_partition(const RequestPair* pair, int partition, int round) {
  const int size = pair->int_count / pair->receive_partitions;
  for (int i = partition * size; i < (partition + 1) * size; ++i) {
    const int offset = i + i / pair->width;
    if (pair->receive_buffer[offset] != get_element_value(i, get_previous_rank(), round))
      assert_int_equal(pair->receive_buffer[offset], get_element_value(i, get_previous_rank(), round));
    if (i % pair->width == pair->width - 1 && pair->receive_buffer[offset + 1] != -1)
      fail_msg("a gap was written");
  }
}

// Fills each partition just before it is ready, so data that is sent early has the wrong value.
static void mark_ready_in_random_order(RequestPair* pair, int round, uint64_t* seed) {
  int order[max_partitions];
  const int size = pair->int_count / pair->send_partitions, ordering = random_below(seed, 3);
  for (int i = 0; i < pair->send_partitions; ++i) {
    const int other = ordering == 2 ? random_below(seed, i + 1) : i;
    order[i] = other < i ? order[other] : 0;
    order[other] = ordering == 1 ? pair->send_partitions - 1 - i : i;
  }
  for (int start = 0, count = 0; start < pair->send_partitions; start += count) {
    count = random_below(seed, 4) > 0 ? 1 : 1 + random_below(seed, pair->send_partitions - start);
    for (int k = start; k < start + count; ++k) {
      for (int i = order[k] * size; i < (order[k] + 1) * size; ++i)
        pair->send_buffer[i] = get_element_value(i, rank, round);
    }
    OK(MPI_Pready_list(count, order + start, pair->requests[0]));
    if (random_below(seed, 8) > 0) continue;
    int arrived = 0;
    const int partition = random_below(seed, pair->receive_partitions);
    OK(MPI_Parrived(pair->requests[1], partition, &arrived));
    if (arrived) check_partition(pair, partition, round);
  }
}

TEST(partitions_arrive_intact_in_any_order) {
  uint64_t shared_seed = 1, local_seed = 100 + rank;
  for (int trial = 0; trial < 60; ++trial) {
    RequestPair pair = {
        .int_count = max_partitions * (trial % 10 == 0 ? 1001 : 1 + random_below(&shared_seed, 40)),
        .send_partitions = get_random_divisor(&shared_seed, max_partitions),
        .receive_partitions = get_random_divisor(&shared_seed, max_partitions)};
    pair.width = get_random_divisor(&shared_seed, pair.int_count / pair.receive_partitions);
    pair.send_buffer = calloc(pair.int_count, sizeof(int));
    pair.receive_buffer =
        memset(malloc(sizeof(int) * 2 * pair.int_count), -1, sizeof(int) * 2 * pair.int_count);
    MPI_Datatype block, element;
    OK(MPI_Type_contiguous(pair.width, MPI_INT, &block));
    OK(MPI_Type_create_resized(block, 0, (pair.width + 1) * (MPI_Aint)sizeof(int), &element));
    OK(MPI_Type_commit(&element));
    OK(MPI_Psend_init(pair.send_buffer, pair.send_partitions, pair.int_count / pair.send_partitions, MPI_INT,
                      get_next_rank(), 0, WORLD, MPI_INFO_NULL, &pair.requests[0]));
    OK(MPI_Precv_init(pair.receive_buffer, pair.receive_partitions,
                      pair.int_count / pair.receive_partitions / pair.width, element, get_previous_rank(), 0,
                      WORLD, MPI_INFO_NULL, &pair.requests[1]));
    OK(MPI_Type_free(&block));
    OK(MPI_Type_free(&element));
    for (int round = 0; round < 3; ++round) {
      OK(MPI_Startall(2, pair.requests));
      mark_ready_in_random_order(&pair, round, &local_seed);
      OK(MPI_Waitall(2, pair.requests, MPI_STATUSES_IGNORE));
      for (int partition = 0; partition < pair.receive_partitions; ++partition)
        check_partition(&pair, partition, round);
    }
    for (int i = 0; i < 2; ++i) OK(MPI_Request_free(&pair.requests[i]));
    free(pair.send_buffer);
    free(pair.receive_buffer);
  }
}

TEST(a_sender_may_be_rounds_ahead) {
  enum { round_count = 5 };
  int send_buffer[4] = {0}, receive_buffer[4];
  MPI_Request send, receive;
  OK(MPI_Psend_init(send_buffer, 4, 1, MPI_INT, get_next_rank(), 0, WORLD, MPI_INFO_NULL, &send));
  OK(MPI_Precv_init(receive_buffer, 2, 2, MPI_INT, get_previous_rank(), 0, WORLD, MPI_INFO_NULL, &receive));
  for (int round = 0; round < round_count; ++round) {
    OK(MPI_Start(&send));
    for (int i = 0; i < 4; ++i) send_buffer[i] = get_element_value(i, rank, round);
    int done = 0;
    OK(MPI_Pready(round % 4, send));
    OK(MPI_Test(&send, &done, MPI_STATUS_IGNORE));  // so that each round is split into different messages
    for (int i = 1; i < 4; ++i) OK(MPI_Pready((round + i) % 4, send));
    OK(MPI_Wait(&send, MPI_STATUS_IGNORE));
  }
  OK(MPI_Barrier(WORLD));
  for (int round = 0; round < round_count; ++round) {
    OK(MPI_Start(&receive));
    OK(MPI_Wait(&receive, MPI_STATUS_IGNORE));
    for (int i = 0; i < 4; ++i)
      assert_int_equal(receive_buffer[i], get_element_value(i, get_previous_rank(), round));
  }
  OK(MPI_Request_free(&send));
  OK(MPI_Request_free(&receive));
}

static void wait_for_step(const _Atomic int* step, int expected) {
  for (int elapsed_ms = 0; *step != expected; ++elapsed_ms) {
    assert_in_range(elapsed_ms, 0, 30000);
    usleep(1000);
  }
}

// The receiver has replied to the sender's setup message, but the sender has not polled since.
TEST(the_first_round_is_sent_when_its_last_partition_is_ready) {
  const char* transport = getenv("WEFT_TRANSPORT");
  if (ranks == 1 || (transport != NULL && strcmp(transport, "fabric") == 0))
    return;  // the reply is asynchronous
  int data[2] = {rank + 1, rank + 2}, displacement_unit = 0, arrived = 0;
  _Atomic int* step;
  MPI_Aint size = 0;
  MPI_Win win;
  MPI_Request request;
  OK(MPI_Win_allocate_shared(sizeof *step, 1, MPI_INFO_NULL, WORLD, &step, &win));
  OK(MPI_Win_shared_query(win, 0, &size, &displacement_unit, &step));
  if (rank == 0) {
    OK(MPI_Psend_init(data, 2, 1, MPI_INT, 1, 0, WORLD, MPI_INFO_NULL, &request));
    OK(MPI_Start(&request));
    *step = 1;
    wait_for_step(step, 2);
    OK(MPI_Pready_range(0, 1, request));
    wait_for_step(step, 3);
  } else if (rank == 1) {
    wait_for_step(step, 1);
    OK(MPI_Precv_init(data, 2, 1, MPI_INT, 0, 0, WORLD, MPI_INFO_NULL, &request));
    OK(MPI_Start(&request));
    OK(MPI_Parrived(request, 0, &arrived));
    *step = 2;
    while (!arrived) OK(MPI_Parrived(request, 1, &arrived));
    *step = 3;
  }
  if (rank < 2) {
    OK(MPI_Wait(&request, MPI_STATUS_IGNORE));
    assert_true(data[0] == 1 && data[1] == 2);
    OK(MPI_Request_free(&request));
  }
  OK(MPI_Win_free(&win));
}

TEST(unequal_sizes_fail_on_both_sides) {
  int send_buffer[4] = {0}, receive_buffer[2];
  MPI_Request send, receive;
  OK(MPI_Psend_init(send_buffer, 2, 2, MPI_INT, get_next_rank(), 0, WORLD, MPI_INFO_NULL, &send));
  OK(MPI_Precv_init(receive_buffer, 2, 1, MPI_INT, get_previous_rank(), 0, WORLD, MPI_INFO_NULL, &receive));
  OK(MPI_Start(&send));
  OK(MPI_Start(&receive));
  OK(MPI_Pready_range(0, 1, send));
  FAILS(MPI_ERR_TRUNCATE, MPI_Wait(&send, MPI_STATUS_IGNORE));
  FAILS(MPI_ERR_TRUNCATE, MPI_Wait(&receive, MPI_STATUS_IGNORE));
  OK(MPI_Request_free(&send));
  OK(MPI_Request_free(&receive));
}

TEST(partitions_arrive_individually_in_any_layout) {
  enum { int_count = 36000 };
  static int send_buffer[int_count], receive_buffer[2 * int_count];
  static const int layouts[][2] = {{1, 1}, {6, 6}, {12, 3}, {2, 8}, {9, 4}};
  MPI_Datatype strided_type;
  OK(MPI_Type_create_resized(MPI_INT, 0, 2 * sizeof(int), &strided_type));
  OK(MPI_Type_commit(&strided_type));
  for (int layout = 0; layout < 5; ++layout) {
    const int send_partitions = layouts[layout][0], receive_partitions = layouts[layout][1];
    MPI_Request requests[2];
    OK(MPI_Psend_init(send_buffer, send_partitions, int_count / send_partitions, MPI_INT, get_next_rank(), 0,
                      WORLD, MPI_INFO_NULL, &requests[0]));
    OK(MPI_Precv_init(receive_buffer, receive_partitions, int_count / receive_partitions, strided_type,
                      get_previous_rank(), 0, WORLD, MPI_INFO_NULL, &requests[1]));
    for (int round = 0; round < 3 * (layout != 2); ++round) {  // one pair is freed unused
      const int half = (send_partitions + 1) / 2, last = send_partitions - 1;
      int arrived = 0;
      for (int i = 0; i < int_count; ++i) send_buffer[i] = i + rank + round;
      OK(MPI_Startall(2, requests));
      OK(MPI_Pready_range(0, half - 1, requests[0]));
      OK(MPI_Pready(0, requests[0]));
      while (!arrived) OK(MPI_Parrived(requests[1], 0, &arrived));
      OK(MPI_Parrived(requests[1], receive_partitions - 1, &arrived));
      assert_true(receive_buffer[0] == get_previous_rank() + round && arrived == (send_partitions == 1));
      OK(MPI_Barrier(WORLD));
      for (int i = half; i < last; ++i) OK(MPI_Pready(i, requests[0]));
      OK(MPI_Pready_list(send_partitions > 1, &last, requests[0]));
      OK(MPI_Waitall(2, requests, MPI_STATUSES_IGNORE));
      for (int i = 0; i < 2 * int_count; ++i)
        assert_int_equal(receive_buffer[i], i % 2 ? 0 : i / 2 + get_previous_rank() + round);
    }
    for (int i = 0; i < 2; ++i) OK(MPI_Request_free(&requests[i]));
  }
  OK(MPI_Type_free(&strided_type));
}

TEST(empty_partitions_arrive_only_when_ready) {
  MPI_Request requests[2];
  int arrived = 1;
  OK(MPI_Psend_init(NULL, 2, 0, MPI_INT, 0, 0, MPI_COMM_SELF, MPI_INFO_NULL, &requests[0]));
  OK(MPI_Precv_init(NULL, 4, 0, MPI_INT, 0, 0, MPI_COMM_SELF, MPI_INFO_NULL, &requests[1]));
  OK(MPI_Startall(2, requests));
  for (int half = 0; half < 2; ++half) {
    for (int poll = 0; poll < 9; ++poll) OK(MPI_Parrived(requests[1], 2 * half, &arrived));
    assert_false(arrived);
    OK(MPI_Pready(half, requests[0]));
    while (!arrived) OK(MPI_Parrived(requests[1], 2 * half + 1, &arrived));
  }
  OK(MPI_Waitall(2, requests, MPI_STATUSES_IGNORE));
  for (int i = 0; i < 2; ++i) OK(MPI_Request_free(&requests[i]));
}

TEST(partitioned_requests_do_not_match_a_constructor_with_the_same_tag) {
  MPI_Request requests[2];
  MPI_Group group;
  MPI_Comm comm;
  int value = -1;
  OK(MPI_Comm_group(WORLD, &group));
  OK(MPI_Psend_init(&rank, 1, 1, MPI_INT, get_next_rank(), 3, WORLD, MPI_INFO_NULL, &requests[0]));
  OK(MPI_Comm_create_group(WORLD, group, 3, &comm));
  OK(MPI_Precv_init(&value, 1, 1, MPI_INT, get_previous_rank(), 3, WORLD, MPI_INFO_NULL, &requests[1]));
  OK(MPI_Startall(2, requests));
  OK(MPI_Pready(0, requests[0]));
  OK(MPI_Waitall(2, requests, MPI_STATUSES_IGNORE));
  assert_int_equal(value, get_previous_rank());
  for (int i = 0; i < 2; ++i) OK(MPI_Request_free(&requests[i]));
  OK(MPI_Comm_free(&comm));
  OK(MPI_Group_free(&group));
}

RUN_TESTS(cmocka_unit_test(partitions_arrive_intact_in_any_order),
          cmocka_unit_test(a_sender_may_be_rounds_ahead), cmocka_unit_test(unequal_sizes_fail_on_both_sides),
          cmocka_unit_test(the_first_round_is_sent_when_its_last_partition_is_ready),
          cmocka_unit_test(partitions_arrive_individually_in_any_layout),
          cmocka_unit_test(empty_partitions_arrive_only_when_ready),
          cmocka_unit_test(partitioned_requests_do_not_match_a_constructor_with_the_same_tag))
