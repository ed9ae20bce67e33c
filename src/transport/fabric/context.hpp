// What the connections of one network share.
#pragma once

#include "base/tuning.hpp"
#include "transport/fabric/endpoint.hpp"
#include "transport/fabric/failure_detector.hpp"
#include "transport/fabric/flush_timer.hpp"
#include "transport/fabric/memory_region.hpp"
#include "transport/fabric/packet.hpp"

namespace weft::fabric {

using Tuning = TuningProfile::Fabric;

// Registered packet buffers of one size. It grows with the traffic in flight, and then caches only a few.
class BufferPool {
 public:
  BufferPool(Endpoint& endpoint, Count payload_size, Count max_cached_count)
      : endpoint_(endpoint),
        buffer_size_(packet_overhead + payload_size),
        max_cached_count_(max_cached_count) {}

  Count get_buffer_size() const { return buffer_size_; }
  std::unique_ptr<Operation> allocate();
  void deallocate(std::unique_ptr<Operation> buffer);

 private:
  Endpoint& endpoint_;
  Count buffer_size_, max_cached_count_;
  std::vector<std::unique_ptr<Operation>> cache_;
};

// What a connection needs of its network while it waits for the provider to give up the user's memory.
class EndpointPoller {
 public:
  virtual void poll_without_delivery() noexcept = 0;
  // Closes the endpoint. Every later poll throws `error`.
  virtual void fail_endpoint(std::exception_ptr error) noexcept = 0;

 protected:
  ~EndpointPoller() = default;
};

// The progress context's lock guards this and the connections.
struct FabricContext {
  FabricContext(const Network::Options& options, Network::Statistics& network_statistics,
                EndpointPoller& endpoint_poller);

  // Ends all operations and all remote access.
  void close_endpoint();

  // For a transfer from or to the user's memory. Returns null if the provider refuses.
  SharedRegistration acquire_registration(LocalRun memory, std::uint64_t access, int device = no_device);

  BufferPool& get_pool(Count packet_size) {
    return packet_size <= small_buffers.get_buffer_size()    ? small_buffers
           : packet_size <= medium_buffers.get_buffer_size() ? medium_buffers
                                                             : large_buffers;
  }

  void count_sent_frame(ProcessId peer) {
    statistics.has_sent = true;
    statistics.frames_in_flight += peer.job == self.job ? 1 : 0;
  }

  // A provider that emulates a remote read or write reports nothing until it ends, and is slower if its ranks
  // sleep between its parts. So a poll that took long enough to move data counts as activity. On a host where
  // every poll is that slow, this ends when the transfers would have at a byte a nanosecond.
  void begin_transfer(Count size) {
    transfer_deadline = std::max(transfer_count++ == 0 ? 0 : transfer_deadline, get_time_ns()) + size;
  }
  void end_transfer() { --transfer_count; }
  bool has_transfers() const { return transfer_count > 0; }
  bool has_served_transfer(Nanoseconds poll_start_time) const {
    return poll_start_time < transfer_deadline &&
           get_time_ns() - poll_start_time >= Tuning::min_busy_poll_time;
  }

  const ProcessId self;
  Network::Statistics& statistics;
  EndpointPoller& poller;

  const ExecGuard exec_guard;
  Endpoint endpoint;
  const ProviderCapabilities& provider = endpoint.get_capabilities();
  const std::optional<SocketAddress> socket_address = endpoint.parse_name(endpoint.get_name());
  const Capabilities capabilities;
  std::optional<ProviderSockets> sockets;  // if the provider uses TCP
  ProbeResponder probe_responder;
  MonitorState monitor;
  FlushTimer flush_timer;
  const Address address;
  const std::string address_bytes = address.to_bytes();

  const Count max_payload_size = provider.uses_tcp ? Tuning::max_tcp_payload_size : Tuning::max_payload_size;
  BufferPool small_buffers{endpoint, Tuning::small_payload_size, Tuning::cached_small_buffer_count};
  BufferPool medium_buffers{endpoint, Tuning::medium_payload_size, Tuning::cached_medium_buffer_count};
  BufferPool large_buffers{endpoint, max_payload_size, Tuning::cached_large_buffer_count};

  List<FabricConnection, FabricContext> backlogged;  // with packets that the provider has not yet accepted
  OperationQueue arrivals;                           // in order, and ready for delivery
  List<FabricMemoryRegion> regions;
  Count poll_count = 0, transfer_count = 0;
  Nanoseconds transfer_deadline = 0;
};

}  // namespace weft::fabric
