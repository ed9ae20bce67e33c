// The module's entry, and the loop that turns completions into deliveries.
#include "transport/network.hpp"

#include <rdma/fi_errno.h>

#include <algorithm>
#include <cstdio>
#include <cstring>
#include <thread>

#include "transport/fabric/connection.hpp"
#include "transport/fabric/receive_buffers.hpp"

namespace weft::fabric {
namespace {

using Kind = Operation::Kind;

// A sleep lasts until `descriptor`, unless that is negative, is readable or `timeout` has passed.
struct WakeCondition {
  int descriptor;
  Nanoseconds timeout;
};

class FabricNetwork final : public Network, private EndpointPoller {
 public:
  FabricNetwork(const Options& options, TransportListener& listener)
      : context_(options, statistics, *this), listener_(listener), receive_buffers_(context_) {
    receive_buffers_.post();
  }

  ~FabricNetwork() override { context_.close_endpoint(); }

  std::string get_address() const override { return context_.address.to_hex(); }

  Connection* find(ProcessId peer) override {
    FabricConnection* connection = find_connection(peer);
    return connection != nullptr && !connection->is_released() ? connection : nullptr;
  }

  Connection& connect(ProcessId peer, std::string_view hex_address) override {
    if (FabricConnection* connection = find_connection(peer)) {
      if (!connection->is_released()) return *connection;
      fail(ErrorClass::proc_aborted, "the connection to rank {} has been closed", peer.rank);
    }
    const std::optional<Address> address = Address::from_hex(hex_address);
    if (FabricConnection* connection = add_connection(peer, address)) return *connection;
    if (address && address->provider != context_.address.provider) {
      fail(ErrorClass::other,
           "rank {} uses the libfabric provider {}, and this one {}; set FI_PROVIDER to one that every node "
           "has",
           peer.rank, address->provider, context_.address.provider);
    }
    fail(ErrorClass::other, "rank {} has a network address that cannot be used", peer.rank);
  }

  const Capabilities& get_capabilities() const override { return context_.capabilities; }

  std::unique_ptr<MemoryRegion> register_window(LocalRun memory) override {
    return FabricMemoryRegion::create(context_, {&memory, 1}, std::nullopt);
  }

  void add_stable_memory(LocalRun memory) override {
    context_.endpoint.get_registration_cache().try_add_stable_memory(memory);
  }
  void remove_stable_memory(const Byte* base) override {
    context_.endpoint.get_registration_cache().remove_stable_memory(base);
  }

  bool poll() override {
    if (endpoint_error_) [[unlikely]]
      std::rethrow_exception(endpoint_error_);
    poll_endpoint(false);
    if (is_quiescent_) [[unlikely]]
      return false;
    while (std::unique_ptr<Operation> arrival = context_.arrivals.pop()) {
      if (!arrival->connection->is_released()) {
        deliver(*arrival);
        arrival->connection->return_credits(*arrival);
      }
      if (arrival->kind == Kind::packet_receive)
        receive_buffers_.recycle(std::move(arrival));
      else if (arrival->is_transfer() && arrival->memory)
        context_.small_buffers.deallocate(std::move(arrival));
    }
    if (get_coarse_time_ns() >= next_check_time_) [[unlikely]]
      check_connections();
    flush_connections();
    if (!context_.backlogged.empty()) context_.flush_timer.schedule();
    return std::exchange(had_activity_, false);
  }

  void begin_close() override {
    for (auto& [peer, connection] : connections_) {
      if (peer.job != context_.self.job) connection.begin_close();
    }
  }

  bool is_drained() const override {
    const auto is_drained = [](const auto& entry) { return entry.second.is_drained(); };
    return std::all_of(connections_.begin(), connections_.lower_bound({context_.self.job, 0}), is_drained) &&
           std::all_of(connections_.upper_bound({context_.self.job, max_count}), connections_.end(),
                       is_drained);
  }

  void quiesce() override {
    is_quiescent_ = true;
    const auto is_sending = [](const auto& entry) { return entry.second.has_posted_packets(); };
    const Nanoseconds deadline = get_time_ns() + Tuning::quiescence_timeout;
    while (std::ranges::any_of(connections_, is_sending) && get_time_ns() < deadline) {
      poll_without_delivery();
      std::this_thread::yield();
    }
  }

