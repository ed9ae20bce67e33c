// What the property test does not cover: bits, lifetimes, huge elements, neighborhoods and bad arguments.
// ranks: 1 2 3 6
// fabric: 3
// mixed: 7
#include <fenv.h>
#include <math.h>

#include "harness.h"

// Enough calls for any communicator to get a shared buffer.
enum { call_count = 20 };

static void fill_with_wide_range(double* values, int count) {
  uint64_t seed = (uint64_t)rank;
  for (int i = 0; i < count; ++i)
    values[i] = ldexp((double)(int64_t)random_next(&seed), random_below(&seed, 40));
}

// The sums of these round differently in every order.
TEST(sums_have_the_same_bits_on_every_rank_in_every_form_and_at_every_size) {
  enum { count = 40000 };
  static double in[count], expected[count], actual[count];
  fill_with_wide_range(in, count);
  OK(MPI_Allreduce(in, expected, count, MPI_DOUBLE, MPI_SUM, WORLD));
  memcpy(actual, expected, sizeof expected);
  OK(MPI_Bcast(actual, count, MPI_DOUBLE, ranks - 1, WORLD));
  assert_memory_equal(actual, expected, sizeof expected);
  for (int length = 1; length <= count; length *= 14) {
    const size_t bytes = (size_t)length * sizeof(double);
    MPI_Request request;
    OK(MPI_Iallreduce(in, memset(actual, 0, bytes), length, MPI_DOUBLE, MPI_SUM, WORLD, &request));
    OK(MPI_Wait(&request, MPI_STATUS_IGNORE));
    assert_memory_equal(actual, expected, bytes);
    OK(MPI_Allreduce_init(in, actual, length, MPI_DOUBLE, MPI_SUM, WORLD, MPI_INFO_NULL, &request));
    for (int i = 0; i < call_count / 2; ++i) {
      memset(actual, 0, bytes);
      OK(MPI_Start(&request));
      OK(MPI_Wait(&request, MPI_STATUS_IGNORE));
      assert_memory_equal(actual, expected, bytes);
    }
    OK(MPI_Request_free(&request));
    for (int root = 0; root < ranks; ++root)
      OK(MPI_Reduce(in, rank == root ? memset(actual, 0, bytes) : NULL, length, MPI_DOUBLE, MPI_SUM, root,
                    WORLD));
    assert_memory_equal(actual, expected, bytes);
    const int block = length / ranks;
    OK(MPI_Reduce_scatter_block(in, actual, block, MPI_DOUBLE, MPI_SUM, WORLD));
    assert_memory_equal(actual, expected + rank * block, (size_t)block * sizeof(double));
  }
}

TEST(scans_have_the_same_bits_in_every_form) {
  enum { count = 5000 };
  static double in[count], blocking[count], persistent[count];
  fill_with_wide_range(in, count);
  for (int length = 50; length <= count; length *= 100) {
    MPI_Request request;
    OK(MPI_Scan(in, blocking, length, MPI_DOUBLE, MPI_SUM, WORLD));
    OK(MPI_Scan_init(in, persistent, length, MPI_DOUBLE, MPI_SUM, WORLD, MPI_INFO_NULL, &request));
    for (int i = 0; i < call_count / 2; ++i) {
      OK(MPI_Start(&request));
      OK(MPI_Wait(&request, MPI_STATUS_IGNORE));
      assert_memory_equal(persistent, blocking, (size_t)length * sizeof(double));
    }
    OK(MPI_Request_free(&request));
  }
}

TEST(reductions_raise_no_trap_of_their_own) {
  enum { count = 37 };
  double in[count], out[count];
  const MPI_Op ops[] = {MPI_SUM, MPI_PROD, MPI_MAX, MPI_MIN};
  for (int i = 0; i < count; ++i) in[i] = i % 3 == 0 ? NAN : i % 3 == 1 ? INFINITY : 1;
  feclearexcept(FE_ALL_EXCEPT);
  for (int i = 0; i < 4; ++i) OK(MPI_Allreduce(in, out, count, MPI_DOUBLE, ops[i], WORLD));
  assert_int_equal(fetestexcept(FE_INVALID | FE_OVERFLOW | FE_DIVBYZERO | FE_UNDERFLOW), 0);
}

