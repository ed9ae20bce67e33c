// The endpoint of a progress context: it selects a transport for each peer, and polls them all.
#pragma once

#include <map>

#include "base/tuning.hpp"
#include "job/job.hpp"
#include "transport/network.hpp"
#include "transport/shm/shm_transport.hpp"

namespace weft {

class Transports {
 public:
  Transports(const Job& job, int endpoint_index, TransportListener& listener)
      : job_(job), listener_(listener), shm_(job, endpoint_index) {}

  // Collective. If the job spans nodes, loads the network and publishes this rank's address.
  void join_network();

  // Finds or creates the connection to a process. Throws if it cannot be reached.
  Connection& connect(ProcessId peer);

  // For windows. Atomic operations exclude each other only within the network, so they take that way even to
  // a rank of this node. Such a connection is secondary: it carries no frames.
  Connection& connect_by_network(ProcessId peer);
  bool is_secondary(const Connection& connection) const;
  // These two need a peer on another node, without which there are no capabilities.
  Capabilities get_network_capabilities() const {
    return network_ ? network_->get_capabilities() : Capabilities();
  }
  std::unique_ptr<MemoryRegion> register_window(LocalRun memory) { return network_->register_window(memory); }
  // See Network. Memory that is added before the network is loaded stays uncached.
  void add_stable_memory(LocalRun memory) {
    if (network_) network_->add_stable_memory(memory);
  }
  void remove_stable_memory(const Byte* base) {
    if (network_) network_->remove_stable_memory(base);
  }

  // A process of another job must be added before connect(). These four exchange what that needs.
  void export_shared_memory() { shm_.publish_liveness(); }
  std::string get_network_address() { return get_network().get_address(); }
  void add_shm_peer(ProcessId peer, Ref<Segment> segment, int local_rank) {
    listener_.on_connect(shm_.add_foreign_peer(peer, std::move(segment), local_rank));
  }
  void add_network_peer(ProcessId peer, std::string address) { addresses_[peer] = std::move(address); }
  void remove_peer(ProcessId peer) { addresses_.erase(peer); }

  // `listener` is the constructor's, with its static type, so that a frame from shared memory takes no
  // virtual call. Returns false if nothing happened.
  template <class Listener>
  [[gnu::always_inline]] bool poll(Listener& listener) {
    const bool had_activity = shm_.poll(listener);
    return network_ ? poll_network(had_activity) || had_activity : had_activity;
  }

  // For a frame handler: leaves the sender's further frames to the next poll, where the transport can.
  void end_batch() { shm_.end_batch(); }
  // Counts the polls that end_batch() has cut short, which may have left frames behind.
  std::uint64_t get_short_batch_count() const { return shm_.get_short_batch_count(); }

  // Adds the descriptors that a sleep must watch. Returns the sleep's timeout, or 0 if there is work to do.
  Nanoseconds prepare_to_sleep(std::vector<pollfd>& descriptors);

  // For finalization; see Network.
  void begin_close() {
    if (network_) network_->begin_close();
  }
  void quiesce() {
    if (network_) network_->quiesce();
  }
  bool is_drained() const { return !network_ || network_->is_drained(); }

  Count get_frames_in_flight() const { return network_ ? network_->statistics.frames_in_flight : 0; }
  Count get_shm_connection_count() const { return shm_.get_open_connection_count(); }
  auto get_network_statistics() const { return network_ ? network_->statistics : Network::Statistics(); }

 private:
  friend class FastPath;

  Network& get_network();
  std::string get_address_key() const;
  bool poll_network(bool shm_had_activity);

  const Job& job_;
  TransportListener& listener_;
  ShmTransport shm_;
  std::unique_ptr<Network> network_;
  std::map<ProcessId, std::string> addresses_;  // of other jobs' processes
  Nanoseconds last_network_activity_ = 0, last_network_poll_ = 0;
  int consecutive_shm_polls_ = 0;
};

}  // namespace weft
