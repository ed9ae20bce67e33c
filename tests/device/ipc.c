// Messages within a node go from device to device, and cached mappings stay correct and bounded.
//
// ranks: 2
// with: 2 TEST_IPC_FAILS=1
// abis: mpich
#include <stdbool.h>

#include "driver.h"

enum { count = 300000, size = count * sizeof(int) };
static int values[count];
static bool has_counters;

static int* create_array(MemoryKind kind, size_t capacity, int first) {
  int* device = allocate_memory(kind, capacity);
  for (int i = 0; i < count; ++i) values[i] = first + i;
  copy_with_driver(device, values, size);
  return device;
}

// Rank 0 sends an array that begins with `first`.
static void check_transfer(int* device, int first) {
  if (rank == 0) {
    OK(MPI_Send(device, count, MPI_INT, 1, 0, WORLD));
    return;
  }
  OK(MPI_Recv(device, count, MPI_INT, 0, 0, WORLD, MPI_STATUS_IGNORE));
  copy_with_driver(values, device, size);
  for (int i = 0; i < count; ++i) {
    if (values[i] != first + i) assert_int_equal(values[i], first + i);
  }
}

static void check_new_array(MemoryKind kind, size_t capacity, int first) {
  int* device = create_array(kind, capacity, rank == 0 ? first : -1);
  check_transfer(device, first);
  free_memory(kind, device);
}

static void check_that_finalization_has_closed_the_mappings(void) {
  if (read_driver_counter("get_import_count") != 0) abort();
}

TEST(set_up) {
  load_driver();
  initialize_driver();
  has_counters = is_driver_double() && getenv("TEST_IPC_FAILS") == NULL;
  atexit(check_that_finalization_has_closed_the_mappings);
}

TEST(contiguous_data_is_copied_once_through_a_cached_mapping) {
  int* device = create_array(device_memory, size, 100 * rank);
  for (int round = 0; round < 3; ++round) check_transfer(device, 0);
  free_memory(device_memory, device);
  if (!has_counters) return;
  assert_int_equal(read_driver_counter("get_operation_count"), 3 * rank);
  assert_int_equal(read_driver_counter("get_open_count"), rank);
}

TEST(reallocated_memory_replaces_its_mapping) {
  for (int round = 1; round < 10; ++round)
    check_new_array(device_memory, (size_t)size * (1 + round % 3), round);
  if (has_counters) assert_int_equal(read_driver_counter("get_import_count"), rank);
}

TEST(memory_that_is_not_exported_is_copied_to_memory_that_is) {
  const int initial_count = read_driver_counter("get_open_count");
  check_new_array(pool_memory, size, 7);
  check_new_array(device_memory, (size_t)1 << 30, 8);
  if (has_counters) assert_int_equal(read_driver_counter("get_open_count"), initial_count + rank);
}

TEST(full_device_sends_through_the_host) {
  if (!is_driver_double()) skip();
  void (*set_limit)(size_t) = (void (*)(size_t))find_driver_function("set_max_device_allocation");
  int *sent = create_array(pool_memory, (size_t)4 * size, rank),
      *received = create_array(pool_memory, (size_t)4 * size, -1);
  set_limit(0);
  OK(MPI_Sendrecv(sent, 4 * count, MPI_INT, 1 - rank, 0, received, 4 * count, MPI_INT, 1 - rank, 0, WORLD,
                  MPI_STATUS_IGNORE));
  set_limit(SIZE_MAX);
  copy_with_driver(values, received, size);
  assert_int_equal(values[count - 1], count - rank);
  free_memory(pool_memory, sent), free_memory(pool_memory, received);
}

