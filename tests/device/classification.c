// A device pointer is recognized whenever the driver was loaded, and a build without the module rejects it.
// ranks: 2
// with: 2 TEST_LOAD_DRIVER_FIRST=1
#include <pthread.h>
#include <unistd.h>

#include "driver.h"

#define REJECTS(name, call)                                 \
  do {                                                      \
    const int code = (call);                                \
    FAILS(MPI_ERR_BUFFER, code);                            \
    assert_message(code, name " is in CUDA device memory"); \
  } while (0)

enum { element_count = 1024 };
static int *device, host[element_count];

__attribute__((constructor)) static void load_driver_before_init(void) {
  if (getenv("TEST_LOAD_DRIVER_FIRST") != NULL) load_driver();
}

// Makes enough calls that the library has stopped searching for the driver.
static void use_many_host_buffers(void) {
  int sum = 0;
  const int one = 1;
  for (int i = 0; i < 5000; ++i) OK(MPI_Reduce_local(&one, &sum, 1, MPI_INT, MPI_SUM));
  assert_int_equal(sum, 5000);
}

TEST(other_libraries_can_be_unloaded) {
  for (int round = 0; round < 2; ++round) {
    void* library = dlopen("libBrokenLocale.so.1", RTLD_NOW);
    assert_non_null(library);
    use_many_host_buffers();
    assert_int_equal(dlclose(library), 0);
    assert_null(dlopen("libBrokenLocale.so.1", RTLD_NOW | RTLD_NOLOAD));
    use_many_host_buffers();
  }
}

static void* load_slow_plugin(void* unused __attribute__((unused))) {
  return dlopen(getenv("TEST_SLOW_PLUGIN"), RTLD_NOW);
}

TEST(constructor_may_call_mpi_while_another_thread_passes_buffers) {
  pthread_t loader;
  void* plugin = NULL;
  assert_int_equal(pthread_create(&loader, NULL, load_slow_plugin, NULL), 0);
  while (pthread_tryjoin_np(loader, &plugin) != 0) use_many_host_buffers();
  assert_non_null(plugin);
  assert_int_equal(*(const int*)dlsym(plugin, "thread_level"), MPI_THREAD_MULTIPLE);
}

TEST(first_buffer_after_loading_the_driver_is_classified) {
  load_driver();
  if (rank == 0) use_many_host_buffers();  // with a driver that is not initialized
  initialize_driver();
  device = allocate_memory(device_memory, sizeof host);
  const int one = 1;
  copy_with_driver(device + element_count - 1, &one, sizeof one);
  host[0] = 2;
  FAILS(has_cuda_module() ? MPI_SUCCESS : MPI_ERR_BUFFER,
        MPI_Reduce_local(device + element_count - 1, host, 1, MPI_INT, MPI_SUM));
  assert_int_equal(host[0], has_cuda_module() ? 3 : 2);
}

TEST(queries_report_the_module) {
  const int has_gpu = access("/dev/nvidiactl", F_OK) == 0 || access("/dev/dxg", F_OK) == 0;
  assert_int_equal(MPIX_Query_cuda_support(), has_cuda_module() && has_gpu);
}

TEST(build_without_the_module_rejects_device_memory) {
  if (has_cuda_module()) skip();
  MPI_Request request;
  int position = 0;
  REJECTS("buf", MPI_Send(device, 1, MPI_INT, rank, 0, WORLD));
  REJECTS("buf", MPI_Irecv(device, 1, MPI_INT, rank, 0, WORLD, &request));
  REJECTS("inbuf", MPI_Pack(device, 1, MPI_INT, host, 4, &position, WORLD));
  REJECTS("outbuf", MPI_Pack(host, 1, MPI_INT, device, 4, &position, WORLD));
  assert_message(MPI_Unpack(device, 4, &position, host, 1, MPI_INT, WORLD), "built with nvcc");
}

