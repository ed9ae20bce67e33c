// The optional features of providers: remote access, inject, multi-receive buffers and several NICs.
#include <cstdlib>
#include <filesystem>
#include <fstream>
#include <random>
#include <thread>

#include "fabric_process.hpp"
#include "transport/fabric/nic.hpp"

namespace weft {
namespace {

using RdmaPolicy = Network::RdmaPolicy;

struct Mode {
  const char* provider;
  int registration_mode, optional_registration_mode;
  std::size_t iov_limit, max_atomic_count;

  void apply() const {
    mock.names = {provider};
    mock.registration_mode = registration_mode;
    mock.optional_registration_mode = optional_registration_mode;
    mock.iov_limit = iov_limit;
    mock.max_atomic_count = max_atomic_count;
  }
};

constexpr Mode cxi{"cxi", FI_MR_ALLOCATED | FI_MR_ENDPOINT, FI_MR_PROV_KEY, 1, 1};
constexpr Mode efa{"efa", FI_MR_ALLOCATED | FI_MR_VIRT_ADDR | FI_MR_PROV_KEY, FI_MR_LOCAL, 4, 1000};
constexpr Mode verbs{"verbs;ofi_rxm", strictest_mode & ~FI_MR_ENDPOINT, 0, 1, 1000};
constexpr Mode tcp{"tcp", 0, 0, 4, 16};
constexpr Mode modes[] = {cxi, efa, verbs, tcp, {"mock", strictest_mode, 0, 3, 2}};

constexpr Network::Options forced_rdma{.rdma_policy = RdmaPolicy::always};

std::vector<Byte> create_random_bytes(std::mt19937& random, Count size) {
  std::vector<Byte> bytes(size);
  for (Count i = 0; i < size; i += 61) bytes[i] = static_cast<Byte>(random());
  return bytes;
}

// The window is cut into ranges at random, and runs of them form transfers. One range exceeds max_msg_size.
void reads_and_writes_match_a_model(void**) {
  constexpr Count size = 6 << 20;
  std::mt19937 random(1);
  for (const Mode& mode : modes) {
    mode.apply();
    Process origin({1, 0}), target({2, 0});
    origin.connect(target);
    std::vector<Byte> window = create_random_bytes(random, size), buffer = create_random_bytes(random, size);
    std::vector<Byte> expected = window;
    const auto region = target.network->register_window(window);
    int count = 0;
    for (Count offset = 0; offset < size; ++count) {
      const Count begin = offset;
      std::vector<TransferSegment> segments;
      for (auto remaining = 1 + random() % 6; remaining > 0 && offset < size; --remaining) {
        const Count length = offset == 0 ? 5 << 20 : 1 + static_cast<Count>(random() % (1 << random() % 15));
        segments.push_back({&buffer[offset], region->runs[0].slice(offset, std::min(length, size - offset))});
        offset += segments.back().remote.size;
      }
      const bool is_write = random() % 2 == 0;
      if (is_write) std::copy(&buffer[begin], buffer.data() + offset, &expected[begin]);
      assert_true((is_write ? origin.connection->write(segments, origin)
                            : origin.connection->read(segments, origin)) == TransferState::pending);
      if (random() % 16 == 0) origin.network->poll();
    }
    poll_until({&origin, &target}, [&] { return origin.transfer_count == count; });
    assert_true(window == expected && buffer == expected);
    const Network::Statistics& statistics = origin.network->statistics;
    assert_int_equal(statistics.read_count + statistics.write_count, count);
    assert_int_equal(statistics.frames_in_flight, 0);
  }
  assert_int_equal(mock.registration_count, 0);
}

void a_short_write_copies_its_data(void**) {
  Process origin({1, 0}), target({1, 1});
  origin.connect(target);
  std::vector<Byte> window(max_copied_write_size), data(max_copied_write_size, Byte{7});
  const auto region = target.network->register_window(window);
  const TransferSegment segment{data.data(), region->runs[0]};
  origin.connection->write({&segment, 1}, origin);
  std::ranges::fill(data, Byte{9});
  poll_until({&origin, &target}, [&] { return origin.transfer_count == 1; });
  assert_int_equal(std::ranges::count(window, Byte{7}), max_copied_write_size);
}

template <class Word>
Word apply_atomic(AtomicOpcode opcode, Word value, Word operand, Word expected) {
  const Word results[] = {value,
                          operand,
                          value + operand,
                          value & operand,
                          value | operand,
                          value ^ operand,
                          value == expected ? operand : value};
  return results[static_cast<int>(opcode)];
}

template <class Word>
void check_atomics(Process& origin, Process& target) {
  constexpr Count word_count = 8, operation_count = 300, word_size = sizeof(Word);
  using Words = std::array<Word, word_count>;
  std::mt19937_64 random(word_size);
  Words window{}, model{};
  std::vector<Words> results(operation_count), expected_results(operation_count);
  const auto region = target.network->register_window(std::as_writable_bytes(std::span(window)));
  const Count max_count =
      std::max<Count>(origin.connection->get_capabilities().max_atomic_size / word_size, 1);
  origin.transfer_count = 0;
  for (Count i = 0; i < operation_count; ++i) {
    const auto opcode = static_cast<AtomicOpcode>(random() % 7);
    const Count first = static_cast<Count>(random() % word_count);
    const Count count = 1 + static_cast<Count>(random() % std::min(max_count, word_count - first));
    Words operands{}, compared{};
    for (Count k = 0; k < count; ++k) {
      operands[k] = static_cast<Word>(random());
      compared[k] = model[first + k] + random() % 2;
      expected_results[i][k] =
          std::exchange(model[first + k], apply_atomic(opcode, model[first + k], operands[k], compared[k]));
    }
    origin.connection->start_atomic(
        {opcode, word_size, region->runs[0].slice(first * word_size, count * word_size),
         reinterpret_cast<Byte*>(&operands), reinterpret_cast<Byte*>(&compared),
         reinterpret_cast<Byte*>(&results[i])},
        origin);
  }
  poll_until({&origin, &target}, [&] { return origin.transfer_count == operation_count; });
  assert_true(window == model && results == expected_results);
}

void atomics_take_effect_in_order(void**) {
  for (const Mode& mode : modes) {
    mode.apply();
    Process origin({1, 0}, 0, forced_rdma), target({1, 1}, 0, forced_rdma);
    origin.connect(target);
    check_atomics<std::uint32_t>(origin, target);
    check_atomics<std::uint64_t>(origin, target);
    assert_int_equal(origin.network->statistics.atomic_count, 600);
  }
}

void capabilities_follow_the_provider_and_the_setting(void**) {
  struct Case {
    Mode mode;
    std::uint64_t features;
    RdmaPolicy policy;
    Count min_read_size, min_window_size;
    AtomicsPolicy atomics;
  };
  constexpr std::uint64_t all = FI_RMA | FI_ATOMIC | FI_MULTI_RECV;
  using enum AtomicsPolicy;
  for (const Case& test : {Case{cxi, all, RdmaPolicy::automatic, 64 << 10, 1, on_hint},
                           Case{cxi, all, RdmaPolicy::never, max_count, max_count, never},
                           Case{efa, all, RdmaPolicy::automatic, 64 << 10, 1, never},
                           Case{verbs, all, RdmaPolicy::always, 1, 1, always},
                           Case{tcp, FI_RMA, RdmaPolicy::automatic, 64 << 10, 32 << 10, never},
                           Case{tcp, FI_RMA, RdmaPolicy::always, 1, 1, never},
                           Case{cxi, 0, RdmaPolicy::always, max_count, max_count, never}}) {
    test.mode.apply();
    mock.features = test.features;
    Process process({1, 0}, 0, {.rdma_policy = test.policy});
    const Capabilities& capabilities = process.network->get_capabilities();
    assert_int_equal(capabilities.min_remote_read_size, test.min_read_size);
    assert_int_equal(capabilities.min_window_transfer_size, test.min_window_size);
    assert_true(capabilities.atomics_policy == test.atomics);
    // efa keeps its registration cache only if Weft does not offer to register.
    assert_int_equal(mock.registration_count > 0, (test.mode.registration_mode & FI_MR_LOCAL) != 0);
  }
}

void unregistrable_memory_is_declined(void**) {
  std::vector<Byte> data(2 << 20);
  Process a({1, 0}), b({1, 1});
  a.connect(b);
  const auto region = b.network->register_window(data);
  const int registration_count = mock.registration_count;
  mock.max_registration_size = 1 << 20;
  const LocalRun runs[] = {LocalRun(data).first(1 << 20), data};
  assert_null(a.connection->register_memory(runs).get());
  assert_null(a.network->register_window(data).get());
  const TransferSegment segments[] = {{data.data(), region->runs[0].slice(0, 1 << 20)},
                                      {data.data(), region->runs[0]}};
  assert_true(a.connection->read(segments, a) == TransferState::declined);
  assert_int_equal(mock.registration_count, registration_count);
  mock.max_registration_size = 0;
  assert_fails(ErrorClass::no_mem, "ulimit -l", [] { Process({1, 2}); });
}

void an_access_that_the_target_refuses_fails_the_connection(void**) {
  for (const bool is_deregistered : {false, true}) {
    Process a({1, 0}), b({2, 0});
    establish(a, b);
    std::vector<Byte> data(transfer_size), buffer(transfer_size, Byte{7});
    const LocalRun run = data;
    auto region = b.connection->register_memory({&run, 1});
    const TransferSegment segment{buffer.data(), region->runs[0]};
    if (is_deregistered) region.reset();
    is_deregistered ? a.connection->read({&segment, 1}, a) : a.connection->write({&segment, 1}, a);
    assert_reports_failure({&a}, "an access to its memory failed");
    assert_int_equal(a.transfer_count + std::ranges::count(data, Byte{7}), 0);
  }
}

void release_waits_until_no_read_uses_the_memory(void**) {
  for (const bool is_sender : {true, false}) {
    Process sender({1, 0}), reader({2, 0});
    establish(sender, reader);
    std::vector<Byte> data(transfer_size, Byte{7}), buffer(transfer_size);
    mock.stalls_accesses = true;
    mock.access_count = 0;
    const auto region = start_read(sender, data, reader, buffer);
    poll_until({&reader}, [] { return mock.access_count == 1; });
    mock.stalls_accesses = false;
    std::jthread other_process([&](const std::stop_token& token) {
      while (!token.stop_requested()) (is_sender ? reader : sender).network->poll();
    });
    (is_sender ? sender : reader).release();
    const std::vector<Byte> received = buffer;
    other_process = {};
    assert_int_equal(std::ranges::count(received, Byte{7}), transfer_size);
    poll_until({&sender, &reader}, [&] { return sender.finalize_count + reader.finalize_count == 1; });
    assert_int_equal(reader.transfer_count, is_sender);
  }
}

// The region also outlives its network, as that of a window that is never freed does.
void release_does_not_wait_for_a_read_from_an_exited_peer(void**) {
  std::vector<Byte> data(transfer_size), buffer(transfer_size);
  Process a({1, 0}, second), b({2, 0});
  establish(a, b);
  mock.stalls_accesses = true;
  const auto region = start_read(b, data, a, buffer);
  poll_until({&a}, [] { return mock.access_count == 1; });
  b.network.reset();
  a.release();
  const std::size_t registered_size = mock.registered_size;
  poll_until({&a}, [&] { return a.network->statistics.connection_count == 0; });
  assert_true(a.network->is_drained());
  assert_true(mock.registered_size + buffer.size() <= registered_size);
}

void short_packets_are_injected_within_a_job(void**) {
  for (const char* provider : {"cxi", "mock"}) {
    for (const std::uint64_t job : {1, 2}) {
      mock.names = {provider};
      Process a({1, 0}), b({job, 1});
      establish(a, b);
      b.send(8);
      deliver_all(a, b);
      mock.inject_count = 0;
      const Count earlier_count = a.network->statistics.inject_count;
      for (const Count length : {0, 64, 65}) {
        a.send(length);
        deliver_all(a, b);
      }
      assert_int_equal(mock.inject_count, job == 1 && mock.names[0] == "cxi" ? 2 : 0);
      assert_int_equal(a.network->statistics.inject_count - earlier_count, mock.inject_count);
      mock.packet_count = 0;
      for (int count = 0; count < 1000; ++count) a.send(8);
      deliver_all(a, b);
      assert_in_range(mock.packet_count, 1, 200);
    }
  }
}

void multi_receive_buffers_are_reused(void**) {
  for (const Mode& mode : {cxi, efa}) {
    mode.apply();
    mock.multi_receive_count = 0;
    Process a({1, 0}), b({1, 1});
    a.connect(b);
    std::mt19937 random(1);
    while (a.sent_count < 1500)
      poll_until({&a, &b}, [&] { return a.send(static_cast<Count>(random() % (1 << random() % 19))); });
    deliver_all(a, b);
    assert_in_range(mock.multi_receive_count, 12, 40);
  }
}

void a_payload_is_sent_in_place_until_local_completion(void**) {
  tcp.apply();
  Process a({1, 0}), b({2, 0});
  establish(a, b);
  for (const std::uint32_t length : {20'000, 20'001}) {
    const std::vector<Byte> payload(length, static_cast<Byte>(a.sent_count));
    assert_true(
        a.connection->try_send_in_place({.length = length, .words = {a.sent_count++}}, payload.data()));
    assert_false(a.is_locally_complete());
    a.send(8);
    deliver_all(a, b);
  }
}

void ranks_take_turns_among_equal_nics(void**) {
  mock.nic_types = {"InfiniBand", "Ethernet", "InfiniBand"};
  for (int rank = 0; rank < 4; ++rank) {
    const Process process({1, 0}, 0, {.local_rank = rank});
    assert_string_equal(mock.nic_name.c_str(), rank % 2 == 0 ? "nic0" : "nic2");
  }
}

void queues_are_sized_from_the_job(void**) {
  for (const int job_size : {2, 4000}) {
    unsetenv("FI_UNIVERSE_SIZE");
    unsetenv("FI_OFI_RXM_USE_SRX");
    const Process process({1, 0}, 0, {.job_size = job_size});
    assert_int_equal(std::stoi(std::getenv("FI_UNIVERSE_SIZE")), job_size + 64);
    assert_int_equal(std::getenv("FI_OFI_RXM_USE_SRX") != nullptr, job_size == 4000);
    assert_in_range(mock.completion_queue_size, job_size, 12 * job_size + 1024);
  }
  setenv("FI_UNIVERSE_SIZE", "5", 1);
  const Process process({1, 0});
  assert_string_equal(std::getenv("FI_UNIVERSE_SIZE"), "5");
}

struct Sysfs {
  Sysfs() = default;
  Sysfs(const Sysfs&) = delete;
  ~Sysfs() { std::filesystem::remove_all(root); }

