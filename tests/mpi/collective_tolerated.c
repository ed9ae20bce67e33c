// Erroneous collective calls that MPICH and Open MPI accept: they succeed, and WEFT_CHECK=1 reports them.
//
// ranks: 3
// with: 3 WEFT_CHECK=1
// abis: mpich
#include "tolerated.h"

TEST(aliased_blocks_of_different_datatypes_are_in_place) {
  int data[6] = {0};
  int* block = &data[2 * rank];
  block[0] = rank, block[1] = -rank;
  TOLERATED("the same memory", MPI_Allgather(block, 1, MPI_2INT, data, 2, MPI_INT, WORLD));
  assert_memory_equal(data, ((int[]){0, 0, 1, -1, 2, -2}), sizeof data);
  OK(MPI_Gather(block, 1, MPI_2INT, data, 2, MPI_INT, 1, WORLD));
  OK(MPI_Scatter(data, 1, MPI_2INT, block, 2, MPI_INT, 2, WORLD));
  OK(MPI_Alltoall(block, 1, MPI_2INT, block, 2, MPI_INT, MPI_COMM_SELF));
  assert_memory_equal(data, ((int[]){0, 0, 1, -1, 2, -2}), sizeof data);
  FAILS(MPI_ERR_BUFFER, MPI_Allgather(block, 2, MPI_INT, data, 2, MPI_INT, WORLD));
  FAILS(MPI_ERR_BUFFER, MPI_Alltoall(data, 1, MPI_2INT, data, 2, MPI_INT, WORLD));
}

TEST(a_receive_block_may_be_larger_than_the_data) {
  int all[6] = {-1, -1, -1, -1, -1, -1};
  TOLERATED("a block of 4 bytes", MPI_Allgather(&rank, 1, MPI_INT, all, 2, MPI_INT, WORLD));
  assert_memory_equal(all, ((int[]){0, -1, 1, -1, 2, -1}), sizeof all);
  OK(MPI_Gather((int[]){rank + 5}, 1, MPI_INT, all, 2, MPI_INT, 0, WORLD));
  if (rank == 0) assert_memory_equal(all, ((int[]){5, -1, 6, -1, 7, -1}), sizeof all);
}

RUN_TESTS(cmocka_unit_test(aliased_blocks_of_different_datatypes_are_in_place),
          cmocka_unit_test(a_receive_block_may_be_larger_than_the_data))
