// A reduction of device memory has the same bits as that of host memory.
//
// ranks: 2 3
// fabric: 3
// mixed: 4
// with: 6 WEFT_COLLECTIVE_NODES=shared
// abis: mpich
#include <math.h>
#include <stdbool.h>

#include "driver.h"

enum { large_count = 300007, voting_delay = 20 };

static void* upload(const void* host, size_t size, int misalignment) {
  char* device = (char*)allocate_memory(device_memory, size + misalignment) + misalignment;
  copy_with_driver(device, host, size);
  return device;
}

static void assert_device_equal(const void* device, const void* expected, size_t size) {
  void* actual = malloc(size);
  copy_with_driver(actual, device, size);
  if (memcmp(actual, expected, size) != 0) assert_memory_equal(actual, expected, size);
  free(actual);
}

// Half of the words are special as a float, as a double or as an integer. Random bits include NaN payloads.
static void fill_words(uint64_t* words, size_t count, uint64_t* seed) {
  const uint64_t special[] = {0,
                              1,
                              0x8000000000000000,
                              0x8000000080000000,
                              0x7ff0000000000000,
                              0xfff0000000000000,
                              0x7f800000ff800000,
                              0xff8000007f800000,
                              0x7ff0000000000123,
                              0xfff8000000000456,
                              0x7f800001ffc00002,
                              0x3ff0000000000001,
                              0x3f8000013f800003,
                              0x0010000000000000,
                              UINT64_MAX};
  for (size_t i = 0; i < count; ++i) {
    words[i] = random_below(seed, 2) ? random_next(seed)
                                     : special[random_below(seed, sizeof special / sizeof *special)];
    if (random_below(seed, 4) == 0) words[i] = (words[i] & 0x80ffffff80ffffff) | 0x3f0000003f000000;
  }
}

TEST(set_up) {
  load_driver();
  initialize_driver();
}

TEST(every_operation_matches_the_host) {
  if (rank != 0) return;
  const MPI_Op ops[] = {MPI_SUM,  MPI_PROD, MPI_MAX, MPI_MIN,  MPI_LAND,   MPI_LOR,
                        MPI_LXOR, MPI_BAND, MPI_BOR, MPI_BXOR, MPI_MAXLOC, MPI_MINLOC};
  const MPI_Datatype types[] = {
      MPI_INT8_T,           MPI_INT16_T,  MPI_INT32_T, MPI_INT64_T,   MPI_UINT8_T,     MPI_UINT16_T,
      MPI_UINT32_T,         MPI_UINT64_T, MPI_FLOAT,   MPI_DOUBLE,    MPI_LONG_DOUBLE, MPI_C_FLOAT_COMPLEX,
      MPI_C_DOUBLE_COMPLEX, MPI_BYTE,     MPI_C_BOOL,  MPI_FLOAT_INT, MPI_DOUBLE_INT,  MPI_SHORT_INT,
      MPI_LONG_INT,         MPI_2INT,     MPI_2REAL};
  enum { count = 2500, word_count = 2 * count };
  static uint64_t in[word_count], inout[word_count], expected[word_count];
  uint64_t seed = 1;
  int checked_count = 0;
  for (size_t t = 0; t < sizeof types / sizeof *types; ++t) {
    for (size_t o = 0; o < sizeof ops / sizeof *ops; ++o) {
      fill_words(in, word_count, &seed);
      fill_words(inout, word_count, &seed);
      memcpy(expected, inout, sizeof inout);
      if (MPI_Reduce_local(in, expected, count, types[t], ops[o]) != MPI_SUCCESS) continue;
      const int misalignment = checked_count % 5 == 4 ? 1 : 0;
      char *device_in = upload(in, sizeof in, 0), *device_inout = upload(inout, sizeof inout, misalignment);
      OK(MPI_Reduce_local(checked_count++ % 3 == 0 ? (void*)in : device_in, device_inout, count, types[t],
                          ops[o]));
      assert_device_equal(device_inout, expected, sizeof expected);
      OK(MPI_Reduce_local(device_in, inout, count, types[t], ops[o]));
      assert_memory_equal(inout, expected, sizeof expected);
      free_memory(device_memory, device_in);
      free_memory(device_memory, device_inout - misalignment);
    }
  }
  assert_true(checked_count > 100);
}