  Nanoseconds prepare_to_sleep(std::vector<pollfd>& descriptors) override {
    if (had_activity_ || endpoint_error_) return 0;
    const WakeCondition condition = get_wake_condition();
    descriptors.push_back({condition.descriptor, POLLIN, 0});
    return std::min(condition.timeout, std::max(next_check_time_ - get_coarse_time_ns(), millisecond));
  }

  std::vector<pollfd> get_event_descriptors() const override {
    return {{context_.flush_timer.get_descriptor(), POLLIN, 0},
            {context_.probe_responder.get_descriptor(), POLLIN, 0}};
  }

  bool handle_events() override {
    const bool is_requested = context_.probe_responder.respond();
    return context_.flush_timer.consume_expiry() || is_requested;
  }

 private:
  FabricConnection* find_connection(ProcessId peer) {
    const auto entry = connections_.find(peer);
    return entry == connections_.end() ? nullptr : &entry->second;
  }

  FabricConnection* add_connection(ProcessId peer, const std::optional<Address>& address) {
    if (!address || address->provider != context_.address.provider) return nullptr;
    const fi_addr_t handle = context_.endpoint.insert_address(address->endpoint);
    if (handle == FI_ADDR_NOTAVAIL) return nullptr;
    had_completion_ = true;
    ++statistics.connection_count;
    receive_buffers_.on_new_connection();
    return &connections_.try_emplace(peer, context_, peer, *address, handle).first->second;
  }

  // With `should_copy`, frames are copied, so that their buffers are free again before they are delivered.
  void poll_endpoint(bool should_copy) {
    receive_buffers_.post();
    const Nanoseconds start_time = context_.has_transfers() ? get_time_ns() : 0;
    context_.endpoint.poll([&](const Completion& completion) {
      had_completion_ = true;
      Operation& operation = completion.operation;
      if (operation.kind == Kind::packet_receive)
        return on_packet(receive_buffers_.on_complete(completion), should_copy);
      FabricConnection& connection = *operation.connection;
      had_activity_ |= operation.kind != Kind::control_send || connection.is_closing();
      operation.is_transfer() ? connection.on_transfer_complete(operation, completion.error)
                              : connection.on_send_complete(operation, completion.error);
    });
    if (start_time != 0 && context_.has_served_transfer(start_time)) had_activity_ = had_completion_ = true;
    if (context_.sockets) context_.sockets->configure_new_sockets();
  }

  void flush_connections() {
    context_.backlogged.for_each([&](FabricConnection& connection) {
      const Count completed_count = connection.get_completed_count();
      connection.flush();
      had_activity_ |=
          connection.get_completed_count() != completed_count;  // an injected packet has no completion
    });
    ++context_.poll_count;
  }

  // A packet that is malformed or lacks the key is dropped.
  void on_packet(std::unique_ptr<Operation> buffer, bool should_copy) {
    if (!buffer) return;
    if (is_quiescent_) return receive_buffers_.recycle(std::move(buffer));
    const auto packet = Packet::decode(std::span(buffer->data, buffer->size), context_.address.key);
    FabricConnection* connection = packet ? find_connection(packet->get_sender()) : nullptr;
    if (packet && connection == nullptr) [[unlikely]]
      connection = accept_connection(*packet);
    if (connection != nullptr) had_activity_ |= connection->accept_packet(*packet, buffer, should_copy);
    if (buffer) receive_buffers_.recycle(std::move(buffer));
  }

  // Returns null unless the packet opens a connection.
  FabricConnection* accept_connection(const Packet& packet) {
    const PacketKind kind = packet.header.kind;
    if (kind == PacketKind::ack || kind == PacketKind::reset) return nullptr;
    FabricConnection* connection = add_connection(packet.get_sender(), Address::from_bytes(packet.address));
    if (connection == nullptr || kind == PacketKind::syn || kind == PacketKind::data) return connection;
    connection->reject();
    return nullptr;
  }

  // The listener hears of an accepted connection only with its first event.
  void announce(FabricConnection& connection) {
    if (connection.user_context == nullptr) [[unlikely]]
      listener_.on_connect(connection);
  }

  void deliver(const Operation& arrival) {
    FabricConnection& connection = *arrival.connection;
    announce(connection);
    if (arrival.kind == Kind::fin) return listener_.on_finalize(connection);
    if (arrival.is_transfer()) {
      --statistics.frames_in_flight;
      if (arrival.transfer.result != nullptr)
        std::memcpy(arrival.transfer.result, arrival.data, arrival.size);
      return arrival.transfer.completion->on_transfer_complete();
    }
    const Count frame_weight = connection.get_peer().job == context_.self.job ? 1 : 0;
    for_each_frame(arrival.frames, [&](const Frame& frame, const Byte* payload) {
      statistics.frames_in_flight -= frame_weight;
      listener_.on_frame(connection, frame, payload);
    });
  }

