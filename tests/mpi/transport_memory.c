// The shared memory of a job after all pairs of ranks have exchanged messages.
//
// ranks: 2 3 4 5 40
// with: 2 WEFT_STREAMING=never
// with: 3 WEFT_STREAMING=never
// with: 4 WEFT_STREAMING=never
// abis: mpich
#include <sys/stat.h>

#include "harness.h"

enum { max_size_per_rank = 1 << 20, max_message_size = 1 << 20, max_message_count = 300 };
static unsigned char in[max_message_size], out[max_message_size];

// The messages are all in flight at once, so that they touch as many buffers as they can.
static void exchange(int destination, int source, int message_count, int size) {
  MPI_Request requests[max_message_count];
  memset(out, rank + message_count, size);
  for (int i = 0; i < message_count; ++i)
    OK(MPI_Isend(out, size, MPI_BYTE, destination, i, WORLD, &requests[i]));
  for (int i = 0; i < message_count && source != MPI_PROC_NULL; ++i) {
    in[size - 1] = (unsigned char)~(source + message_count);
    OK(MPI_Recv(in, size, MPI_BYTE, source, i, WORLD, MPI_STATUS_IGNORE));
    assert_int_equal(in[size - 1], (source + message_count) % 256);
  }
  OK(MPI_Waitall(message_count, requests, MPI_STATUSES_IGNORE));
}

static void exchange_each_size(int destination, int source) {
  const int divisor = ranks > 8 ? 16 : 1;
  exchange(destination, source, max_message_count / divisor, 8);
  exchange(destination, source, max_message_count / divisor, 2000);
  exchange(destination, source, 1, max_message_size / divisor);
}

static void check_shared_memory(void) {
  struct stat segment;
  OK(MPI_Barrier(WORLD));
  assert_int_equal(fstat(atoi(getenv("WEFT_NODE_FD")), &segment), 0);
  const long size_per_rank = segment.st_blocks * 512 / ranks;
  printf("%ld KiB of shared memory for each rank\n", size_per_rank >> 10);
  assert_in_range(size_per_rank, 1, max_size_per_rank);
}

TEST(traffic_in_both_directions_takes_bounded_memory) {
  for (int distance = 0; distance < ranks; ++distance)
    exchange_each_size((rank + distance) % ranks, (rank + ranks - distance) % ranks);
  check_shared_memory();
}

TEST(traffic_in_one_direction_takes_bounded_memory) {
  for (int distance = 1 - ranks; distance < ranks; ++distance) {
    const int destination = rank + distance, source = rank - distance;
    exchange_each_size(destination >= 0 && destination < ranks ? destination : MPI_PROC_NULL,
                       source >= 0 && source < ranks ? source : MPI_PROC_NULL);
  }
  check_shared_memory();
}

RUN_TESTS(cmocka_unit_test(traffic_in_both_directions_takes_bounded_memory),
          cmocka_unit_test(traffic_in_one_direction_takes_bounded_memory))