TEST(collectives_reject_device_memory_without_the_module) {
  if (has_cuda_module()) skip();
  MPI_Request request;
  const int counts[] = {1, 1}, displacements[] = {0, 4};
  const MPI_Datatype types[] = {MPI_INT, MPI_INT};
  REJECTS("buffer", MPI_Bcast(device, 1, MPI_INT, 0, WORLD));
  REJECTS("sendbuf", MPI_Allreduce(device, host, 1, MPI_INT, MPI_SUM, WORLD));
  REJECTS("recvbuf", MPI_Iallreduce(MPI_IN_PLACE, device, 1, MPI_INT, MPI_SUM, WORLD, &request));
  REJECTS("sendbuf", MPI_Scan(device, host, 1, MPI_INT, MPI_SUM, WORLD));
  REJECTS("sendbuf", MPI_Reduce_scatter(device, host, counts, MPI_INT, MPI_SUM, WORLD));
  REJECTS("recvbuf", MPI_Allgather(host, 1, MPI_INT, device, 1, MPI_INT, WORLD));
  REJECTS("recvbuf", MPI_Allgatherv(host, 1, MPI_INT, device, counts, displacements, MPI_INT, WORLD));
  REJECTS("sendbuf",
          MPI_Alltoallw(device, counts, displacements, types, host, counts, displacements, types, WORLD));
  OK(MPI_Bcast(device, 0, MPI_INT, 0, WORLD));
}

TEST(windows_reject_device_memory_without_the_module) {
  if (has_cuda_module()) skip();
  MPI_Win window;
  REJECTS("base", MPI_Win_create(device, sizeof host, 1, MPI_INFO_NULL, WORLD, &window));
  OK(MPI_Win_create_dynamic(MPI_INFO_NULL, WORLD, &window));
  OK(MPI_Win_set_errhandler(window, MPI_ERRORS_RETURN));
  REJECTS("base", MPI_Win_attach(window, device, sizeof host));
  OK(MPI_Win_free(&window));

  OK(MPI_Win_create(host, sizeof host, 1, MPI_INFO_NULL, WORLD, &window));
  OK(MPI_Win_set_errhandler(window, MPI_ERRORS_RETURN));
  OK(MPI_Win_lock_all(0, window));
  REJECTS("origin_addr", MPI_Put(device, 1, MPI_INT, 0, 0, 1, MPI_INT, window));
  REJECTS("origin_addr", MPI_Get(device, 1, MPI_INT, 0, 0, 1, MPI_INT, window));
  REJECTS("origin_addr", MPI_Accumulate(device, 1, MPI_INT, 0, 0, 1, MPI_INT, MPI_SUM, window));
  REJECTS("result_addr", MPI_Fetch_and_op(host, device, MPI_INT, 0, 0, MPI_SUM, window));
  REJECTS("compare_addr", MPI_Compare_and_swap(host, device, host + 1, MPI_INT, 0, 0, window));
  OK(MPI_Win_unlock_all(window));
  OK(MPI_Win_free(&window));
}

TEST(files_reject_device_memory_without_the_module) {
  if (has_cuda_module()) skip();
  MPI_File file;
  MPI_Request request;
  OK(MPI_File_open(WORLD, "data", MPI_MODE_CREATE | MPI_MODE_RDWR | MPI_MODE_DELETE_ON_CLOSE, MPI_INFO_NULL,
                   &file));
  REJECTS("buf", MPI_File_write_at(file, 0, device, 1, MPI_INT, MPI_STATUS_IGNORE));
  REJECTS("buf", MPI_File_read_all(file, device, 1, MPI_INT, MPI_STATUS_IGNORE));
  REJECTS("buf", MPI_File_iwrite_shared(file, device, 1, MPI_INT, &request));
  OK(MPI_File_close(&file));
}

TEST(external_packing_rejects_device_memory_without_the_module) {
  if (has_cuda_module()) skip();
  MPI_Aint position = 0;
  REJECTS("inbuf", MPI_Pack_external("external32", device, 1, MPI_INT, host, 4, &position));
  REJECTS("outbuf", MPI_Pack_external("external32", host, 1, MPI_INT, device, 4, &position));
  REJECTS("inbuf", MPI_Unpack_external("external32", device, 4, &position, host, 1, MPI_INT));
  assert_int_equal(position, 0);
}

TEST(blocks_are_classified_at_their_displacements) {
  if (!has_cuda_module()) skip();
  const int counts[] = {1, 1}, displacements[] = {1 << 30, (1 << 30) + 1};
  void* base = (void*)((uintptr_t)device - (sizeof(int) << 30));
  OK(MPI_Allgatherv(&rank, 1, MPI_INT, base, counts, displacements, MPI_INT, WORLD));
  copy_with_driver(host, device, 2 * sizeof(int));
  assert_true(host[0] == 0 && host[1] == 1);
}