  void write_file(const std::filesystem::path& name, const char* text) const {
    std::filesystem::create_directories(root / name.parent_path());
    std::ofstream(root / name) << text << '\n';
  }

  std::filesystem::path root =
      std::filesystem::temp_directory_path() / ("weft-sysfs-" + std::to_string(getpid()));
};

void the_nearest_nic_has_most_of_the_affinity(void**) {
  const Sysfs sysfs;
  const std::string nics[] = {"0000:01:00.0", "0000:81:00.0", "0000:82:00.0", "0000:ff:00.0"};
  sysfs.write_file("bus/pci/devices/0000:01:00.0/local_cpulist", "0-3,8,2000-2100");
  sysfs.write_file("bus/pci/devices/0000:81:00.0/local_cpulist", "4-7,9");
  sysfs.write_file("bus/pci/devices/0000:82:00.0/local_cpulist", "4-7,9");
  const auto find = [&](std::initializer_list<int> processors, int local_rank) {
    cpu_set_t affinity[2] = {};
    for (const int processor : processors) CPU_SET_S(processor, sizeof affinity, affinity);
    return fabric::find_nearest_nic(nics, affinity, local_rank, sysfs.root);
  };
  assert_int_equal(find({8}, 1), 0);
  assert_int_equal(find({2047}, 1), 0);
  assert_int_equal(find({3, 4, 9}, 4), 1);
  assert_int_equal(find({7}, 5), 2);
  assert_int_equal(find({3, 4}, 3), 0);
  assert_int_equal(find({10}, 3), 3);
}

void only_an_active_rdma_port_is_found(void**) {
  const Sysfs sysfs;
  assert_true(fabric::find_active_rdma_port(sysfs.root).empty());
  sysfs.write_file("class/infiniband/mlx5_0/ports/1/state", "1: DOWN");
  sysfs.write_file("class/infiniband/mlx5_1/ports/1/state", "5: ACTIVE_DEFER");
  assert_true(fabric::find_active_rdma_port(sysfs.root).empty());
  sysfs.write_file("class/infiniband/mlx5_1/ports/2/state", "4: ACTIVE");
  const std::string port = fabric::find_active_rdma_port(sysfs.root);
  assert_string_equal(port.c_str(), "mlx5_1 port 2");
}

}  // namespace

int run_feature_tests() {
#define TEST(name) cmocka_unit_test_setup(name, reset_mock)
  const CMUnitTest tests[] = {
      TEST(reads_and_writes_match_a_model),
      TEST(a_short_write_copies_its_data),
      TEST(atomics_take_effect_in_order),
      TEST(capabilities_follow_the_provider_and_the_setting),
      TEST(unregistrable_memory_is_declined),
      TEST(an_access_that_the_target_refuses_fails_the_connection),
      TEST(release_waits_until_no_read_uses_the_memory),
      TEST(release_does_not_wait_for_a_read_from_an_exited_peer),
      TEST(short_packets_are_injected_within_a_job),
      TEST(multi_receive_buffers_are_reused),
      TEST(a_payload_is_sent_in_place_until_local_completion),
      TEST(ranks_take_turns_among_equal_nics),
      TEST(queues_are_sized_from_the_job),
      TEST(the_nearest_nic_has_most_of_the_affinity),
      TEST(only_an_active_rdma_port_is_found),
  };
  return cmocka_run_group_tests(tests, nullptr, nullptr);
}

}  // namespace weft
