#include "transport/fabric/context.hpp"

namespace weft::fabric {
namespace {

Capabilities select_capabilities(const Endpoint& endpoint, Network::RdmaPolicy policy) {
  Capabilities capabilities{.idle_eager_factor = endpoint.get_capabilities().uses_tcp
                                                     ? Tuning::tcp_idle_eager_factor
                                                     : Tuning::idle_eager_factor,
                            .packed_eager_factor = Tuning::packed_eager_factor,
                            .rts_payload_size = Tuning::rts_payload_size,
                            .efficient_message_size = Tuning::efficient_message_size,
                            .progress_request_delay = Tuning::progress_request_delay,
                            .should_read_blocking_sends = true};
  if (endpoint.can_send_in_place()) capabilities.min_in_place_size = Tuning::min_in_place_size;
  if (endpoint.get_max_segment_count() == 0) return capabilities;
  const bool is_forced = policy == Network::RdmaPolicy::always;
  capabilities.min_remote_read_size = is_forced ? 1 : Tuning::min_remote_read_size;
  if (endpoint.can_access_devices())
    capabilities.min_device_read_size = is_forced ? 1 : TuningProfile::Device::min_remote_read_size;
  capabilities.min_remote_run_size = is_forced ? 1 : Tuning::min_remote_run_size;
  capabilities.min_window_transfer_size =
      is_forced ? 1 : endpoint.get_capabilities().min_window_transfer_size;
  capabilities.max_atomic_size = endpoint.find_max_atomic_size();
  if (capabilities.max_atomic_size > 0)
    capabilities.atomics_policy = is_forced ? AtomicsPolicy::always : AtomicsPolicy::on_hint;
  return capabilities;
}

}  // namespace

std::unique_ptr<Operation> BufferPool::allocate() {
  if (cache_.empty()) {
    auto buffer = Operation::allocate(buffer_size_, endpoint_.needs_local_registration());
    if (!endpoint_.needs_local_registration()) return buffer;
    buffer->registration = endpoint_.register_memory(LocalRun(buffer->data, buffer_size_),
                                                     FI_SEND | FI_RECV | FI_READ | FI_WRITE);
    if (buffer->registration) return buffer;
    fail(ErrorClass::no_mem,
         "libfabric cannot register {} more bytes; raise the limit on locked memory (ulimit -l)",
         buffer_size_);
  }
  std::unique_ptr<Operation> buffer = std::move(cache_.back());  // the likeliest to be in the CPU's cache
  cache_.pop_back();
  return buffer;
}

void BufferPool::deallocate(std::unique_ptr<Operation> buffer) {
  if (std::ssize(cache_) < max_cached_count_) cache_.push_back(std::move(buffer));
}

FabricContext::FabricContext(const Network::Options& options, Network::Statistics& network_statistics,
                             EndpointPoller& endpoint_poller)
    : self(options.self),
      statistics(network_statistics),
      poller(endpoint_poller),
      endpoint(options),
      capabilities(select_capabilities(endpoint, options.rdma_policy)),
      probe_responder(socket_address           ? socket_address->host
                      : provider.is_host_local ? loopback_address
                                               : get_default_host()),
      monitor{.timeout = options.peer_timeout,
              .probes_data_path = socket_address || provider.is_host_local,
              .sockets = provider.uses_tcp && socket_address ? &sockets.emplace(*socket_address) : nullptr,
              .local_host = probe_responder.get_address().host},
      address{get_random_uint64(), probe_responder.get_address(), endpoint.get_provider(),
              endpoint.get_name()} {
  if (endpoint.get_max_message_size() < large_buffers.get_buffer_size()) {
    fail(ErrorClass::other, "the libfabric provider {} carries only {} bytes in a message, and Weft needs {}",
         address.provider, endpoint.get_max_message_size(), large_buffers.get_buffer_size());
  }
  if (provider.needs_exec_guard) exec_guard.mark_new_descriptors();
}

SharedRegistration FabricContext::acquire_registration(LocalRun memory, std::uint64_t access, int device) {
  // The cache would not notice that device memory has been freed.
  if (device != no_device) return endpoint.register_memory(memory, access, device);
  RegistrationCache& cache = endpoint.get_registration_cache();
  if (SharedRegistration cached = cache.find(memory, access)) return cached;
  SharedRegistration registration = endpoint.register_memory(memory, access);
  if (!registration) return nullptr;
  ++statistics.registration_count;
  cache.insert(memory, access, registration);
  return registration;
}

// A provider may refuse to close an endpoint to which a registration is bound.
void FabricContext::close_endpoint() {
  regions.for_each([](FabricMemoryRegion& region) { region.close(); });
  endpoint.close();
}

}  // namespace weft::fabric