TEST(mapped_size_is_bounded) {
  enum { array_count = 12 };
  int* arrays[array_count];
  for (int i = 0; i < array_count; ++i)
    arrays[i] = create_array(device_memory, rank == 0 ? 200 << 20 : size, i - rank);
  for (int i = 0; i < 2 * array_count; ++i) check_transfer(arrays[i % array_count], i % array_count);
  for (int i = 0; i < array_count; ++i) free_memory(device_memory, arrays[i]);
  if (has_counters) assert_int_equal(read_driver_counter("get_import_count"), 5 * rank);
}

// The target takes no part, and its memory is unmapped with the window.
TEST(puts_and_gets_copy_from_device_to_device) {
  int *window = create_array(device_memory, size, 0), *origin = create_array(device_memory, size, 1000);
  const int operation_count = read_driver_counter("get_operation_count"),
            import_count = read_driver_counter("get_import_count");
  MPI_Datatype spaced;
  MPI_Win win;
  OK(MPI_Type_vector(count / 4, 1, 2, MPI_INT, &spaced));
  OK(MPI_Type_commit(&spaced));
  OK(MPI_Win_create(window + 1, size - sizeof(int), sizeof(int), MPI_INFO_NULL, WORLD, &win));
  OK(MPI_Win_fence(0, win));
  if (rank == 0) OK(MPI_Put(origin, count / 4, MPI_INT, 1, 2, 1, spaced, win));
  OK(MPI_Win_fence(0, win));
  if (rank == 0) OK(MPI_Get(origin, count / 2, MPI_INT, 1, 2, count / 2, MPI_INT, win));
  OK(MPI_Win_fence(0, win));
  OK(MPI_Win_free(&win));
  copy_with_driver(values, rank == 0 ? origin : window + 3, size / 2);
  for (int i = 0; i < count / 2; ++i) assert_int_equal(values[i], i % 2 == 0 ? 1000 + i / 2 : i + 3);
  OK(MPI_Type_free(&spaced));
  free_memory(device_memory, window), free_memory(device_memory, origin);
  if (!has_counters) return;
  assert_int_equal(read_driver_counter("get_operation_count"), operation_count + (rank == 0 ? 2 : 0));
  assert_int_equal(read_driver_counter("get_import_count"), import_count);
}

TEST(exported_send_can_be_cancelled) {
  int *device = create_array(pool_memory, size, 0), is_cancelled = 0;
  MPI_Request request;
  MPI_Status status;
  OK(MPI_Isend(device, count, MPI_INT, 1 - rank, 1, WORLD, &request));
  OK(MPI_Cancel(&request));
  OK(MPI_Wait(&request, &status));
  OK(MPI_Test_cancelled(&status, &is_cancelled));
  assert_true(is_cancelled);
  free_memory(pool_memory, device);
}

TEST(failed_read_is_an_error_of_the_receive) {
  if (!has_counters) skip();
  int* device = create_array(device_memory, size, 0);
  if (rank == 0) OK(MPI_Send(device, count, MPI_INT, 1, 0, WORLD));
  if (rank == 1) {
    ((void (*)(int))find_driver_function("set_failing_operation"))(
        read_driver_counter("get_operation_count"));
    assert_message(MPI_Recv(device, count, MPI_INT, 0, 0, WORLD, MPI_STATUS_IGNORE),
                   "CUDA_ERROR_LAUNCH_FAILED");
  }
  check_transfer(device, 0);
  free_memory(device_memory, device);
}

RUN_TESTS(cmocka_unit_test(set_up), cmocka_unit_test(contiguous_data_is_copied_once_through_a_cached_mapping),
          cmocka_unit_test(reallocated_memory_replaces_its_mapping),
          cmocka_unit_test(memory_that_is_not_exported_is_copied_to_memory_that_is),
          cmocka_unit_test(full_device_sends_through_the_host), cmocka_unit_test(mapped_size_is_bounded),
          cmocka_unit_test(puts_and_gets_copy_from_device_to_device),
          cmocka_unit_test(exported_send_can_be_cancelled),
          cmocka_unit_test(failed_read_is_an_error_of_the_receive))
