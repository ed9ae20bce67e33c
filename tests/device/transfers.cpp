// Packing and point-to-point communication in every mix of memory kinds, against the list of each type's
// bytes.
//
// ranks: 1 2
// fabric: 2
// with: 2 WEFT_CHECK=1 WEFT_EAGER_LIMIT=0
// with: 2 TEST_IPC_FAILS=1 WEFT_EAGER_LIMIT=0
// abis: mpich
#include <algorithm>
#include <functional>

#include "layouts.hpp"

namespace {

constexpr int staging_size = 4 << 20;

void check_packing(const Layout& layout, MemoryKind memory_kind, MemoryKind packed_kind, int start) {
  const Bytes expected = layout.create_packed(1, start);
  const int capacity = static_cast<int>(expected.size());
  const Allocation source(memory_kind, layout.create_memory(1, 2)),
      target(memory_kind, layout.create_memory(3, 3));
  const Allocation packed(packed_kind, Bytes(capacity));
  int position = start;
  OK(MPI_Pack(source.data() + layout.origin, layout.count, layout.type, packed.data(), capacity, &position,
              WORLD));
  assert_int_equal(position, start + layout.offsets.size());
  assert_true(packed.download() == expected);
  position = start;
  OK(MPI_Unpack(packed.data(), capacity, &position, target.data() + layout.origin, layout.count, layout.type,
                WORLD));
  assert_int_equal(position, start + layout.offsets.size());
  assert_true(target.download() == layout.create_memory(1, 3));
}

enum class Mode {
  standard,
  synchronous,
  buffered,
  ready,
  blocking_receive,
  probed,
  persistent,
  partitioned,
  replace
};
constexpr int mode_count = static_cast<int>(Mode::replace) + 1;

// Sends to the next rank, and receives from the previous one.
void shift_data(Mode mode, const char* sent, char* received, int count, MPI_Datatype type) {
  const int next = (rank + 1) % ranks, previous = (rank + ranks - 1) % ranks;
  MPI_Request requests[] = {MPI_REQUEST_NULL, MPI_REQUEST_NULL};
  MPI_Message message;
  switch (mode) {
    case Mode::blocking_receive:
      OK(MPI_Sendrecv(sent, count, type, next, 0, received, count, type, previous, 0, WORLD,
                      MPI_STATUS_IGNORE));
      break;
    case Mode::probed:
      OK(MPI_Isend(sent, count, type, next, 0, WORLD, requests));
      OK(MPI_Mprobe(previous, 0, WORLD, &message, MPI_STATUS_IGNORE));
      OK(MPI_Mrecv(received, count, type, &message, MPI_STATUS_IGNORE));
      break;
    case Mode::persistent:
      OK(MPI_Send_init(sent, count, type, next, 0, WORLD, &requests[0]));
      OK(MPI_Recv_init(received, count, type, previous, 0, WORLD, &requests[1]));
      OK(MPI_Startall(2, requests));
      OK(MPI_Waitall(2, requests, MPI_STATUSES_IGNORE));
      OK(MPI_Startall(2, requests));
      break;
    case Mode::partitioned: {
      const int partition_count = count % 2 == 0 ? 2 : 1;
      OK(MPI_Psend_init(sent, partition_count, count / partition_count, type, next, 0, WORLD, MPI_INFO_NULL,
                        &requests[0]));
      OK(MPI_Precv_init(received, partition_count, count / partition_count, type, previous, 0, WORLD,
                        MPI_INFO_NULL, &requests[1]));
      OK(MPI_Startall(2, requests));
      for (int partition = partition_count; partition-- > 0;) OK(MPI_Pready(partition, requests[0]));
      break;
    }
    case Mode::replace:
      OK(MPI_Sendrecv_replace(received, count, type, next, 0, previous, 0, WORLD, MPI_STATUS_IGNORE));
      break;
    default:
      OK(MPI_Irecv(received, count, type, previous, 0, WORLD, requests));
      if (mode == Mode::ready) OK(MPI_Barrier(WORLD));
      OK((mode == Mode::standard      ? MPI_Send
          : mode == Mode::synchronous ? MPI_Ssend
          : mode == Mode::buffered    ? MPI_Bsend
                                      : MPI_Rsend)(sent, count, type, next, 0, WORLD));
  }
  OK(MPI_Waitall(2, requests, MPI_STATUSES_IGNORE));
  for (MPI_Request& request : requests) {
    if (request != MPI_REQUEST_NULL) OK(MPI_Request_free(&request));
  }
}

void check_message(const Layout& layout, Mode mode, MemoryKind send_kind, MemoryKind receive_kind) {
  const Allocation sent(send_kind, layout.create_memory(10 + rank, 2));
  const Allocation received(receive_kind, layout.create_memory(mode == Mode::replace ? 10 + rank : 3, 3));
  shift_data(mode, sent.data() + layout.origin, received.data() + layout.origin, layout.count, layout.type);
  assert_true(received.download() == layout.create_memory(10 + (rank + ranks - 1) % ranks, 3));
}

TEST(set_up) {
  initialize_driver();
  OK(MPI_Buffer_attach(MPI_BUFFER_AUTOMATIC, 0));
}

TEST(random_types_match_the_model) {
  Generator generator(7);
  uint64_t seed = 8;
  const auto draw_kind = [&] {
    return random_below(&seed, 2) == 0 ? device_memory
                                       : static_cast<MemoryKind>(random_below(&seed, memory_kind_count));
  };
  for (int round = 0; round < 300; ++round) {
    Recipe recipe = generator.create_type(round % 5);
    const Layout layout(recipe, random_below(&seed, recipe.offsets.size() < 200 && round % 4 == 0 ? 300 : 4));
    const MemoryKind first = draw_kind(), second = draw_kind();
    check_packing(layout, first, second, round % 2 == 0 ? 0 : random_below(&seed, 20));
    check_message(layout, static_cast<Mode>(round % mode_count), first, second);
    recipe.free();
  }
}

TEST(every_word_size_and_node_kind_matches_the_model) {
  int round = 0;
  for (const int width : {1, 2, 4, 8, 16, 24}) {
    Recipe nested = create_run(width);
    for (int depth = 0; depth < 7; ++depth)
      nested = create_vector(2, nested.get_extent() + MPI_Aint{16} * (depth + 1), nested);
    for (Recipe recipe :
         {create_transpose(45, 70, width), create_vector(500, MPI_Aint{-3} * width, create_run(width)),
          create_list(700, 1, create_run(width)), create_list(700, 9, create_run(width)),
          create_list(50, 3, create_vector(20, MPI_Aint{2} * width, create_run(width))), nested}) {
      for (const int count : {1, 2}) {
        const Layout layout(recipe, count);
        check_packing(layout, device_memory, device_memory, 0);
        check_packing(layout, device_memory, host_memory, 0);
        check_message(layout, static_cast<Mode>(round++ % mode_count), device_memory, device_memory);
      }
      recipe.free();
    }
  }
}

// The item size does not divide the staging size, so a range begins within an item.
TEST(data_may_exceed_the_staging_buffer) {
  for (Recipe recipe : {create_run(1000), create_vector(5, 208, create_run(200))}) {
    const Layout layout(recipe, staging_size / 1000 + 100);
    check_packing(layout, device_memory, host_memory, 0);
    check_packing(layout, host_memory, device_memory, 0);
    for (const Mode mode : {Mode::standard, Mode::replace})
      check_message(layout, mode, device_memory, device_memory);
    recipe.free();
  }
}

TEST(short_and_truncated_messages_write_only_their_bytes) {
  Recipe recipe = create_vector(20000, 16, create_run(8));
  const Layout layout(recipe, 1);
  const Allocation sent(device_memory, layout.create_packed(1, 0));
  for (const int size : {0, 3, 5001, 159999, 160016}) {
    const Allocation received(device_memory, layout.create_memory(3, 3));
    FAILS(size > 160000 ? MPI_ERR_TRUNCATE : MPI_SUCCESS,
          MPI_Sendrecv(sent.data(), size, MPI_PACKED, (rank + 1) % ranks, 0, received.data() + layout.origin,
                       1, layout.type, MPI_ANY_SOURCE, 0, WORLD, MPI_STATUS_IGNORE));
    assert_true(received.download() == layout.create_memory(1, 3, size));
  }
  recipe.free();
}

TEST(type_may_be_freed_during_a_transfer) {
  Recipe recipe = create_list(20000, 3, create_run(8));
  const Layout layout(recipe, 1);
  const Allocation sent(device_memory, layout.create_memory(1, 2)),
      received(device_memory, layout.create_memory(3, 3));
  MPI_Request requests[2];
  OK(MPI_Irecv(received.data() + layout.origin, 1, layout.type, MPI_ANY_SOURCE, 0, WORLD, &requests[0]));
  OK(MPI_Issend(sent.data() + layout.origin, 1, layout.type, (rank + 1) % ranks, 0, WORLD, &requests[1]));
  recipe.free();
  OK(MPI_Waitall(2, requests, MPI_STATUSES_IGNORE));
  assert_true(received.download() == layout.create_memory(1, 3));
}

// The packed data is on the last device, which is then still current while Weft uses the first.
TEST(buffers_may_be_on_different_devices) {
  int device_count = 0, position = 0;
  CALL_DRIVER("cuDeviceGetCount", (int*), &device_count);
  Recipe recipe = create_transpose(40, 40, 8);
  const Layout layout(recipe, 1);
  const Bytes expected = layout.create_packed(1, 0);
  const Allocation source(device_memory, layout.create_memory(1, 2));
  push_primary_context(device_count - 1);
  {
    const Allocation packed(device_memory, Bytes(expected.size()));
    OK(MPI_Pack(source.data() + layout.origin, 1, layout.type, packed.data(), expected.size(), &position,
                WORLD));
    assert_true(packed.download() == expected);
  }
  pop_context();
  recipe.free();
}

TEST(types_remain_valid_after_a_device_reset) {
  Recipe recipe = create_list(700, 9, create_run(8));
  const Layout layout(recipe, 1);
  for (int round = 0; round < 2; ++round) {
    check_message(layout, Mode::standard, device_memory, device_memory);
    pop_context();
    CALL_DRIVER("cuDevicePrimaryCtxReset_v2", (int), 0);
    push_primary_context(0);
  }
  recipe.free();
}

TEST(external_packing_matches_the_host) {
  Recipe recipe = create_vector(3000, 24, create_run(8));
  const Layout layout(recipe, 1);
  const Bytes expected = layout.create_packed(1, 0);
  const MPI_Aint capacity = std::ssize(expected);
  for (const auto& [memory_kind, packed_kind] : {std::pair(device_memory, device_memory),
                                                 {device_memory, host_memory},
                                                 {host_memory, device_memory}}) {
    const Allocation source(memory_kind, layout.create_memory(1, 2)),
        target(memory_kind, layout.create_memory(3, 3));
    const Allocation packed(packed_kind, Bytes(capacity));
    MPI_Aint position = 0;
    OK(MPI_Pack_external("external32", source.data() + layout.origin, 1, layout.type, packed.data(), capacity,
                         &position));
    assert_true(packed.download() == expected);
    position = 0;
    OK(MPI_Unpack_external("external32", packed.data(), capacity, &position, target.data() + layout.origin, 1,
                           layout.type));
    assert_true(target.download() == layout.create_memory(1, 3));
  }
  recipe.free();
}

TEST(serialized_type_may_be_in_device_memory) {
  Recipe recipe = create_list(50, 3, create_run(8));
  const Allocation serialized(device_memory, Bytes(4096));
  MPI_Count size = 0;
  OK(MPIX_Type_serialize(recipe.type, serialized.data(), 4096, &size));
  Recipe rebuilt = recipe;
  OK(MPIX_Type_deserialize(serialized.data(), size, &rebuilt.type));
  check_packing(Layout(rebuilt, 1), device_memory, device_memory, 0);
  OK(MPI_Type_free(&rebuilt.type));
  recipe.free();
}

// The remaining tests need the double.
int get_operation_count() { return read_driver_counter("get_operation_count"); }
void fail_next_operation() {
  reinterpret_cast<void (*)(int)>(find_driver_function("set_failing_operation"))(get_operation_count());
}

TEST(each_side_of_a_transfer_launches_one_kernel) {
  if (!is_driver_double() || getenv("TEST_IPC_FAILS") != nullptr) skip();
  Recipe recipe = create_vector(100, 4096, create_vector(100, 32, create_run(16)));
  const Layout layout(recipe, 1);
  const int initial_count = get_operation_count();
  check_packing(layout, device_memory, device_memory, 0);
  assert_int_equal(get_operation_count(), initial_count + 2);
  check_message(layout, Mode::standard, device_memory, device_memory);
  assert_int_equal(get_operation_count(), initial_count + 4);
  recipe.free();
}

// See remote_reads.sh. If the provider refuses to register the memory, the data goes through the host.
TEST(network_reads_device_memory) {
  const auto get_read_count = reinterpret_cast<int (*)()>(dlsym(RTLD_DEFAULT, "get_device_read_count"));
  if (get_read_count == nullptr) skip();
  for (Recipe recipe : {create_run(300000), create_vector(20000, 16, create_run(8))}) {
    const Layout layout(recipe, 1);
    for (const MemoryKind send_kind : {host_memory, device_memory, pool_memory}) {
      for (const MemoryKind receive_kind : {device_memory, pool_memory}) {
        const int initial_count = get_read_count();
        check_message(layout, Mode::synchronous, send_kind, receive_kind);
        if (send_kind != host_memory || recipe.children.empty())
          assert_true(get_read_count() > initial_count);
      }
    }
    for (int failing_rank = 0; failing_rank < ranks; ++failing_rank) {
      if (rank == failing_rank) setenv("TEST_REGISTRATION_FAILS", "1", 1);
      check_message(layout, Mode::synchronous, device_memory, device_memory);
      unsetenv("TEST_REGISTRATION_FAILS");
    }
    recipe.free();
  }
}

TEST(driver_failure_is_an_error_of_its_operation) {
  if (!is_driver_double()) skip();
  const auto assert_driver_error = [](int code) {
    FAILS(MPI_ERR_OTHER, code);
    assert_message(code, "failed with CUDA_ERROR_LAUNCH_FAILED");
  };
  const int next = (rank + 1) % ranks;
  for (const int size : {8, 5000, 500000}) {
    Recipe recipe = create_run(size);
    const Allocation device(pool_memory, Bytes(size));  // which the sender must copy
    Bytes host(size);
    int position = 0;
    fail_next_operation();
    assert_driver_error(MPI_Pack(device.data(), size, MPI_BYTE, host.data(), size, &position, WORLD));
    assert_int_equal(position, 0);
    fail_next_operation();
    assert_driver_error(MPI_Send(device.data(), size, MPI_BYTE, next, 0, WORLD));

    MPI_Request request;
    fail_next_operation();
    OK(MPI_Irecv(device.data(), size, MPI_BYTE, MPI_ANY_SOURCE, 0, WORLD, &request));
    OK(MPI_Send(host.data(), size, MPI_BYTE, next, 0, WORLD));
    assert_driver_error(MPI_Wait(&request, MPI_STATUS_IGNORE));
    check_message(Layout(recipe, 1), Mode::standard, device_memory, device_memory);
    recipe.free();
  }
}

__attribute__((constructor)) void load_driver_before_init() { load_driver(); }

}  // namespace

RUN_TESTS(cmocka_unit_test(set_up), cmocka_unit_test(random_types_match_the_model),
          cmocka_unit_test(every_word_size_and_node_kind_matches_the_model),
          cmocka_unit_test(data_may_exceed_the_staging_buffer),
          cmocka_unit_test(short_and_truncated_messages_write_only_their_bytes),
          cmocka_unit_test(type_may_be_freed_during_a_transfer),
          cmocka_unit_test(buffers_may_be_on_different_devices),
          cmocka_unit_test(types_remain_valid_after_a_device_reset),
          cmocka_unit_test(external_packing_matches_the_host),
          cmocka_unit_test(serialized_type_may_be_in_device_memory),
          cmocka_unit_test(each_side_of_a_transfer_launches_one_kernel),
          cmocka_unit_test(network_reads_device_memory),
          cmocka_unit_test(driver_failure_is_an_error_of_its_operation))
