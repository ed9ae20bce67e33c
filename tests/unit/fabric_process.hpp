// One end of the libfabric transport, on the mock provider.
#pragma once

#include <unistd.h>

#include <algorithm>
#include <cstring>

#include "base/tuning.hpp"
#include "mock_provider.hpp"
#include "transport/network.hpp"
#include "unit.hpp"

extern "C" weft::OpenNetwork weft_open_network;
extern "C" weft::ListProviders weft_list_providers;

namespace weft {

inline constexpr int strictest_mode =
    FI_MR_LOCAL | FI_MR_VIRT_ADDR | FI_MR_ALLOCATED | FI_MR_PROV_KEY | FI_MR_ENDPOINT;
inline constexpr int all_packets = 1'000'000;
inline constexpr Count transfer_size = 200'000;

// Numbers the frames that it sends, and checks the order and content of those that it receives.
struct Process final : TransportListener, TransferCompletion {
  // `options` gives the fields that follow the timeout.
  explicit Process(ProcessId process, Nanoseconds timeout = 0, Network::Options options = {}) : id(process) {
    options.self = process;
    options.peer_timeout = timeout;
    network.reset(weft_open_network(options, *this));
    all.push_back(this);
  }
  ~Process() { std::erase(all, this); }

  void connect(const Process& peer) { on_connect(network->connect(peer.id, peer.network->get_address())); }
  void release() { std::exchange(connection, nullptr)->release(); }

  bool is_locally_complete() const { return connection == nullptr || connection->is_locally_complete(); }
  bool has_failure(const char* text) const { return failure.find(text) != std::string::npos; }

  bool send(Count length) {
    Byte* payload = connection->reserve(length);
    if (payload == nullptr) return false;
    std::memset(payload, static_cast<int>(sent_count), length);
    connection->publish({.length = static_cast<std::uint32_t>(length), .words = {sent_count++}});
    return true;
  }

  void on_connect(Connection& new_connection) override {
    connection = &new_connection;
    connection->user_context = this;
  }
  void on_frame(Connection& source, const Frame& frame, const Byte* payload) override {
    assert_ptr_equal(&source, connection);
    assert_int_equal(frame.words[0], received_count);
    assert_int_equal(std::count(payload, payload + frame.length, static_cast<Byte>(received_count)),
                     frame.length);
    ++received_count;
  }
  void on_finalize(Connection&) override { ++finalize_count; }
  void on_failure(Connection&, const Error& error) override {
    assert_true(failure.empty());
    failure = error.what();
  }
  void connect_to_awaited_peers() override {}
  void add_event_source(EventSource&) override {}
  void on_transfer_complete() override { ++transfer_count; }

  static inline std::vector<Process*> all;

  ProcessId id;
  std::unique_ptr<Network> network;
  Connection* connection = nullptr;
  std::uint64_t sent_count = 0, received_count = 0;
  int transfer_count = 0, finalize_count = 0;
  std::string failure;
};

// The other processes are outside MPI. They only get what their progress threads would do.
inline void serve_other_processes(std::initializer_list<Process*> active) {
  static Nanoseconds next_takeover_time = 0;
  const bool is_takeover_due = get_time_ns() >= next_takeover_time;
  if (is_takeover_due) next_takeover_time = get_time_ns() + TuningProfile::Progress::takeover_delay;
  for (Process* process : Process::all) {
    if (!process->network) continue;
    const bool is_poll_due = process->network->handle_events() || is_takeover_due;
    if (is_poll_due && std::ranges::count(active, process) == 0) process->network->poll();
  }
}

template <class Predicate>
void poll_until(std::initializer_list<Process*> processes, Predicate is_done) {
  for (const Nanoseconds deadline = get_time_ns() + 30 * second; !is_done();) {
    assert_true(get_time_ns() < deadline);
    bool had_activity = false;
    for (Process* process : processes) had_activity |= process->network->poll();
    serve_other_processes(processes);
    if (!had_activity) usleep(20);
  }
}

inline void poll_for(std::initializer_list<Process*> processes, Nanoseconds duration) {
  poll_until(processes, [end = get_time_ns() + duration] { return get_time_ns() > end; });
}

inline void deliver_all(Process& a, Process& b) {
  poll_until({&a, &b}, [&] {
    return a.received_count == b.sent_count && b.received_count == a.sent_count && a.is_locally_complete() &&
           b.is_locally_complete();
  });
}

inline void establish(Process& a, Process& b, Count length = 8) {
  a.connect(b);
  a.send(length);
  deliver_all(a, b);
}

inline void assert_reports_failure(std::initializer_list<Process*> processes, const char* expected) {
  const Process& process = **processes.begin();
  poll_until(processes, [&] { return !process.failure.empty(); });
  if (!process.has_failure(expected)) assert_string_equal(process.failure.c_str(), expected);
}

// The region must outlive the read.
inline std::unique_ptr<MemoryRegion> start_read(Process& sender, LocalRun data, Process& receiver,
                                                std::vector<Byte>& buffer) {
  auto region = sender.connection->register_memory({&data, 1});
  assert_non_null(region.get());
  const TransferSegment segment{buffer.data(), region->runs[0]};
  assert_true(receiver.connection->read({&segment, 1}, receiver) == TransferState::pending);
  return region;
}

inline int reset_mock(void**) {
  Process::all.clear();  // a failed test runs no destructors
  mock.names = {"mock"};
  mock.nic_types = {};
  mock.features = FI_RMA | FI_ATOMIC | FI_MULTI_RECV;
  mock.registration_mode = strictest_mode;
  mock.optional_registration_mode = 0;
  mock.iov_limit = mock.max_atomic_count = 1;
  mock.max_registration_size = SIZE_MAX;
  mock.device_memory = {};
  mock.min_dropped_size = 0;
  mock.stalls_accesses = false;
  mock.packet_count = mock.packets_to_drop = mock.packets_to_fail = 0;
  mock.inject_count = mock.access_count = mock.multi_receive_count = 0;
  return mock.registration_count;
}

// The tests of fabric_features.cpp, fabric_registrations.cpp and fabric_device_memory.cpp.
int run_feature_tests();
int run_registration_tests();
int run_device_memory_tests();

}  // namespace weft
