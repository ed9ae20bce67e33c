// Barriers and small reductions in a combining tree, before and after it has adopted the ranks' placement.
// hwloc is told that each CPU is a package.
//
// ranks: 3 9 21
// mixed: 21
// abis: mpich
#include <math.h>
#include <sched.h>
#include <stdatomic.h>
#include <stdbool.h>

#include "harness.h"

// A shared buffer adopts the placement after about 50 steps.
enum { call_count = 80, element_count = 100 };

static bool is_module_loaded(const char* name) {
  char line[1024];
  bool is_loaded = false;
  FILE* maps = fopen("/proc/self/maps", "r");
  while (fgets(line, sizeof line, maps)) is_loaded = is_loaded || strstr(line, name) != NULL;
  fclose(maps);
  return is_loaded;
}

// Binds every third rank to the second CPU that is allowed, and the others to the first.
TEST(only_a_buffer_in_long_use_loads_hwloc) {
  cpu_set_t allowed, chosen;
  MPI_Comm node;
  int node_rank = 0, node_size = 0, skip_count = rank % 3 == 1;
  setenv("HWLOC_SYNTHETIC", "pack:1024 l3:1 core:1 pu:1", 1);
  assert_int_equal(sched_getaffinity(0, sizeof allowed, &allowed), 0);
  int cpu_count = CPU_COUNT(&allowed), cpu = 0;
  OK(MPI_Allreduce(MPI_IN_PLACE, &cpu_count, 1, MPI_INT, MPI_MIN, WORLD));
  if (cpu_count == 1) return;
  while (!CPU_ISSET(cpu, &allowed) || skip_count-- > 0) ++cpu;
  CPU_ZERO(&chosen);
  CPU_SET(cpu, &chosen);
  assert_int_equal(sched_setaffinity(0, sizeof chosen, &chosen), 0);
  OK(MPI_Comm_split_type(WORLD, MPI_COMM_TYPE_SHARED, 0, MPI_INFO_NULL, &node));
  OK(MPI_Comm_rank(node, &node_rank));
  OK(MPI_Comm_size(node, &node_size));
  for (int call = 0; call < call_count; ++call) {
    if (call == 20) assert_false(is_module_loaded("/hardware.so"));
    OK(MPI_Barrier(node));
  }
  assert_int_equal(is_module_loaded("/hardware.so"), node_rank == 0 && node_size > 8);
  OK(MPI_Comm_free(&node));
}

// The first calls of a new communicator use messages.
TEST(sums_keep_their_bits_whatever_the_tree_and_the_arrival) {
  double in[element_count], expected[element_count], out[element_count];
  uint64_t seed = (uint64_t)rank;
  MPI_Comm comm;
  MPI_Request request;
  for (int i = 0; i < element_count; ++i)
    in[i] = ldexp(random_below(&seed, 1 << 30) / 7.0, random_below(&seed, 30));
  OK(MPI_Comm_dup(WORLD, &comm));
  OK(MPI_Allreduce(in, expected, element_count, MPI_DOUBLE, MPI_SUM, comm));
  for (int call = 0; call < call_count; ++call) {
    const int count = call % 2 ? element_count : 3, root = call % ranks;
    const size_t size = count * sizeof(double);
    if (random_below(&seed, 4) == 0) sched_yield();
    memcpy(out, in, size);
    OK(MPI_Allreduce(MPI_IN_PLACE, out, count, MPI_DOUBLE, MPI_SUM, comm));
    assert_memory_equal(out, expected, size);
    memset(out, 0, size);
    OK(MPI_Ireduce(in, out, count, MPI_DOUBLE, MPI_SUM, root, comm, &request));
    OK(MPI_Wait(&request, MPI_STATUS_IGNORE));
    if (rank == root) assert_memory_equal(out, expected, size);
  }
  OK(MPI_Comm_free(&comm));
}

TEST(ranks_may_run_ahead_of_the_root) {
  for (int call = 0; call < 4 * call_count; ++call) {
    int sum = 0;
    OK(MPI_Reduce(&call, &sum, 1, MPI_INT, MPI_SUM, 1, WORLD));
    if (rank == 1) assert_int_equal(sum, call * ranks);
  }
}

TEST(no_rank_leaves_a_barrier_before_all_have_entered) {
  atomic_int* entry_count = NULL;
  MPI_Aint size = 0;
  int unit = 0;
  MPI_Win window;
  OK(MPI_Win_allocate_shared(rank == 0 ? sizeof *entry_count : 0, 1, MPI_INFO_NULL, WORLD,
                             (void*)&entry_count, &window));
  OK(MPI_Win_shared_query(window, 0, &size, &unit, (void*)&entry_count));
  for (int call = 1; call <= call_count; ++call) {
    atomic_fetch_add(entry_count, 1);
    OK(MPI_Barrier(WORLD));
    assert_in_range(atomic_load(entry_count), call * ranks, (call + 1) * ranks - 1);
  }
  OK(MPI_Win_free(&window));
}

TEST(every_rank_learns_of_different_sizes) {
  int in[2] = {1, 1}, out[2] = {0, 0};
  if (getenv("WEFT_IMITATE_NODES") != NULL || getenv("WEFT_CHECK") != NULL) return;
  FAILS(rank == 2 ? MPI_ERR_COUNT : MPI_ERR_TRUNCATE,
        MPI_Allreduce(in, out, rank == 2 ? 2 : 1, MPI_INT, MPI_SUM, WORLD));
  assert_int_equal(out[1], 0);
  OK(MPI_Allreduce(in, out, 2, MPI_INT, MPI_SUM, WORLD));
  assert_int_equal(out[1], ranks);
}

RUN_TESTS(cmocka_unit_test(only_a_buffer_in_long_use_loads_hwloc),
          cmocka_unit_test(sums_keep_their_bits_whatever_the_tree_and_the_arrival),
          cmocka_unit_test(ranks_may_run_ahead_of_the_root),
          cmocka_unit_test(no_rank_leaves_a_barrier_before_all_have_entered),
          cmocka_unit_test(every_rank_learns_of_different_sizes))