enum { ALLREDUCE, REDUCE, REDUCE_SCATTER, SCAN, EXSCAN, CALL_COUNT };

static MPI_Comm comm;

static void run_reduction(int call, const void* in, void* out, int count, MPI_Datatype type) {
  int counts[8] = {count / 3};
  counts[ranks - 1] = count - count / 3;
  if (call == ALLREDUCE) OK(MPI_Allreduce(in, out, count, type, MPI_SUM, comm));
  if (call == REDUCE)
    OK(MPI_Reduce(in == MPI_IN_PLACE && rank != 1 ? out : in, out, count, type, MPI_SUM, 1, comm));
  if (call == REDUCE_SCATTER) OK(MPI_Reduce_scatter(in, out, counts, type, MPI_SUM, comm));
  if (call == SCAN) OK(MPI_Scan(in, out, count, type, MPI_SUM, comm));
  if (call == EXSCAN) OK(MPI_Exscan(in, out, count, type, MPI_SUM, comm));
}

// Sums that depend on their order. Returns whether any rank has run the device's kernel, as the double tells.
static bool check_reduction(int call, int count, MPI_Datatype type, bool is_in_place, bool is_on_device) {
  MPI_Aint lb = 0, extent = 0;
  OK(MPI_Type_get_extent(type, &lb, &extent));
  const size_t size = count * extent;
  uint64_t seed = rank;
  float *in = malloc(size), *expected = malloc(size);
  for (size_t i = 0; i < size / sizeof *in; ++i)
    expected[i] = in[i] = ldexpf((float)random_below(&seed, 1 << 24) - 8e6F, random_below(&seed, 20));
  void *device_in = upload(in, size, 0), *device_out = upload(in, size, 0);
  run_reduction(call, is_in_place ? MPI_IN_PLACE : in, expected, count, type);
  const int initial_count = read_driver_counter("get_reduction_count");
  run_reduction(call, is_in_place ? MPI_IN_PLACE : is_on_device ? device_in : in, device_out, count, type);
  assert_device_equal(device_out, expected, size);
  free_memory(device_memory, device_in), free_memory(device_memory, device_out);
  free(in), free(expected);
  int has_run_kernel = read_driver_counter("get_reduction_count") > initial_count;
  OK(MPI_Allreduce(MPI_IN_PLACE, &has_run_kernel, 1, MPI_INT, MPI_LOR, WORLD));
  return has_run_kernel;
}

// The ranks of each new communicator use their shared buffer until they begin to vote.
TEST(ranks_reduce_on_the_host_until_they_vote) {
  for (int call = 0; call < CALL_COUNT; ++call) {
    OK(MPI_Comm_dup(WORLD, &comm));
    for (int round = 0; round < 100; ++round) OK(MPI_Barrier(comm));
    for (int round = 0; round < 2; ++round) check_reduction(call, large_count, MPI_FLOAT, round, true);
    OK(MPI_Comm_free(&comm));
  }
  comm = WORLD;
  check_reduction(ALLREDUCE, large_count, MPI_FLOAT, false, true);
  for (int round = 0; round < voting_delay; ++round) OK(MPI_Barrier(comm));
}

