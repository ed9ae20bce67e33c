// Large reductions on a noncontiguous datatype. Rank 1 describes the same data as contiguous.
// TEST_SEGMENT_MIB allows for the segments of the message-based algorithms, unless a setting makes those
// small.
//
// ranks: 2 3
// with: 2 WEFT_COLLECTIVE_NODES=flat TEST_SEGMENT_MIB=16
// with: 3 WEFT_COLLECTIVE_NODES=flat WEFT_COLLECTIVE_ALGORITHM=large
// with: 4 WEFT_IMITATE_NODES=2 WEFT_COLLECTIVE_ALGORITHM=medium
// abis: mpich
#include <stdbool.h>
#include <sys/resource.h>

#include "harness.h"

// An element is 3 of every 4 numbers. Chunks and segments do not end on elements.
enum { element_count = 1500000, value_count = 3 * element_count, gap_value = -1 };
static int in[4 * element_count], out[4 * element_count];
static MPI_Datatype type;

static int get_index(int position) { return rank == 1 ? position : position + position / 3; }
static int get_value(int source, int position) { return position % 1009 * (source + 1); }

static long get_peak_memory_kib(void) {
  struct rusage usage;
  assert_int_equal(getrusage(RUSAGE_SELF, &usage), 0);
  return usage.ru_maxrss;
}

// The result is the sum over the first `source_count` ranks, from `first` to `first + count`.
static void assert_sums(int source_count, int first, int count) {
  int wrong_count = 0;
  for (int i = 0; i < count; ++i)
    wrong_count += out[get_index(i)] != get_value(0, first + i) * source_count * (source_count + 1) / 2;
  for (int i = 3; rank != 1 && i < 4 * element_count; i += 4) wrong_count += out[i] != gap_value;
  assert_int_equal(wrong_count, 0);
  memset(out, gap_value, sizeof out);
}

TEST(reductions_take_memory_that_does_not_grow_with_the_buffer) {
  MPI_Datatype triple;
  OK(MPI_Type_contiguous(3, MPI_INT, &triple));
  OK(MPI_Type_create_resized(triple, 0, (rank == 1 ? 3 : 4) * sizeof(int), &type));
  OK(MPI_Type_commit(&type));
  for (int i = 0; i < value_count; ++i) in[get_index(i)] = get_value(rank, i);
  memset(out, gap_value, sizeof out);
  OK(MPI_Barrier(WORLD));
  const long initial_kib = get_peak_memory_kib();

  OK(MPI_Allreduce(in, out, element_count, type, MPI_SUM, WORLD));
  assert_sums(ranks, 0, value_count);
  OK(MPI_Reduce(in, out, element_count, type, MPI_SUM, ranks - 1, WORLD));
  if (rank == ranks - 1) assert_sums(ranks, 0, value_count);
  OK(MPI_Scan(in, out, element_count, type, MPI_SUM, WORLD));
  assert_sums(rank + 1, 0, value_count);
  OK(MPI_Exscan(in, out, element_count, type, MPI_SUM, WORLD));
  if (rank > 0) assert_sums(rank, 0, value_count);
  const bool has_shm_buffer = getenv("WEFT_COLLECTIVE_NODES") == NULL && getenv("WEFT_IMITATE_NODES") == NULL;
  if (has_shm_buffer) {  // by messages, it copies the whole operand
    OK(MPI_Reduce_scatter_block(in, out, element_count / ranks, type, MPI_SUM, WORLD));
    assert_sums(ranks, rank * (value_count / ranks), value_count / ranks);
  }

#if !defined(__SANITIZE_ADDRESS__) && !defined(__SANITIZE_THREAD__)
  // One packed copy would take 17 MiB.
  const long max_growth_mib = 12 + get_int_setting("TEST_SEGMENT_MIB", 0);
  assert_in_range(get_peak_memory_kib() - initial_kib, 0, max_growth_mib << 10);
#else
  (void)initial_kib;
#endif
  OK(MPI_Type_free(&triple));
  OK(MPI_Type_free(&type));
}

RUN_TESTS(cmocka_unit_test(reductions_take_memory_that_does_not_grow_with_the_buffer))
