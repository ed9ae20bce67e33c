// Reductions, scans and large messages on many ranks: on one node, and across nodes.
//
// ranks: 40 130
// with: 40 WEFT_IMITATE_NODES=7
// with: 130 WEFT_IMITATE_NODES=3
// abis: mpich
#include "harness.h"

// The largest count takes several steps of a shared buffer, and the algorithms for large data among leaders.
enum { max_count = 40000 };
static const int counts[] = {1, 700, max_count};

// The rank r contributes the interval [r, r + 1) to each element, shifted by the element's index.
typedef struct {
  int begin, end;
} Interval;
static Interval in[max_count], out[max_count];

// Does not commute: it joins adjacent intervals, and turns any others into a value that matches nothing.
static void join_intervals(void* left_data, void* right_data, int* count,
                           MPI_Datatype* type __attribute__((unused))) {
  const Interval* left = left_data;
  Interval* right = right_data;
  for (int i = 0; i < *count; ++i)
    right[i] = left[i].end == right[i].begin ? (Interval){left[i].begin, right[i].end} : (Interval){-1, -2};
}

// Checks the result over the first `rank_count` ranks, for the elements from `first`. Clears it afterwards.
static void check_result(MPI_Op op, int rank_count, int first, int count) {
  const int rank_sum = rank_count * (rank_count - 1) / 2;
  for (int i = 0; i < count; ++i) {
    const int index = first + i, sum = rank_count * index + rank_sum;
    const Interval expected =
        op == MPI_SUM ? (Interval){sum, sum + rank_count} : (Interval){index, index + rank_count};
    if (out[i].begin != expected.begin || out[i].end != expected.end)
      assert_memory_equal(&out[i], &expected, sizeof expected);
  }
  memset(out, 0, count * sizeof *out);
}

static void check_reductions(MPI_Op op, MPI_Datatype type, int count) {
  const int root = count % ranks, block = count / ranks;
  MPI_Request request;
  OK(MPI_Allreduce(in, out, count, type, op, WORLD));
  check_result(op, ranks, 0, count);
  OK(MPI_Ireduce(in, out, count, type, op, root, WORLD, &request));
  OK(MPI_Wait(&request, MPI_STATUS_IGNORE));
  if (rank == root) check_result(op, ranks, 0, count);
  OK(MPI_Reduce_scatter_block(in, out, block, type, op, WORLD));
  check_result(op, ranks, rank * block, block);
  OK(MPI_Scan(in, out, count, type, op, WORLD));
  check_result(op, rank + 1, 0, count);
  OK(MPI_Exscan(in, out, count, type, op, WORLD));
  if (rank > 0) check_result(op, rank, 0, count);
}

TEST(reductions_and_scans_combine_every_rank_in_order) {
  MPI_Datatype type;
  MPI_Op join;
  OK(MPI_Type_contiguous(2, MPI_INT, &type));
  OK(MPI_Type_commit(&type));
  OK(MPI_Op_create(join_intervals, 0, &join));
  for (int i = 0; i < max_count; ++i) in[i] = (Interval){rank + i, rank + i + 1};
  for (size_t i = 0; i < sizeof counts / sizeof *counts; ++i) {
    check_reductions(MPI_SUM, type, counts[i]);
    check_reductions(join, type, counts[i]);
  }
  OK(MPI_Op_free(&join));
  OK(MPI_Type_free(&type));
}

static void fill_sequence(int* data, int first, int count) {
  for (int i = 0; i < count; ++i) data[i] = first + i;
}

static void check_sequence(const int* data, int first, int count) {
  for (int i = 0; i < count; ++i) {
    if (data[i] != first + i) assert_int_equal(data[i], first + i);
  }
}

TEST(large_messages_arrive_intact) {
  enum { total = 1 << 18 };
  static int sent[total], received[total];
  const int block = total / ranks, root = ranks - 1, previous = (rank + ranks - 1) % ranks;
  fill_sequence(sent, rank, total);
  OK(MPI_Sendrecv(sent, total, MPI_INT, (rank + 1) % ranks, 0, received, total, MPI_INT, previous, 0, WORLD,
                  MPI_STATUS_IGNORE));
  check_sequence(received, previous, total);
  OK(MPI_Bcast(rank == root ? sent : received, total, MPI_INT, root, WORLD));
  if (rank != root) check_sequence(received, root, total);
  OK(MPI_Scatter(sent, block, MPI_INT, received, block, MPI_INT, root, WORLD));
  check_sequence(received, root + rank * block, block);
  OK(MPI_Gather(received, block, MPI_INT, sent, block, MPI_INT, 0, WORLD));
  if (rank == 0) check_sequence(sent, root, ranks * block);
  OK(MPI_Allgather(received, block, MPI_INT, sent, block, MPI_INT, WORLD));
  check_sequence(sent, root, ranks * block);
}

RUN_TESTS(cmocka_unit_test(reductions_and_scans_combine_every_rank_in_order),
          cmocka_unit_test(large_messages_arrive_intact))