TEST(collectives_reduce_on_the_device) {
  MPI_Datatype spaced;
  OK(MPI_Type_create_resized(MPI_FLOAT, 0, 2 * sizeof(float), &spaced));
  OK(MPI_Type_commit(&spaced));
  for (int round = 0; round < 4 * CALL_COUNT; ++round) {
    const int call = round / 4;
    const bool has_run_kernel =
        check_reduction(call, large_count, round & 1 ? spaced : MPI_FLOAT, round & 2, true);
    if (is_driver_double() && (call != EXSCAN || ranks > 2)) assert_true(has_run_kernel);
  }
  OK(MPI_Type_free(&spaced));
}

TEST(some_ranks_may_have_host_operands) {
  for (int call = 0; call < CALL_COUNT; ++call)
    check_reduction(call, large_count, MPI_FLOAT, false, rank != call % 2);
}

// The operands fit, but the scratch memory, which is rounded up to a power of two, does not.
TEST(full_device_selects_the_host) {
  if (!is_driver_double() || ranks > 3) skip();
  void (*set_limit)(size_t) = (void (*)(size_t))find_driver_function("set_max_device_allocation");
  if (rank == 1) set_limit(sizeof(float) * 4 * large_count);
  check_reduction(ALLREDUCE, 4 * large_count, MPI_FLOAT, true, true);
  set_limit(SIZE_MAX);
}

// Each rank adds to its own window, and then to the next rank's.
TEST(accumulates_run_on_the_device) {
  enum { count = large_count, size = count * sizeof(int) };
  static int values[count], previous[count];
  for (int i = 0; i < count; ++i) values[i] = i;
  int *window = upload(values, size, 0), *operands = upload(values, size, 0);
  MPI_Win win;
  OK(MPI_Win_create(window, size, sizeof(int), MPI_INFO_NULL, WORLD, &win));
  OK(MPI_Win_fence(0, win));
  for (int distance = 0; distance < 2; ++distance) {
    const int initial_count = read_driver_counter("get_reduction_count");
    OK(MPI_Barrier(WORLD));
    OK(MPI_Get_accumulate(operands, count, MPI_INT, previous, count, MPI_INT, (rank + distance) % ranks, 0,
                          count, MPI_INT, MPI_SUM, win));
    OK(MPI_Win_fence(0, win));
    assert_memory_equal(previous, values, size);
    for (int i = 0; i < count; ++i) values[i] += i;
    assert_device_equal(window, values, size);
    if (is_driver_double()) assert_int_equal(read_driver_counter("get_reduction_count"), initial_count + 1);
  }
  OK(MPI_Win_free(&win));
  free_memory(device_memory, window), free_memory(device_memory, operands);
}

// Rank 0 must pack its operand, and that fails.
TEST(driver_failure_is_an_error_on_every_rank) {
  if (!is_driver_double()) skip();
  MPI_Datatype spaced;
  OK(MPI_Type_create_resized(MPI_FLOAT, 0, 2 * sizeof(float), &spaced));
  OK(MPI_Type_commit(&spaced));
  void* data = allocate_memory(device_memory, 2 * sizeof(float) * large_count);
  if (rank == 0)
    ((void (*)(int))find_driver_function("set_failing_operation"))(
        read_driver_counter("get_operation_count"));
  const int code = MPI_Allreduce(MPI_IN_PLACE, data, large_count, spaced, MPI_SUM, WORLD);
  assert_int_not_equal(code, MPI_SUCCESS);
  if (rank == 0) assert_message(code, "CUDA_ERROR_LAUNCH_FAILED");
  free_memory(device_memory, data);
  OK(MPI_Type_free(&spaced));
}

RUN_TESTS(cmocka_unit_test(set_up), cmocka_unit_test(every_operation_matches_the_host),
          cmocka_unit_test(ranks_reduce_on_the_host_until_they_vote),
          cmocka_unit_test(collectives_reduce_on_the_device),
          cmocka_unit_test(some_ranks_may_have_host_operands), cmocka_unit_test(full_device_selects_the_host),
          cmocka_unit_test(accumulates_run_on_the_device),
          cmocka_unit_test(driver_failure_is_an_error_on_every_rank))
