// Broadcasts and reductions that are large enough to be pipelined across nodes. collective_property.c and
// collective_failure.c force the same algorithms on small data.
//
// ranks: 2
// mixed: 5
// with: 5 WEFT_IMITATE_NODES=3 WEFT_COLLECTIVE_NODES=messages
// abis: mpich
#include <stdbool.h>

#include "harness.h"

enum { segment_length = 65536, max_count = 4 * segment_length + 303 };  // in doubles
static const int counts[] = {(2 * segment_length / 21 + 1) * 21,
                             max_count / 21 * 21};  // for widths of 3 and 7
static double input[max_count], result[2 * max_count], expected[max_count];

static void wait_by_testing(MPI_Request* request) {
  for (int is_done = 0; !is_done;) OK(MPI_Test(request, &is_done, MPI_STATUS_IGNORE));
}

// Blocks of `width` doubles with a gap of one, so that segments end inside elements.
static MPI_Datatype create_block_type(int width) {
  MPI_Datatype block, type;
  OK(MPI_Type_contiguous(width, MPI_DOUBLE, &block));
  OK(MPI_Type_create_resized(block, 0, (width + 1) * (MPI_Aint)sizeof(double), &type));
  OK(MPI_Type_commit(&type));
  OK(MPI_Type_free(&block));
  return type;
}

TEST(ranks_may_broadcast_with_different_datatypes) {
  const int widths[] = {0, 3, 7};  // 0 is contiguous
  for (int trial = 0; trial < 2 * ranks; ++trial) {
    const int root = trial % ranks, count = counts[trial % 2];
    const int width = widths[(rank + trial / 2) % 3];
    MPI_Datatype type = width > 0 ? create_block_type(width) : MPI_DOUBLE;
    const int element_count = width > 0 ? count / width : count, length = count + (width > 0) * element_count;
    for (int i = 0; i <= length; ++i) result[i] = -1;
    for (int i = 0; rank == root && i < count; ++i) result[i + (width > 0 ? i / width : 0)] = trial + i;
    MPI_Request request = MPI_REQUEST_NULL;
    OK(trial < ranks ? MPI_Bcast(result, element_count, type, root, WORLD)
                     : MPI_Ibcast(result, element_count, type, root, WORLD, &request));
    wait_by_testing(&request);
    for (int i = 0, next = trial; i <= length; ++i) {
      const bool is_gap = i == length || (width > 0 && i % (width + 1) == width);
      if (result[i] != (is_gap ? -1 : next++)) fail_msg("element %d in trial %d", i, trial);
    }
    if (width > 0) OK(MPI_Type_free(&type));
  }
}

// The operands' magnitudes differ, so another order would round differently.
TEST(segments_do_not_change_the_bits_of_a_reduction) {
  uint64_t seed = (uint64_t)rank;
  for (int i = 0; i < max_count; ++i)
    input[i] = (double)random_next(&seed) / (double)(1ULL << random_below(&seed, 20));
  for (int first = 0; first < max_count; first += segment_length) {
    const int count = max_count - first < segment_length ? max_count - first : segment_length;
    OK(MPI_Allreduce(input + first, expected + first, count, MPI_DOUBLE, MPI_SUM, WORLD));
  }
  for (int trial = 0; trial < 4 * (ranks + 1); ++trial) {
    const int root = trial / 4, count = counts[(trial + root) % 2];
    const bool is_allreduce = root == ranks, has_result = is_allreduce || rank == root;
    const void* source = has_result && trial % 2 ? MPI_IN_PLACE : input;
    memcpy(result, input, sizeof input);
    MPI_Request request = MPI_REQUEST_NULL;
    if (trial % 4 < 2) {
      OK(is_allreduce ? MPI_Allreduce(source, result, count, MPI_DOUBLE, MPI_SUM, WORLD)
                      : MPI_Reduce(source, result, count, MPI_DOUBLE, MPI_SUM, root, WORLD));
    } else {
      OK(is_allreduce ? MPI_Iallreduce(source, result, count, MPI_DOUBLE, MPI_SUM, WORLD, &request)
                      : MPI_Ireduce(source, result, count, MPI_DOUBLE, MPI_SUM, root, WORLD, &request));
    }
    OK(MPI_Wait(&request, MPI_STATUS_IGNORE));
    const int changed_count = has_result ? count : 0;
    if (memcmp(result, expected, changed_count * sizeof(double)) != 0 ||
        memcmp(result + changed_count, input + changed_count, (max_count - changed_count) * sizeof(double)) !=
            0)
      fail_msg("wrong result in trial %d", trial);
  }
}

TEST(uneven_blocks_of_a_reduce_scatter_match_the_allreduce) {
  int block_counts[8], first = 0, total = 0;
  for (int i = 0; i < ranks; ++i) {
    block_counts[i] = i == 1 ? 0 : max_count / ranks - 7 * i;
    if (i == rank) first = total;
    total += block_counts[i];
  }
  for (int is_in_place = 0; is_in_place < 2; ++is_in_place) {
    memcpy(result, input, sizeof input);
    OK(MPI_Reduce_scatter(is_in_place ? MPI_IN_PLACE : input, result, block_counts, MPI_DOUBLE, MPI_SUM,
                          WORLD));
    assert_int_equal(memcmp(result, expected + first, block_counts[rank] * sizeof(double)), 0);
  }
}

// The sizes differ by whole segments, so no single transfer is truncated.
TEST(different_sizes_are_reported) {
  enum { count = 3 * segment_length };
  for (int wrong_rank = 1; wrong_rank < ranks; ++wrong_rank) {
    const int local_count =
        rank != wrong_rank ? count : count + (rank % 2 ? -segment_length : segment_length);
    for (int i = 0; i < max_count; ++i) result[i] = rank == 0 ? i : -1;
    const int code = MPI_Bcast(result, local_count, MPI_DOUBLE, 0, WORLD);
    FAILS(local_count == count ? MPI_SUCCESS : local_count < count ? MPI_ERR_TRUNCATE : MPI_ERR_COUNT, code);
    if (code == MPI_SUCCESS) assert_true(result[count - 1] == count - 1);
    if (rank != 0) assert_true(result[local_count] == -1);
  }
  if (getenv("WEFT_IMITATE_NODES") == NULL) return;
  FAILS(rank == 1 ? MPI_ERR_COUNT : MPI_ERR_TRUNCATE,
        MPI_Allreduce(input, result, rank == 1 ? count + segment_length : count, MPI_DOUBLE, MPI_SUM, WORLD));
}

RUN_TESTS(cmocka_unit_test(ranks_may_broadcast_with_different_datatypes),
          cmocka_unit_test(segments_do_not_change_the_bits_of_a_reduction),
          cmocka_unit_test(uneven_blocks_of_a_reduce_scatter_match_the_allreduce),
          cmocka_unit_test(different_sizes_are_reported))
