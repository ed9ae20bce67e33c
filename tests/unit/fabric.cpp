// The libfabric transport, on a mock provider.
#include <malloc.h>

#include <cstdlib>
#include <filesystem>

#include "fabric_process.hpp"

using namespace weft;

namespace {

Count count_descriptors() {
  return std::ranges::distance(std::filesystem::directory_iterator("/proc/self/fd"));
}

void assert_ranking(const char* requested, const char* expected) {
  char line[300];
  setenv("FI_PROVIDER", requested, 1);
  weft_list_providers(line, sizeof line);
  unsetenv("FI_PROVIDER");
  std::string names = std::strchr(line, ':') + 2;
  for (std::size_t index; (index = names.find(" (nic)")) != std::string::npos;) names.erase(index, 6);
  assert_string_equal(names.c_str(), expected);
}

void providers_are_ranked(void**) {
  mock.names = {"shm",   "psm3",          "sockets", "tcp;ofi_rxm", "tcp;ofi_rxm",
                "novel", "verbs;ofi_rxm", "net",     "cxi"};
  assert_ranking("", "cxi, verbs;ofi_rxm, novel, net, tcp;ofi_rxm, psm3, sockets, shm");
  mock.names = {"tcp;ofi_rxm", "tcp", "sockets"};
  assert_ranking("^shm", "tcp, tcp;ofi_rxm, sockets");
  assert_ranking("sockets, tcp;ofi_rxm", "sockets, tcp;ofi_rxm, tcp");
  mock.names = {};
  assert_ranking("", "none");
  assert_fails(ErrorClass::other, "no provider", [] { Process({1, 0}); });
}

void workarounds_follow_the_capability_record(void**) {
  struct Expected {
    const char* provider;
    int wait_object_request_count;
    Count chunk_size;
    bool has_connect_handshake;
  };
  for (const Expected& expected :
       {Expected{"tcp", 1, 255 << 10, true}, Expected{"psm3", 0, 256 << 10, false},
        Expected{"cxi", 0, 256 << 10, false}, Expected{"novel", 0, 256 << 10, true}}) {
    mock.names = {expected.provider};
    mock.wait_object_request_count = 0;
    Process a({1, 0});
    assert_int_equal(mock.wait_object_request_count, expected.wait_object_request_count);
    Process b({1, 1});
    a.connect(b);
    assert_int_equal(a.connection->get_chunk_size(1 << 30, 0), expected.chunk_size);
    // Only a SYN is small enough to be the first packet when a large frame is queued.
    mock.packets_to_drop = all_packets;
    mock.packet_count = 0;
    a.send(5000);
    poll_until({&a}, [&] { return a.is_locally_complete() || mock.packet_count >= 2; });
    assert_int_equal(!a.is_locally_complete(), expected.has_connect_handshake);
  }
}

// The second process is of another job, and learns the first one's address only from its packets.
void frames_arrive_in_every_registration_mode(void**) {
  for (const int mode : {0, int{FI_MR_LOCAL}, strictest_mode & ~FI_MR_ENDPOINT, strictest_mode}) {
    mock.registration_mode = mode;
    mock.names = {mode == FI_MR_LOCAL ? "cxi" : "mock"};
    Process a({1, 0}), b({2, 0});
    a.connect(b);
    unsigned seed = mode;
    for (int step = 0; step < 4000; ++step) {
      Process& process = rand_r(&seed) % 2 == 0 ? a : b;
      const Count length = rand_r(&seed) % (1 << rand_r(&seed) % 21);
      if (process.connection == nullptr || rand_r(&seed) % 8 == 0 ||
          !process.send(process.connection->get_chunk_size(length, 0))) {
        process.network->poll();
      }
    }
    deliver_all(a, b);
    assert_true(a.received_count > 100 && b.received_count > 100);
  }
  assert_int_equal(mock.registration_count, 0);
}

void a_failed_allocation_in_a_poll_fails_only_the_connection(void**) {
  Process a({1, 0}), b({2, 0});
  a.connect(b);
  mock.max_registration_size = 0;
  assert_reports_failure({&a}, "ulimit -l");
}

void idle_connections_hold_no_buffers_and_few_descriptors(void**) {
  Process a({1, 0}), b({1, 1});
  const int registration_count = mock.registration_count;
  const Count descriptor_count = count_descriptors();
  for (int rank = 1; rank < 1000; ++rank) a.network->connect({1, rank}, b.network->get_address());
  assert_int_equal(mock.registration_count, registration_count);
  assert_int_equal(mock.packet_count, 0);
  assert_in_range(count_descriptors() - descriptor_count, 0, 64);
}

void a_burst_is_coalesced_and_sent_without_a_poll(void**) {
  Process a({1, 0}), b({1, 1});
  a.connect(b);
  while (a.sent_count < 1000) a.send(8);
  poll_until({&b}, [&] { return b.received_count == 1000; });
  assert_in_range(mock.packet_count, 1, 200);
}

void credits_bound_the_data_in_flight(void**) {
  constexpr Count length = 100'000;
  Process a({1, 0}), b({1, 1});
  establish(a, b);
  mock.packets_to_drop = all_packets;
  poll_until({&a}, [&] { return !a.send(length) && a.is_locally_complete() && !a.send(length); });
  assert_in_range(a.sent_count * length, 7 << 20, 9 << 20);
}

void a_packet_without_the_key_is_dropped(void**) {
  Process a({1, 0}), b({1, 1}), impostor({1, 0});
  std::string wrong_address = b.network->get_address();
  wrong_address[0] = wrong_address[0] == '0' ? '1' : '0';
  impostor.on_connect(impostor.network->connect(b.id, wrong_address));
  impostor.send(100);
  poll_until({&impostor, &b}, [&] { return mock.packet_count >= 2; });
  assert_false(impostor.is_locally_complete());
  assert_int_equal(b.received_count, 0);
  assert_null(b.network->find(impostor.id));
  establish(a, b);
  assert_fails(ErrorClass::other, "cannot be used", [&] { a.network->connect({1, 5}, "nonsense"); });
}

void an_exited_peer_is_reported_without_a_timeout(void**) {
  Process a({1, 0}), b({2, 3});
  establish(a, b);
  b.network.reset();
  assert_reports_failure({&a}, "its process has exited");
}

// The peer runs and replies to probes, but they take another network.
void a_peer_that_is_cut_off_times_out(void**) {
  Process a({1, 0}, 200 * millisecond), b({1, 1});
  establish(a, b);
  poll_for({&a}, 500 * millisecond);
  assert_true(a.failure.empty());
  mock.packets_to_drop = all_packets;
  assert_reports_failure({&a}, "has not responded within WEFT_PEER_TIMEOUT");
}

void a_peer_learns_that_its_connection_was_freed(void**) {
  Process a({1, 0}, 100 * millisecond), b({2, 0});
  establish(a, b);
  mock.packets_to_drop = all_packets;
  assert_reports_failure({&a}, "has not responded");
  a.release();
  poll_until({&a}, [&] { return a.network->statistics.connection_count == 0; });
  mock.packets_to_drop = 0;
  assert_reports_failure({&b, &a}, "it has reset the connection");
  assert_null(a.connection);
}

// As when a provider reconnects silently. Only the data packet is large enough to be dropped.
void a_missing_packet_is_an_error_though_the_peer_responds(void**) {
  for (const bool is_fin_sent : {false, true}) {
    Process a({1, 0}), b({2, 0}, 100 * millisecond);
    establish(a, b);
    mock.min_dropped_size = 1000;
    mock.packets_to_drop = 1;
    a.send(5000);
    poll_until({&a}, [&] { return a.is_locally_complete(); });
    if (is_fin_sent) a.network->begin_close();
    assert_reports_failure({&b, &a}, "packets have not arrived");
    assert_int_equal(b.finalize_count, 0);
  }
}

// As when both sides connect at once, and the provider drops the connection that it had made.
void the_connect_handshake_survives_dropped_and_failed_packets(void**) {
  for (int faults = 1; faults < 9; ++faults) {
    Process a({1, 0}), b({2, 0});
    a.connect(b);
    b.connect(a);
    mock.packets_to_drop = faults % 3;
    mock.packets_to_fail = faults / 3;
    a.send(8);
    b.send(100'000);
    deliver_all(a, b);
    assert_int_equal(mock.packets_to_drop + mock.packets_to_fail, 0);
  }
}

void a_peer_that_refuses_every_syn_is_lost(void**) {
  Process a({1, 0}), b({2, 0});
  a.connect(b);
  mock.packets_to_fail = all_packets;
  a.send(8);
  assert_reports_failure({&a}, "a send to it failed");
}

// Once the peer has acknowledged the data, or if there was hardly any, the wait for its FIN times out.
void a_process_waits_for_the_reply_to_its_fin(void**) {
  enum Case { replies, silent, silent_after_acknowledging, silent_with_little_data };
  for (const Case peer : {replies, silent, silent_after_acknowledging, silent_with_little_data}) {
    mock.packets_to_drop = 0;
    Process a({1, 0}), b({2, 0});
    establish(a, b, peer == silent_with_little_data ? 8 : 5000);
    if (peer == silent_after_acknowledging) {
      b.connection->acknowledge();
      b.send(8);
      deliver_all(a, b);
    }
    mock.packets_to_drop = peer == replies ? 0 : all_packets;
    a.network->begin_close();
    const Nanoseconds end = get_time_ns() + (peer == silent ? 1200 * millisecond : 20 * second);
    poll_until({&a}, [&] { return a.network->is_drained() || get_time_ns() > end; });
    assert_int_equal(a.network->is_drained(), peer != silent);
  }
}

void closing_does_not_wait_for_a_process_that_has_gone(void**) {
  for (const bool has_finalized : {true, false}) {
    Process a({1, 0}, second), b({2, 0});
    establish(a, b, 5000);
    if (has_finalized) b.network->begin_close();
    poll_until({&a, &b}, [&] { return a.finalize_count == int{has_finalized} && a.network->is_drained(); });
    b.network.reset();
    a.network->begin_close();
    if (has_finalized) assert_true(a.network->is_drained());
    poll_until({&a}, [&] { return a.network->is_drained(); });
  }
}

void later_packets_are_discarded_after_release(void**) {
  Process a({1, 0}), b({2, 0});
  establish(a, b);
  a.send(8);
  mock.packets_to_drop = all_packets;  // the FIN, so that the sender goes on
  b.release();
  poll_until({&a, &b}, [&] { return a.is_locally_complete(); });
  assert_int_equal(b.received_count, 1);
  assert_null(b.network->find(a.id));
}

// Clients finalize, or die: idle, while their memory is being read, or after only their first packet.
void a_server_holds_nothing_for_past_clients(void**) {
  enum Exit { finalizes, dies, dies_in_transfer, dies_connecting };
  for (const char* provider : {"mock", "cxi"}) {
    mock.names = {provider};
    Process server({1, 0}, 300 * millisecond);
    const Count descriptor_count = count_descriptors();
    std::vector<Byte> data(transfer_size), buffer(transfer_size);
    for (const Exit exit : {finalizes, dies, dies_in_transfer, dies_connecting}) {
      server.received_count = server.finalize_count = 0;
      server.failure.clear();
      {
        Process client({2, exit});
        if (exit == dies_connecting) {
          client.connect(server);
          client.send(8);
          poll_until({&client}, [&] { return server.network->find(client.id) != nullptr; });
        } else {
          establish(client, server);
        }
        mock.stalls_accesses = exit == dies_in_transfer;
        const auto region = exit == dies_in_transfer ? start_read(client, data, server, buffer) : nullptr;
        if (exit == finalizes) client.network->begin_close();
        if (exit == finalizes) poll_until({&client, &server}, [&] { return client.network->is_drained(); });
      }
      mock.stalls_accesses = false;
      poll_until({&server},
                 [&] { return exit == finalizes ? server.finalize_count == 1 : !server.failure.empty(); });
      server.release();
      poll_until({&server}, [&] { return server.network->statistics.connection_count == 0; });
      assert_int_equal(mock.address_count, 0);
      assert_int_equal(count_descriptors(), descriptor_count);
    }
  }
}

// The mock keeps each endpoint's state for ever, so this measures what the server frees when it closes.
Count measure_server_heap(int client_count) {
  Process server({1, 0}, 2 * second);
  for (int rank = 0; rank < client_count; ++rank) {
    Process client({2, rank});
    server.received_count = 0;
    establish(client, server);
    client.network->begin_close();
    poll_until({&client, &server},
               [&] { return server.finalize_count > rank && client.network->is_drained(); });
    server.release();
  }
  poll_until({&server}, [&] { return server.network->statistics.connection_count == 0; });
  const auto heap_size = static_cast<Count>(mallinfo2().uordblks);
  server.network.reset();
  return heap_size - static_cast<Count>(mallinfo2().uordblks);
}

void the_heap_of_a_server_does_not_grow_with_past_clients(void**) {
  mallopt(M_MMAP_THRESHOLD, 1 << 20);  // or some packet buffers would be left out of the count
  const Count baseline = measure_server_heap(5);
  assert_true(measure_server_heap(150) < baseline + (32 << 10));
}

}  // namespace

int main() {
  setenv("FI_TCP_IFACE", "lo", 1);  // for the liveness probes
#define TEST(name) cmocka_unit_test_setup(name, reset_mock)
  const CMUnitTest tests[] = {
      TEST(providers_are_ranked),
      TEST(workarounds_follow_the_capability_record),
      TEST(frames_arrive_in_every_registration_mode),
      TEST(a_failed_allocation_in_a_poll_fails_only_the_connection),
      TEST(idle_connections_hold_no_buffers_and_few_descriptors),
      TEST(a_burst_is_coalesced_and_sent_without_a_poll),
      TEST(credits_bound_the_data_in_flight),
      TEST(a_packet_without_the_key_is_dropped),
      TEST(an_exited_peer_is_reported_without_a_timeout),
      TEST(a_peer_that_is_cut_off_times_out),
      TEST(a_peer_learns_that_its_connection_was_freed),
      TEST(a_missing_packet_is_an_error_though_the_peer_responds),
      TEST(the_connect_handshake_survives_dropped_and_failed_packets),
      TEST(a_peer_that_refuses_every_syn_is_lost),
      TEST(a_process_waits_for_the_reply_to_its_fin),
      TEST(closing_does_not_wait_for_a_process_that_has_gone),
      TEST(later_packets_are_discarded_after_release),
      TEST(a_server_holds_nothing_for_past_clients),
      TEST(the_heap_of_a_server_does_not_grow_with_past_clients),
  };
  return cmocka_run_group_tests(tests, nullptr, nullptr) + run_feature_tests() +
         weft::run_registration_tests() + weft::run_device_memory_tests();
}
