// Remote reads of device memory, with FI_HMEM.
#include <algorithm>

#include "fabric_process.hpp"

namespace weft {
namespace {

constexpr Network::Options with_device{.may_use_device_memory = true};

bool can_read_device_memory(const char* provider, std::uint64_t features, const Network::Options& options) {
  mock.names = {provider};
  mock.features = features;
  mock.registration_mode = strictest_mode & ~FI_MR_LOCAL;  // which efa is not offered
  const Process process({1, 0}, 0, options);
  const Capabilities& capabilities = process.network->get_capabilities();
  assert_int_equal(capabilities.min_remote_read_size < max_count,
                   options.rdma_policy != Network::RdmaPolicy::never);
  return capabilities.min_device_read_size < max_count;
}

void device_memory_needs_a_device_and_a_provider(void**) {
  constexpr std::uint64_t host_features = FI_RMA | FI_ATOMIC | FI_MULTI_RECV,
                          features = host_features | FI_HMEM;
  for (const char* provider : {"cxi", "efa", "verbs;ofi_rxm"}) {
    assert_true(can_read_device_memory(provider, features, with_device));
    assert_false(can_read_device_memory(provider, host_features, with_device));
    assert_false(can_read_device_memory(provider, features, {}));
    assert_false(can_read_device_memory(
        provider, features, {.rdma_policy = Network::RdmaPolicy::never, .may_use_device_memory = true}));
  }
  assert_false(can_read_device_memory("tcp;ofi_rxm", features, with_device));
}

// The sizes are below that of a buffered read, and above max_msg_size.
void device_memory_is_registered_on_both_sides(void**) {
  mock.features |= FI_HMEM;
  for (const int registration_mode : {strictest_mode, 0}) {
    for (const Count size : {Count{8}, Count{5 << 20}}) {
      std::vector<Byte> memory(2 * size);
      const LocalRun source = LocalRun(memory).first(size), target = LocalRun(memory).last(size);
      for (Count i = 0; i < size; ++i) source[i] = static_cast<Byte>(i % 251 + 1);
      mock.device_memory = memory;
      mock.registration_mode = registration_mode;
      Process sender({1, 0}, 0, with_device), receiver({2, 0}, 0, with_device);
      establish(sender, receiver);
      const auto region = sender.connection->register_device_memory(source, MockProvider::device_ordinal);
      const TransferSegment segment{target.data(), region->runs[0], MockProvider::device_ordinal};
      assert_true(receiver.connection->read({&segment, 1}, receiver) == TransferState::pending);
      poll_until({&sender, &receiver}, [&] { return receiver.transfer_count == 1; });
      assert_true(std::ranges::equal(source, target));

      mock.max_registration_size = 0;
      assert_null(sender.connection->register_device_memory(source, MockProvider::device_ordinal).get());
      assert_true(receiver.connection->read({&segment, 1}, receiver) == TransferState::declined);
      mock.max_registration_size = SIZE_MAX;
    }
  }
  assert_int_equal(mock.registration_count, 0);
}

}  // namespace

int run_device_memory_tests() {
  const CMUnitTest tests[] = {
      cmocka_unit_test_setup(device_memory_needs_a_device_and_a_provider, reset_mock),
      cmocka_unit_test_setup(device_memory_is_registered_on_both_sides, reset_mock),
  };
  return cmocka_run_group_tests(tests, nullptr, nullptr);
}

}  // namespace weft
