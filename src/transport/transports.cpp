#include "transport/transports.hpp"

#include "base/settings.hpp"
#include "device/classify.hpp"
#include "device/support.hpp"

namespace weft {

Network& Transports::get_network() {
  if (network_) return *network_;
  network_ = Network::open(
      {.self = job_.get_process_id(),
       .peer_timeout = settings::peer_timeout.value * second,
       .job_size = job_.size(),
       .local_rank = job_.get_local_rank(job_.get_rank()),
       .rdma_policy = static_cast<Network::RdmaPolicy>(settings::rdma.value),
       .may_use_device_memory = device::is_cuda_supported() || device::cuda_driver_watch.is_loaded()},
      listener_);
  shm_.get_doorbell().notify();  // a thread that sleeps must watch the network too
  listener_.add_event_source(*network_);
  return *network_;
}

std::string Transports::get_address_key() const {
  return format_text("weft-address-{}", shm_.get_endpoint_index());
}

void Transports::join_network() {
  if (!job_.spans_nodes()) return;
  job_.put(get_address_key(), get_network_address());
  job_.get_launcher().barrier([] {});
  // Every rank monitors one on another node, so both sides of a partition detect it whatever they wait for.
  int monitored_rank = job_.get_rank();
  while (shm_.can_reach_rank(monitored_rank)) monitored_rank = (monitored_rank + 1) % job_.size();
  listener_.on_connect(connect({job_.get_process_id().job, monitored_rank}));
}

Connection& Transports::connect(ProcessId peer) {
  Connection* connection = shm_.find(peer);
  return connection != nullptr ? *connection : connect_by_network(peer);
}

bool Transports::is_secondary(const Connection& connection) const {
  const ProcessId peer = connection.get_peer();
  return network_ && peer.job == job_.get_process_id().job &&
         shm_.can_reach_rank(static_cast<int>(peer.rank)) && network_->find(peer) == &connection;
}

Connection& Transports::connect_by_network(ProcessId peer) {
  if (Connection* connection = network_ ? network_->find(peer) : nullptr) return *connection;
  if (peer.job == job_.get_process_id().job)
    return get_network().connect(peer, job_.get(static_cast<int>(peer.rank), get_address_key()));
  const auto address = addresses_.find(peer);
  if (address == addresses_.end())
    fail(ErrorClass::intern, "rank {} of another job has no network address", peer.rank);
  return get_network().connect(peer, address->second);
}

bool Transports::poll_network(bool shm_had_activity) {
  using Tuning = TuningProfile::Fabric;
  if (!shm_.has_rings()) return network_->poll();
  if (shm_had_activity && ++consecutive_shm_polls_ < Tuning::max_consecutive_shm_polls) return false;
  consecutive_shm_polls_ = 0;
  const Nanoseconds time = get_time_ns();
  if (std::exchange(network_->statistics.has_sent, false)) last_network_activity_ = time;  // expect a reply
  if (time > last_network_activity_ + Tuning::idle_threshold &&
      time < last_network_poll_ + Tuning::idle_poll_interval)
    return false;
  last_network_poll_ = time;
  if (!network_->poll()) return false;
  last_network_activity_ = time;
  return true;
}

Nanoseconds Transports::prepare_to_sleep(std::vector<pollfd>& descriptors) {
  last_network_poll_ = 0;
  const Nanoseconds timeout = shm_.get_sleep_timeout();
  return network_ ? std::min(timeout, network_->prepare_to_sleep(descriptors)) : timeout;
}

}  // namespace weft
