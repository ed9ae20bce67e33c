// Every wait sleeps immediately, and messages arrive at random points of arming the doorbell and sleeping.
//
// A lost wake-up costs one sleep of 250 ms. If that happens regularly, the job exceeds TEST_TIMEOUT.
//
// ranks: 2 4
// mixed: 4
#include <pthread.h>
#include <sys/resource.h>
#include <unistd.h>

#include "harness.h"

enum { round_count = 1000, max_count = 300000 };  // max_count ints exceed a ring, so the sender sleeps too

__attribute__((constructor)) static void disable_spinning(void) { setenv("WEFT_SPIN_TIME", "0", 1); }

// The short delays hit the arming of the doorbell, and the long ones outlast the first sleep after it.
static void delay_randomly(uint64_t* seed) {
  if (random_below(seed, 4) == 0) {
    usleep(random_below(seed, 600));
  } else {
    for (const double deadline = MPI_Wtime() + 1e-8 * random_below(seed, 2000); MPI_Wtime() < deadline;)
      continue;
  }
}

// The peer changes in each round, so ranks on imitated nodes alternate between the transports.
static void* run_ping_pong(void* argument) {
  const int tag = *(int*)argument;
  uint64_t shared_seed = tag, local_seed = 100 * tag + rank + 1;
  int* data = calloc(max_count, sizeof *data);
  for (int round = 0; round < round_count; ++round) {
    const int peer = rank ^ (1 + round % (ranks - 1));
    const int count = random_below(&shared_seed, 50) == 0 ? max_count : 1 + random_below(&shared_seed, 20);
    const int is_synchronous = random_below(&shared_seed, 4) == 0;
    for (int leg = 0; leg < 2; ++leg) {
      delay_randomly(&local_seed);
      if ((rank < peer) == leg) {
        data[0] = data[count - 1] = round * ranks + rank;
        OK((is_synchronous ? MPI_Ssend : MPI_Send)(data, count, MPI_INT, peer, tag, WORLD));
      } else {
        OK(MPI_Recv(data, count, MPI_INT, peer, tag, WORLD, MPI_STATUS_IGNORE));
        assert_int_equal(data[0], round * ranks + peer);
        assert_int_equal(data[count - 1], round * ranks + peer);
      }
    }
  }
  free(data);
  return NULL;
}

TEST(a_message_wakes_its_receiver) { run_ping_pong(&(int){0}); }

// One thread sleeps on the doorbell, and must wake the other.
TEST(a_message_wakes_the_thread_that_waits_for_it) {
  pthread_t thread;
  int tags[] = {1, 2};
  pthread_create(&thread, NULL, run_ping_pong, &tags[0]);
  run_ping_pong(&tags[1]);
  pthread_join(thread, NULL);
}

TEST(the_last_rank_of_a_collective_wakes_the_others) {
  uint64_t seed = rank;
  for (int round = 0; round < round_count; ++round) {
    int sum = -1;
    delay_randomly(&seed);
    OK(MPI_Allreduce(&round, &sum, 1, MPI_INT, MPI_SUM, WORLD));
    assert_int_equal(sum, round * ranks);
  }
}

// The other ranks run ahead of the root, until they wait for free slots.
TEST(the_slowest_reader_wakes_the_writers) {
  uint64_t seed = rank;
  MPI_Request request;
  for (int round = 0; round < round_count; ++round) {
    int sum = -1;
    if (rank == 0) delay_randomly(&seed);
    OK(MPI_Ireduce(&round, &sum, 1, MPI_INT, MPI_SUM, 0, WORLD, &request));
    OK(MPI_Wait(&request, MPI_STATUS_IGNORE));
    if (rank == 0) assert_int_equal(sum, round * ranks);
  }
}

// Rank 0 enters late, so a rank that sleeps makes voluntary context switches, and one that spins makes none.
TEST(a_wait_for_a_nonblocking_collective_sleeps) {
  struct rusage before, after;
  MPI_Request request;
  for (long switch_count = 0, attempt = 0; switch_count == 0; ++attempt) {
    assert_in_range(attempt, 0, 9);
    if (rank == 0) usleep(20000);
    OK(MPI_Ibarrier(WORLD, &request));
    getrusage(RUSAGE_THREAD, &before);
    OK(MPI_Wait(&request, MPI_STATUS_IGNORE));
    getrusage(RUSAGE_THREAD, &after);
    switch_count = rank == 0 ? 1 : after.ru_nvcsw - before.ru_nvcsw;
    OK(MPI_Allreduce(MPI_IN_PLACE, &switch_count, 1, MPI_LONG, MPI_MIN, WORLD));
  }
}

RUN_TESTS(cmocka_unit_test(a_message_wakes_its_receiver),
          cmocka_unit_test(a_message_wakes_the_thread_that_waits_for_it),
          cmocka_unit_test(the_last_rank_of_a_collective_wakes_the_others),
          cmocka_unit_test(the_slowest_reader_wakes_the_writers),
          cmocka_unit_test(a_wait_for_a_nonblocking_collective_sleeps))
