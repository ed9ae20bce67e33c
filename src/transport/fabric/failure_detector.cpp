#include "transport/fabric/failure_detector.hpp"

#include <algorithm>
#include <utility>

#include "base/tuning.hpp"

namespace weft::fabric {
namespace {

using Tuning = TuningProfile::Fabric;

constexpr Count max_probe_count = 32;  // each holds two descriptors
// The kernel retransmits a SYN at growing intervals, so an old probe would miss the end of an outage.
constexpr int max_probe_age_in_pings = 2;

// On a network apart from the packets', a peer that gives this host's address may be behind a local bridge of
// its own, such as a container runtime's.
bool can_probe(const MonitorState& monitor, const ProbeAddress& address) {
  return address.tcp_port != 0 &&
         (monitor.probes_data_path || address.host != monitor.local_host || address.host == loopback_address);
}

}  // namespace

Nanoseconds MonitorState::get_check_interval() const {
  return timeout != 0 ? std::min(Tuning::check_interval, timeout / 10) : Tuning::check_interval;
}

Nanoseconds MonitorState::get_ping_interval() const {
  const Nanoseconds interval =
      std::max(Tuning::min_ping_interval, connection_count * second / Tuning::max_pings_per_second);
  return timeout != 0 ? std::min(interval, timeout / 5) : interval;
}

FailureDetector::FailureDetector(MonitorState& monitor, const ProbeAddress& address,
                                 const SocketAddress& endpoint)
    : monitor_(monitor), address_(address), endpoint_(endpoint), can_probe_(can_probe(monitor, address)) {
  if (can_probe_ && !is_host_verified()) start_probe();
}

FailureDetector::~FailureDetector() {
  if (probe_) end_probe();
}

bool FailureDetector::start_probe() {
  if (monitor_.probe_count >= max_probe_count) return false;
  probe_.emplace(address_);
  ++monitor_.probe_count;
  has_probed_ = true;
  time_since_probe_ = 0;
  return true;
}

void FailureDetector::end_probe() {
  probe_.reset();
  --monitor_.probe_count;
}

// Returns true if the peer has exited.
bool FailureDetector::poll_probe() {
  using Result = LivenessProbe::Result;
  const Result result = probe_ ? probe_->get_result() : Result::no_reply;
  const Nanoseconds max_age = max_probe_age_in_pings * monitor_.get_ping_interval();
  if (!probe_ || (result == Result::no_reply && time_since_probe_ < max_age)) return false;
  end_probe();
  is_peer_stopped_ = result == Result::stopped && time_since_packet_ >= time_since_probe_;
  if (result == Result::no_reply) return false;
  // A firewall that lets a TCP provider's ports through lets the probe's through too.
  if (result == Result::refused)
    return time_since_packet_ > monitor_.get_ping_interval() && (monitor_.sockets || is_host_verified());
  monitor_.verified_hosts.insert(address_.host);
  // A peer that runs, and replies only on another network, is cut off.
  if (result == Result::stopped || monitor_.probes_data_path)
    silent_time_ = std::min(silent_time_, time_since_probe_);
  return false;
}

// A congested link may delay or drop every probe while it delivers data. Traffic from another process of the
// peer's host counts only if probes reach that host, since only they would show that the peer has exited.
void FailureDetector::check_tcp_traffic() {
  if (monitor_.sockets == nullptr || silent_time_ < monitor_.timeout / 2) return;
  if (const auto idle_time = monitor_.sockets->get_idle_time(endpoint_, is_host_verified()))
    silent_time_ = std::min(silent_time_, *idle_time);
}

FailureDetector::Status FailureDetector::check(Nanoseconds elapsed) {
  if (std::exchange(has_packet_, false)) {
    silent_time_ = time_since_packet_ = time_since_ping_ = 0;
    is_peer_stopped_ = false;
  }
  for (Nanoseconds* time : {&silent_time_, &time_since_packet_, &time_since_ping_, &time_since_probe_})
    *time += elapsed;
  if (poll_probe()) return Status::exited;

  const Nanoseconds ping_interval = monitor_.get_ping_interval();
  if (can_probe_ && !probe_) {
    const bool is_ping_overdue = time_since_packet_ >= ping_interval + 2 * monitor_.get_check_interval();
    if (is_ping_overdue && time_since_probe_ >= ping_interval) {
      if (!start_probe()) silent_time_ -= elapsed;  // the peer has had no chance to reply
    } else if (!has_probed_ && !is_host_verified()) {
      start_probe();
    }
  }
  if (monitor_.timeout != 0) {
    check_tcp_traffic();
    if (silent_time_ >= monitor_.timeout) {
      if (probe_) end_probe();
      return Status::timed_out;
    }
  }
  // Pings would pile up at a stopped peer.
  if (time_since_ping_ < ping_interval || is_peer_stopped_) return Status::alive;
  time_since_ping_ = 0;
  return Status::needs_ping;
}

}  // namespace weft::fabric