TEST(locations_keep_their_padding_and_the_lowest_index) {
  enum { count = 3000 };
  static struct {
    short value, padding;
    int index;
  } pairs[count];
  for (int i = 0; i < count; ++i)
    pairs[i].value = (short)((rank + i) % 2), pairs[i].padding = 7, pairs[i].index = rank;
  OK(MPI_Allreduce(MPI_IN_PLACE, pairs, count, MPI_SHORT_INT, MPI_MAXLOC, WORLD));
  for (int i = 0; i < count; ++i) {
    assert_int_equal(pairs[i].value, ranks > 1 || i % 2);
    assert_int_equal(pairs[i].index, ranks > 1 && i % 2 == 0);
    assert_int_equal(pairs[i].padding, 7);
  }
}

// Takes each int for a number in base 3 without zeroes, and joins the digits.
static void append_digits(void* in, void* inout, int* length, MPI_Datatype* type) {
  int size = 0;
  OK(MPI_Type_size(*type, &size));
  for (int i = 0; i < *length * size / (int)sizeof(int); ++i) {
    int shifted = ((int*)in)[i];
    for (int digits = ((int*)inout)[i]; digits > 0; digits /= 3) shifted *= 3;
    ((int*)inout)[i] += shifted;
  }
}

static int get_digits_of_all_ranks(void) {
  int number = 0;
  for (int i = 0; i < ranks; ++i) number = 3 * number + 1 + i % 2;
  return number;
}

TEST(an_element_may_be_larger_than_any_buffer_and_outlive_its_handles) {
  enum { width = 50000 };
  static int in[2 * width], out[2 * width];
  MPI_Datatype type;
  MPI_Op op;
  MPI_Request request;
  int commutes = -1;
  for (int i = 0; i < 2 * width; ++i) in[i] = 1 + rank % 2;
  OK(MPI_Type_contiguous(width, MPI_INT, &type));
  OK(MPI_Type_commit(&type));
  OK(MPI_Op_create(append_digits, 0, &op));
  OK(MPI_Op_commutative(op, &commutes));
  assert_int_equal(commutes, 0);
  OK(MPI_Allreduce_init(in, out, 2, type, op, WORLD, MPI_INFO_NULL, &request));
  OK(MPI_Type_free(&type));
  OK(MPI_Op_free(&op));
  assert_true(op == MPI_OP_NULL);
  OK(MPI_Start(&request));
  OK(MPI_Wait(&request, MPI_STATUS_IGNORE));
  OK(MPI_Request_free(&request));
  for (int i = 0; i < 2 * width; ++i) assert_int_equal(out[i], get_digits_of_all_ranks());
}

TEST(a_request_keeps_its_counts_and_its_communicator) {
  int counts[8], displs[8], all[8] = {0};
  MPI_Comm comm;
  MPI_Request request;
  OK(MPI_Comm_dup(WORLD, &comm));
  for (int i = 0; i < ranks; ++i) counts[i] = 1, displs[i] = ranks - 1 - i;
  OK(MPI_Iallgatherv(&rank, 1, MPI_INT, all, counts, displs, MPI_INT, comm, &request));
  memset(counts, -1, sizeof counts);
  OK(MPI_Comm_free(&comm));
  OK(MPI_Wait(&request, MPI_STATUS_IGNORE));
  for (int i = 0; i < ranks; ++i) assert_int_equal(all[i], ranks - 1 - i);
}