  // Runs the failure detectors, and frees closed connections. No arrival may be queued, since it names one.
  void check_connections() {
    const Nanoseconds time = get_coarse_time_ns(), interval = context_.monitor.get_check_interval();
    const Nanoseconds elapsed = std::min(time - next_check_time_ + interval, 2 * interval);
    next_check_time_ = time + interval;
    if (context_.sockets) context_.sockets->invalidate();
    std::vector<std::pair<FabricConnection*, Error>> failures;
    for (auto entry = connections_.begin(); entry != connections_.end();) {
      FabricConnection& connection = entry->second;
      const bool was_drained = connection.is_drained();
      if (auto error = connection.check_peer(elapsed)) failures.emplace_back(&connection, std::move(*error));
      had_activity_ |= was_drained != connection.is_drained();
      if (connection.try_finish_close()) {
        entry = connections_.erase(entry);
      } else if (connection.try_abandon()) {
        abandoned_connections_.push_back(connections_.extract(entry++));
      } else {
        ++entry;
      }
    }
    std::erase_if(abandoned_connections_, [](const auto& node) { return node.mapped().try_finish_close(); });
    statistics.connection_count = context_.monitor.connection_count = std::ssize(connections_);
    had_activity_ |= !failures.empty();
    const bool is_connect_due = time >= next_connect_time_;
    if (is_connect_due) next_connect_time_ = time + context_.monitor.get_ping_interval() / 2;

    for (const auto& [connection, error] : failures) {
      announce(*connection);
      listener_.on_failure(*connection, error);
    }
    if (is_connect_due) listener_.connect_to_awaited_peers();
  }

  // Where no descriptor signals work, the poll interval grows with the time since the last completion.
  WakeCondition get_wake_condition() {
    receive_buffers_.post();
    if (std::exchange(had_completion_, false)) last_completion_time_ = get_time_ns();
    if (!context_.endpoint.try_wait()) return {-1, 0};
    const int descriptor = context_.endpoint.get_wait_descriptor();
    if (descriptor >= 0 && context_.backlogged.empty()) return {descriptor, second};
    const Nanoseconds idle_time = get_time_ns() - last_completion_time_;
    return {descriptor, std::clamp(idle_time / Tuning::idle_time_per_poll_interval, Tuning::min_poll_interval,
                                   Tuning::max_poll_interval)};
  }

  void poll_without_delivery() noexcept override {
    try {
      if (endpoint_error_) return;
      poll_endpoint(true);
      flush_connections();
    } catch (const std::exception&) {
      fail_endpoint(std::current_exception());
    }
  }

  void fail_endpoint(std::exception_ptr error) noexcept override {
    context_.close_endpoint();
    endpoint_error_ = std::move(error);
  }

  FabricContext context_;
  TransportListener& listener_;
  std::map<ProcessId, FabricConnection> connections_;
  std::vector<decltype(connections_)::node_type> abandoned_connections_;  // a late completion may name one
  ReceiveBuffers receive_buffers_;
  bool had_activity_ = false;   // that the program may be waiting for
  bool had_completion_ = true;  // of any kind
  bool is_quiescent_ = false;
  Nanoseconds last_completion_time_ = 0;
  Nanoseconds next_check_time_ = get_coarse_time_ns() + context_.monitor.get_check_interval();
  Nanoseconds next_connect_time_ = 0;

  std::exception_ptr endpoint_error_;
};

}  // namespace

extern "C" {

[[gnu::visibility("default")]] Network* weft_open_network(const Network::Options& options,
                                                          TransportListener& listener) {
  return new FabricNetwork(options, listener);
}

[[gnu::visibility("default")]] void weft_list_providers(char* line, std::size_t capacity) {
  std::string names;
  for (const Info& info : find_usable_providers()) {
    names += format_text("{}{} ({})", names.empty() ? "" : ", ", info->fabric_attr->prov_name,
                         info->domain_attr->name);
  }
  std::snprintf(line, capacity, "libfabric %s: %s", get_library_version().c_str(),
                names.empty() ? "none" : names.c_str());
}
}

}  // namespace weft::fabric
