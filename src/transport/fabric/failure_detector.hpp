// Decides when a silent peer is lost.
//
// A silent peer is pinged, and its progress thread replies even while the program computes. If it does not, a
// LivenessProbe tells a process that has exited from one that is stopped, or whose reply is queued behind
// data. Time is counted only while this process polls, so a job that is suspended as a whole loses no peer.
#pragma once

#include "transport/fabric/liveness_probe.hpp"
#include "transport/fabric/provider_sockets.hpp"

namespace weft::fabric {

// What the failure detectors of one endpoint share.
struct MonitorState {
  Nanoseconds timeout;    // 0 for none
  bool probes_data_path;  // a probe takes the same network as the packets, so its reply shows that both work
  ProviderSockets* sockets;  // null unless the provider uses TCP
  IpAddress local_host;

  // A firewall may refuse a probe too, so a refusal counts only from a host that has replied to one.
  std::set<IpAddress> verified_hosts = {};
  Count connection_count = 0, probe_count = 0;

  Nanoseconds get_check_interval() const;
  Nanoseconds get_ping_interval() const;
};

class FailureDetector {
 public:
  enum class Status : std::uint8_t { alive, needs_ping, exited, timed_out };

  // `endpoint` is the peer's listening address on a TCP provider.
  FailureDetector(MonitorState& monitor, const ProbeAddress& address, const SocketAddress& endpoint);
  FailureDetector(const FailureDetector&) = delete;
  ~FailureDetector();

  void on_packet() { has_packet_ = true; }

  // Call this once in each check interval, with the time since the last call.
  Status check(Nanoseconds elapsed);

  bool can_probe_peer() const { return can_probe_; }
  bool is_peer_stopped() const { return is_peer_stopped_; }
  // Whether it has replied to the latest ping, or still may in time.
  bool is_peer_responsive() const { return time_since_packet_ < 2 * monitor_.get_ping_interval(); }

 private:
  bool is_host_verified() const { return monitor_.verified_hosts.contains(address_.host); }
  bool start_probe();
  void end_probe();
  bool poll_probe();
  void check_tcp_traffic();

  MonitorState& monitor_;
  const ProbeAddress address_;
  const SocketAddress endpoint_;
  const bool can_probe_;
  bool has_packet_ = false, has_probed_ = false, is_peer_stopped_ = false;
  Nanoseconds silent_time_ = 0;  // since any evidence that the peer lives and can be reached
  Nanoseconds time_since_packet_ = 0, time_since_ping_ = 0, time_since_probe_ = 0;
  std::optional<LivenessProbe> probe_;
};

}  // namespace weft::fabric