TEST(local_reductions_put_the_input_on_the_left_and_skip_gaps) {
  MPI_Datatype spaced;
  MPI_Op op;
  int in[4] = {1, 100, 2, 3}, inout[4] = {2, -1, 20, 30};
  OK(MPI_Op_create(append_digits, 0, &op));
  OK(MPI_Reduce_local(in, inout, 1, MPI_INT, op));
  OK(MPI_Op_free(&op));
  OK(MPI_Type_vector(2, 1, 2, MPI_INT, &spaced));
  OK(MPI_Type_commit(&spaced));
  OK(MPI_Reduce_local_c(in, inout, 1, spaced, MPI_SUM));
  OK(MPI_Type_free(&spaced));
  assert_memory_equal(inout, ((int[]){6, -1, 22, 30}), sizeof inout);
}

TEST(no_rank_leaves_a_barrier_before_the_last_enters) {
  for (int late_rank = 0; late_rank < ranks; ++late_rank) {
    MPI_Request request;
    int done = 0;
    if (rank == late_rank) {
      for (int i = 1; i < ranks; ++i)
        OK(MPI_Recv(NULL, 0, MPI_INT, MPI_ANY_SOURCE, 0, WORLD, MPI_STATUS_IGNORE));
    }
    OK(MPI_Ibarrier(WORLD, &request));
    for (int i = 0; i < call_count && rank != late_rank && !done; ++i)
      OK(MPI_Test(&request, &done, MPI_STATUS_IGNORE));
    assert_false(done);
    if (rank != late_rank) OK(MPI_Send(NULL, 0, MPI_INT, late_rank, 0, WORLD));
    OK(MPI_Wait(&request, MPI_STATUS_IGNORE));
  }
}

// More are in use at once than may have shared buffers, and later ones reuse those of earlier ones.
TEST(communicators_share_a_limited_number_of_shm_buffers) {
  enum { count = 70 };
  MPI_Comm comms[count];
  for (int i = 0; i < count + 10; ++i) {
    if (i >= count) OK(MPI_Comm_free(&comms[i % count]));
    OK(MPI_Comm_dup(WORLD, &comms[i % count]));
    for (int call = 0, sum = 0; call < call_count / 2; ++call) {
      OK(MPI_Allreduce((int[]){i + call}, &sum, 1, MPI_INT, MPI_SUM, comms[i % count]));
      assert_int_equal(sum, (i + call) * ranks);
    }
  }
  for (int i = 0; i < count; ++i) OK(MPI_Comm_free(&comms[i]));
}

