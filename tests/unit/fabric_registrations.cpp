// Weft's registration cache, and the choice of libfabric's.
#include <sys/wait.h>

#include <cstdlib>
#include <random>

#include "fabric_process.hpp"
#include "transport/fabric/registration_cache.hpp"

namespace weft {
namespace {

// Returns true if that took a new registration.
bool register_run(Process& process, LocalRun run) {
  const Count count = process.network->statistics.registration_count;
  assert_non_null(process.connection->register_memory({&run, 1}).get());
  return process.network->statistics.registration_count > count;
}

// The model knows the largest run that has been registered at each address of each stable block.
void the_cache_matches_a_model(void**) {
  constexpr Count block_count = 6, block_size = 64;
  std::vector<Byte> memory((block_count + 1) * block_size);
  std::mt19937 random(1);
  Process a({1, 0}), b({1, 1});
  a.connect(b);
  const int base_count = mock.registration_count;
  std::map<Count, std::map<Count, Count>> model;
  for (int step = 0; step < 5000; ++step) {
    const auto block = static_cast<Count>(random() % block_count);
    const LocalRun rest = LocalRun(memory).subspan(block * block_size);
    if (const auto action = random() % 10; action == 0) {
      a.network->add_stable_memory(rest.first(block_size));
      model.try_emplace(block);
    } else if (action == 1) {
      a.network->remove_stable_memory(rest.data());
      model.erase(block);
    } else {
      const auto offset = static_cast<Count>(random() % 4 * 16), size = static_cast<Count>(1 + random() % 40);
      const bool is_stable = model.contains(block) && offset + size <= block_size;
      const bool is_hit = is_stable && model[block][offset] >= size;
      assert_int_equal(register_run(a, rest.subspan(offset, size)), !is_hit);
      if (is_stable && !is_hit) model[block][offset] = size;
    }
    Count cached_count = 0;
    for (const auto& [index, sizes] : model) cached_count += std::ssize(sizes);
    assert_int_equal(mock.registration_count - base_count, cached_count);
  }
}

void cached_registrations_carry_transfers(void**) {
  std::vector<Byte> data(transfer_size), buffer(transfer_size);
  Process sender({1, 0}), reader({1, 1});
  establish(sender, reader);
  sender.network->add_stable_memory(data);
  reader.network->add_stable_memory(buffer);
  for (int round = 1; round <= 3; ++round) {
    std::ranges::fill(data, static_cast<Byte>(round));
    const auto region = start_read(sender, data, reader, buffer);
    if (round == 3) sender.network->remove_stable_memory(data.data());
    poll_until({&sender, &reader}, [&] { return reader.transfer_count == round; });
    assert_true(buffer == data);
  }
  assert_int_equal(sender.network->statistics.registration_count, 1);
  assert_int_equal(reader.network->statistics.registration_count, 1);
}

void a_window_is_stable_only_while_it_is_marked_and_registered(void**) {
  std::vector<Byte> memory(transfer_size);
  Process a({1, 0}), b({1, 1});
  a.connect(b);
  const int base_count = mock.registration_count;
  auto region = a.network->register_window(memory);
  assert_true(register_run(a, memory) && register_run(a, memory));
  region->mark_stable();
  assert_true(register_run(a, memory) && !register_run(a, memory));
  region.reset();
  assert_int_equal(mock.registration_count, base_count);
  assert_true(register_run(a, memory) && register_run(a, memory));
}

void the_cache_is_bounded(void**) {
  using Tuning = TuningProfile::Fabric;
  std::vector<Byte> memory(transfer_size);
  Process a({1, 0}), b({1, 1});
  a.connect(b);
  a.network->add_stable_memory(memory);
  const int base_count = mock.registration_count;
  const std::size_t base_size = mock.registered_size;
  for (const Count size : {Count{1}, transfer_size / 2}) {
    for (Count offset = 0; offset < 2 * Tuning::max_cached_registration_count; ++offset) {
      assert_true(register_run(a, LocalRun(memory).subspan(offset, size)));
      assert_in_range(mock.registration_count - base_count, 1, Tuning::max_cached_registration_count);
      assert_in_range(mock.registered_size - base_size, 1, Tuning::max_registration_overlap * transfer_size);
    }
  }
}

void a_refusal_a_fork_and_a_failure_clear_the_cache(void**) {
  std::vector<Byte> memory(transfer_size), unregistrable(2 << 20);
  Process a({1, 0}), b({2, 0});
  establish(a, b);
  a.network->add_stable_memory(memory);
  assert_true(register_run(a, memory) && !register_run(a, memory));

  mock.max_registration_size = 1 << 20;
  assert_null(a.network->register_window(unregistrable).get());
  assert_true(register_run(a, memory) && !register_run(a, memory));

  const pid_t child = fork();
  if (child == 0) _exit(0);
  assert_int_equal(waitpid(child, nullptr, 0), child);
  assert_true(register_run(a, memory) && !register_run(a, memory));

  mock.packets_to_fail = 1;
  a.send(8);
  assert_reports_failure({&a}, "a send to it failed");
  assert_true(register_run(a, memory));
}

void the_providers_cache_needs_a_sound_or_chosen_monitor(void**) {
  assert_true(fabric::has_kernel_cache_monitor(FI_VERSION(2, 1), "/dev/null"));
  assert_false(fabric::has_kernel_cache_monitor(FI_VERSION(1, 22), "/dev/null"));
  assert_false(fabric::has_kernel_cache_monitor(FI_VERSION(2, 1), "/dev/null/missing"));
  for (const bool is_chosen : {true, false}) {
    unsetenv("FI_MR_CACHE_MAX_COUNT");
    is_chosen ? setenv("FI_MR_CACHE_MONITOR", "memhooks", 1) : unsetenv("FI_MR_CACHE_MONITOR");
    const Process process({1, 0});
    const char* max_cached_count = std::getenv("FI_MR_CACHE_MAX_COUNT");
    assert_int_equal(max_cached_count == nullptr,
                     is_chosen || fabric::has_kernel_cache_monitor(fi_version()));
    if (max_cached_count != nullptr) assert_string_equal(max_cached_count, "0");
  }
}

}  // namespace

int run_registration_tests() {
#define TEST(name) cmocka_unit_test_setup(name, reset_mock)
  const CMUnitTest tests[] = {
      TEST(the_cache_matches_a_model),
      TEST(cached_registrations_carry_transfers),
      TEST(a_window_is_stable_only_while_it_is_marked_and_registered),
      TEST(the_cache_is_bounded),
      TEST(a_refusal_a_fork_and_a_failure_clear_the_cache),
      TEST(the_providers_cache_needs_a_sound_or_chosen_monitor),
  };
  return cmocka_run_group_tests(tests, nullptr, nullptr);
}

}  // namespace weft