// The device block lies between the two host blocks, in the type map and in the address space.
TEST(absolute_addresses_are_classified) {
  int on_stack = 0;
  const MPI_Aint addresses[] = {(MPI_Aint)host, (MPI_Aint)device, (MPI_Aint)&on_stack};
  MPI_Datatype mixed, device_only;
  OK(MPI_Type_create_hindexed_block(3, 1, addresses, MPI_INT, &mixed));
  OK(MPI_Type_create_hindexed_block(1, 1, addresses + 1, MPI_INT, &device_only));
  OK(MPI_Type_commit(&mixed));
  OK(MPI_Type_commit(&device_only));
  FAILS(has_cuda_module() ? MPI_SUCCESS : MPI_ERR_BUFFER, MPI_Bcast(MPI_BOTTOM, 1, device_only, 0, WORLD));
  const int code = MPI_Send(MPI_BOTTOM, 1, mixed, rank, 0, WORLD);
  FAILS(MPI_ERR_BUFFER, code);
  assert_message(code, "buf has data both inside and outside CUDA device memory");
  OK(MPI_Type_free(&mixed));
  OK(MPI_Type_free(&device_only));
}

TEST(target_buffer_of_two_kinds_is_rejected) {
  if (!has_cuda_module()) skip();
  MPI_Win window;
  MPI_Datatype mixed;
  MPI_Aint local[] = {(MPI_Aint)host, (MPI_Aint)device}, remote[2];
  OK(MPI_Win_create_dynamic(MPI_INFO_NULL, WORLD, &window));
  OK(MPI_Win_set_errhandler(window, MPI_ERRORS_RETURN));
  OK(MPI_Win_attach(window, host, sizeof host));
  OK(MPI_Win_attach(window, device, sizeof host));
  OK(MPI_Sendrecv(local, 2, MPI_AINT, 1 - rank, 0, remote, 2, MPI_AINT, 1 - rank, 0, WORLD,
                  MPI_STATUS_IGNORE));
  OK(MPI_Type_create_hindexed_block(2, 1, remote, MPI_INT, &mixed));
  OK(MPI_Type_commit(&mixed));
  OK(MPI_Win_lock_all(0, window));
  OK(MPI_Put(local, 2, MPI_INT, 1 - rank, 0, 1, mixed, window));
  assert_message(MPI_Win_flush_all(window), "both inside and outside CUDA device memory");
  OK(MPI_Win_unlock_all(window));
  OK(MPI_Type_free(&mixed));
  OK(MPI_Win_free(&window));
}

TEST(pinned_and_managed_memory_are_host_memory) {
  int* pinned = allocate_memory(pinned_memory, sizeof host);
  int* managed = allocate_memory(managed_memory, sizeof host);
  for (int i = 0; i < element_count; ++i) pinned[i] = i + rank;
  OK(MPI_Allreduce(pinned, managed, element_count, MPI_INT, MPI_SUM, WORLD));
  for (int i = 0; i < element_count; ++i) assert_int_equal(managed[i], 2 * i + 1);
  free_memory(pinned_memory, pinned);
  free_memory(managed_memory, managed);
}

RUN_TESTS(cmocka_unit_test(other_libraries_can_be_unloaded),
          cmocka_unit_test(constructor_may_call_mpi_while_another_thread_passes_buffers),
          cmocka_unit_test(first_buffer_after_loading_the_driver_is_classified),
          cmocka_unit_test(queries_report_the_module),
          cmocka_unit_test(build_without_the_module_rejects_device_memory),
          cmocka_unit_test(collectives_reject_device_memory_without_the_module),
          cmocka_unit_test(windows_reject_device_memory_without_the_module),
          cmocka_unit_test(files_reject_device_memory_without_the_module),
          cmocka_unit_test(external_packing_rejects_device_memory_without_the_module),
          cmocka_unit_test(blocks_are_classified_at_their_displacements),
          cmocka_unit_test(absolute_addresses_are_classified),
          cmocka_unit_test(target_buffer_of_two_kinds_is_rejected),
          cmocka_unit_test(pinned_and_managed_memory_are_host_memory))