// A periodic dimension of all ranks, a periodic one of one, and one that ends on both sides.
TEST(neighbors_get_their_blocks_in_every_form) {
  enum { degree = 6 };
  MPI_Comm grid;
  OK(MPI_Cart_create(WORLD, 3, (int[]){ranks, 1, 1}, (int[]){1, 1, 0}, 0, &grid));
  const int sources[4] = {(rank + ranks - 1) % ranks, (rank + 1) % ranks, rank, rank};
  int out[degree], in[degree], ones[degree], displs[degree];
  MPI_Count wide_ones[degree];
  MPI_Aint wide_displs[degree], bytes[degree];
  MPI_Datatype types[degree];
  for (int i = 0; i < degree; ++i) {
    out[i] = 10 * rank + i, wide_ones[i] = ones[i] = 1, wide_displs[i] = displs[i] = i;
    bytes[i] = i * (MPI_Aint)sizeof(int), types[i] = MPI_INT;
  }
#define CHECK(is_alltoall, call)                                                           \
  do {                                                                                     \
    MPI_Request request = MPI_REQUEST_NULL;                                                \
    memset(in, -1, sizeof in);                                                             \
    OK(call);                                                                              \
    if (strstr(#call, "_init")) OK(MPI_Start(&request));                                   \
    OK(MPI_Wait(&request, MPI_STATUS_IGNORE));                                             \
    if (request != MPI_REQUEST_NULL) OK(MPI_Request_free(&request));                       \
    for (int i = 0; i < degree; ++i)                                                       \
      assert_int_equal(in[i], i < 4 ? 10 * sources[i] + ((is_alltoall) ? i ^ 1 : 0) : -1); \
  } while (0)
#define CHECK_FORMS(is_alltoall, name, WIDE, ...)                              \
  CHECK(is_alltoall, MPI_Neighbor_##name##WIDE(__VA_ARGS__, grid));            \
  CHECK(is_alltoall, MPI_Ineighbor_##name##WIDE(__VA_ARGS__, grid, &request)); \
  CHECK(is_alltoall, MPI_Neighbor_##name##_init##WIDE(__VA_ARGS__, grid, MPI_INFO_NULL, &request))
#define CHECK_ALL(WIDE, counts, displs)                                                       \
  CHECK_FORMS(0, allgather, WIDE, out, 1, MPI_INT, in, 1, MPI_INT);                           \
  CHECK_FORMS(0, allgatherv, WIDE, out, 1, MPI_INT, in, counts, displs, MPI_INT);             \
  CHECK_FORMS(1, alltoall, WIDE, out, 1, MPI_INT, in, 1, MPI_INT);                            \
  CHECK_FORMS(1, alltoallv, WIDE, out, counts, displs, MPI_INT, in, counts, displs, MPI_INT); \
  CHECK_FORMS(1, alltoallw, WIDE, out, counts, bytes, types, in, counts, bytes, types)
  CHECK_ALL(, ones, displs);
  CHECK_ALL(_c, wide_ones, wide_displs);
  OK(MPI_Comm_free(&grid));
}

TEST(an_edge_to_oneself_needs_both_its_ends) {
  MPI_Comm graph;
  int in = 0;
  OK(MPI_Dist_graph_create_adjacent(WORLD, 1, &rank, (int[]){1}, 0, &rank, (int[]){1}, MPI_INFO_NULL, 0,
                                    &graph));
  FAILS(MPI_ERR_TOPOLOGY, MPI_Neighbor_allgather(&rank, 1, MPI_INT, &in, 1, MPI_INT, graph));
  OK(MPI_Comm_free(&graph));
}

TEST(bad_arguments_are_named_and_leave_the_communicator_usable) {
  int in[8] = {1}, out[8], counts[8] = {-3}, displs[8] = {0};
  MPI_Op sum = MPI_SUM;
  FAILS(MPI_ERR_ROOT, MPI_Bcast(in, 1, MPI_INT, ranks, WORLD));
  FAILS(MPI_ERR_ROOT, MPI_Reduce(in, out, 1, MPI_INT, MPI_SUM, MPI_ROOT, WORLD));
  FAILS(MPI_ERR_COUNT, MPI_Allreduce(in, out, -1, MPI_INT, MPI_SUM, WORLD));
  FAILS(MPI_ERR_COUNT, MPI_Alltoall_c(in, 1, MPI_INT, out, INT64_MAX / 2, MPI_INT, WORLD));
  FAILS(MPI_ERR_TYPE, MPI_Allgather(in, 1, MPI_INT, out, 1, MPI_DATATYPE_NULL, WORLD));
  FAILS(MPI_ERR_BUFFER, MPI_Allreduce(in, MPI_IN_PLACE, 1, MPI_INT, MPI_SUM, WORLD));
  FAILS(MPI_ERR_BUFFER, MPI_Alltoall(in, 1, MPI_INT, in, 1, MPI_INT, WORLD));
#ifdef WEFT_ABI_OPENMPI
  out[0] = 1;
  OK(MPI_Allreduce(out, out, 1, MPI_INT, MPI_SUM, WORLD));
  assert_int_equal(out[0], ranks);
#else
  FAILS(MPI_ERR_BUFFER, MPI_Allreduce(in, in, 1, MPI_INT, MPI_SUM, WORLD));
#endif
  FAILS(MPI_ERR_BUFFER, MPI_Scan(NULL, out, 1, MPI_INT, MPI_SUM, WORLD));
  FAILS(MPI_ERR_ARG, MPI_Allgatherv(in, 1, MPI_INT, out, NULL, displs, MPI_INT, WORLD));
  FAILS(MPI_ERR_OP, MPI_Allreduce(in, out, 1, MPI_INT, MPI_OP_NULL, WORLD));
  FAILS(MPI_ERR_OP, MPI_Allreduce(in, out, 1, MPI_INT, MPI_REPLACE, WORLD));
  FAILS(MPI_ERR_OP, MPI_Op_free(&sum));
  FAILS(MPI_ERR_TOPOLOGY, MPI_Neighbor_allgather(in, 1, MPI_INT, out, 1, MPI_INT, WORLD));
  assert_message(MPI_Reduce_scatter(in, out, counts, MPI_INT, MPI_SUM, WORLD), "recvcounts[0] is -3");
  assert_message(MPI_Allreduce(in, out, 1, MPI_FLOAT, MPI_BAND, WORLD),
                 "MPI_BAND, which is not defined on MPI_FLOAT");
  OK(MPI_Allreduce(in, out, 1, MPI_INT, MPI_SUM, WORLD));
  assert_int_equal(out[0], ranks);
}

TEST(too_much_data_is_reported_and_overruns_nothing) {
  if (getenv("WEFT_CHECK") != NULL) return;  // which would end the job for this very mismatch
  int data[2] = {rank, rank}, all[9];
  FAILS(rank == 1 ? MPI_ERR_TRUNCATE : MPI_SUCCESS, MPI_Bcast(data, rank == 1 ? 1 : 2, MPI_INT, 0, WORLD));
  if (rank == 1) assert_int_equal(data[1], 1);
  all[ranks] = -1;
  FAILS(rank == 0 ? MPI_ERR_TRUNCATE : MPI_SUCCESS, MPI_Gather(data, 2, MPI_INT, all, 1, MPI_INT, 0, WORLD));
  assert_int_equal(all[ranks], -1);
}

TEST(blocking_and_nonblocking_calls_may_overtake_each_other) {
  if (getenv("WEFT_CHECK") != NULL) return;  // which reports it, since the standard does not allow it
  for (int round = 0; round < 20; ++round) {
    MPI_Request request;
    int sum = round;
    if (rank != round % ranks) OK(MPI_Barrier(WORLD));
    OK(MPI_Iallreduce(MPI_IN_PLACE, &sum, 1, MPI_INT, MPI_SUM, WORLD, &request));
    if (rank == round % ranks) OK(MPI_Barrier(WORLD));
    OK(MPI_Wait(&request, MPI_STATUS_IGNORE));
    assert_int_equal(sum, round * ranks);
  }
}

RUN_TESTS(cmocka_unit_test(blocking_and_nonblocking_calls_may_overtake_each_other),
          cmocka_unit_test(sums_have_the_same_bits_on_every_rank_in_every_form_and_at_every_size),
          cmocka_unit_test(scans_have_the_same_bits_in_every_form),
          cmocka_unit_test(reductions_raise_no_trap_of_their_own),
          cmocka_unit_test(locations_keep_their_padding_and_the_lowest_index),
          cmocka_unit_test(an_element_may_be_larger_than_any_buffer_and_outlive_its_handles),
          cmocka_unit_test(a_request_keeps_its_counts_and_its_communicator),
          cmocka_unit_test(local_reductions_put_the_input_on_the_left_and_skip_gaps),
          cmocka_unit_test(no_rank_leaves_a_barrier_before_the_last_enters),
          cmocka_unit_test(communicators_share_a_limited_number_of_shm_buffers),
          cmocka_unit_test(neighbors_get_their_blocks_in_every_form),
          cmocka_unit_test(an_edge_to_oneself_needs_both_its_ends),
          cmocka_unit_test(bad_arguments_are_named_and_leave_the_communicator_usable),
          cmocka_unit_test(too_much_data_is_reported_and_overruns_nothing))
