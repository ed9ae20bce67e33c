// The shared memory of a job after it has run each kind of collective. `make check-many-ranks` runs the first
// test on 512 ranks.
//
// ranks: 3 5 24
// abis: mpich
#include <sys/stat.h>

#include "harness.h"

enum { max_size_per_rank = 1 << 20, buffer_size = 4 << 20 };
static unsigned char in[buffer_size], out[buffer_size];

static void check_shared_memory(void) {
  struct stat segment;
  OK(MPI_Barrier(WORLD));
  assert_int_equal(fstat(atoi(getenv("WEFT_NODE_FD")), &segment), 0);
  const long size = segment.st_blocks * 512;
  printf("%ld MiB of shared memory, or %ld KiB for each rank\n", size >> 20, size / ranks >> 10);
  assert_in_range(size / ranks, 1, max_size_per_rank);
  OK(MPI_Barrier(WORLD));
}

TEST(an_all_to_all_exchange_takes_bounded_memory) {
  const size_t block_size = 4 << 10;
  for (int peer = 0; peer < ranks; ++peer) memset(in + peer * block_size, rank + 3 * peer, block_size);
  OK(MPI_Alltoall(in, block_size, MPI_BYTE, out, block_size, MPI_BYTE, WORLD));
  for (size_t i = 0; i < ranks * block_size; i += block_size / 2)
    assert_int_equal(out[i], (i / block_size + 3 * (size_t)rank) % 256);
  check_shared_memory();
}

#define RUN_BLOCKING_AND_NONBLOCKING(Name, name, ...) \
  OK(MPI_##Name(__VA_ARGS__, WORLD));                 \
  OK(MPI_I##name(__VA_ARGS__, WORLD, &request));      \
  OK(MPI_Wait(&request, MPI_STATUS_IGNORE))

TEST(all_collectives_take_bounded_memory) {
  const int size = 1 << 20, block_size = size / ranks;
  MPI_Request request;
  if (ranks > 64) return;
  RUN_BLOCKING_AND_NONBLOCKING(Bcast, bcast, in, size, MPI_BYTE, 0);
  RUN_BLOCKING_AND_NONBLOCKING(Gather, gather, in, block_size, MPI_BYTE, out, block_size, MPI_BYTE, 0);
  RUN_BLOCKING_AND_NONBLOCKING(Scatter, scatter, in, block_size, MPI_BYTE, out, block_size, MPI_BYTE, 1);
  RUN_BLOCKING_AND_NONBLOCKING(Allgather, allgather, in, block_size, MPI_BYTE, out, block_size, MPI_BYTE);
  RUN_BLOCKING_AND_NONBLOCKING(Alltoall, alltoall, in, block_size, MPI_BYTE, out, block_size, MPI_BYTE);
  RUN_BLOCKING_AND_NONBLOCKING(Allreduce, allreduce, in, out, size, MPI_BYTE, MPI_BOR);
  RUN_BLOCKING_AND_NONBLOCKING(Scan, scan, in, out, size, MPI_BYTE, MPI_BOR);
  // A persistent request has a buffer of its own, until it is freed.
  OK(MPI_Allreduce_init(in, out, size, MPI_BYTE, MPI_BOR, WORLD, MPI_INFO_NULL, &request));
  for (int repeat = 0; repeat < 10; ++repeat) {
    OK(MPI_Start(&request));
    OK(MPI_Wait(&request, MPI_STATUS_IGNORE));
  }
  OK(MPI_Request_free(&request));
  check_shared_memory();
}

RUN_TESTS(cmocka_unit_test(an_all_to_all_exchange_takes_bounded_memory),
          cmocka_unit_test(all_collectives_take_bounded_memory))
