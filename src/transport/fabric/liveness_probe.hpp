// Asks a peer's kernel whether the peer exists, over IP and apart from libfabric.
//
// Each process listens on a TCP port and a UDP port. Its kernel completes a TCP handshake for as long as the
// process exists, and refuses it afterwards. The process echoes a UDP datagram only while it runs. The
// listener defers accepting until data arrives, and a probe sends none, so probes never fill its accept
// queue.
#pragma once

#include "base/unique_fd.hpp"
#include "transport/fabric/socket_address.hpp"

namespace weft::fabric {

struct ProbeAddress {
  IpAddress host{};
  std::uint16_t tcp_port = 0, udp_port = 0;  // 0 if the process cannot be probed
};

class ProbeResponder {
 public:
  explicit ProbeResponder(const IpAddress& host);
  ~ProbeResponder();

  const ProbeAddress& get_address() const { return address_; }

  // Call respond() when this is readable. Any thread may, without a lock. It returns true if a peer has
  // requested progress.
  int get_descriptor() const { return udp_socket_.get(); }
  bool respond() const;
  // Sends such a request. It bypasses libfabric, whose descriptor no thread watches while a program is
  // active.
  void request_progress(const ProbeAddress& peer) const;

 private:
  UniqueFd tcp_socket_, udp_socket_;
  ProbeAddress address_;
};

class LivenessProbe {
 public:
  enum class Result : std::uint8_t { no_reply, refused, stopped, running };

  explicit LivenessProbe(const ProbeAddress& address);

  // Never blocks. Call it again only after no_reply.
  Result get_result() const;

 private:
  UniqueFd tcp_socket_, udp_socket_;
  bool was_refused_ = false;
};

}  // namespace weft::fabric
