// The two moments at which a provider may lose packets that it has reported as sent.
//
// When two processes connect to each other at once, `net` and `tcp` may drop the connection that both had
// agreed on, with all that is in it. One that has delivered a packet is safe. So in the connect handshake, a
// SYN is retransmitted until any packet arrives, and frames wait for that.
//
// A packet that arrives at a closed socket makes the kernel discard what the socket has yet to send. So in
// the close handshake, a FIN is retransmitted until the peer's FIN shows that all earlier packets have
// arrived.
#pragma once

#include <algorithm>

#include "base/system.hpp"

namespace weft::fabric {

// Paces the retransmissions of one packet.
class RetryBackoff {
 public:
  // Returns true if the packet is to be sent now.
  bool try_begin_attempt() {
    if (get_time_ns() < next_attempt_time_) return false;
    next_attempt_time_ = get_time_ns() + delay_;
    delay_ = std::min(2 * delay_, second);
    return true;
  }

 private:
  Nanoseconds next_attempt_time_ = 0, delay_ = 10 * millisecond;
};

struct ConnectHandshake {
  static constexpr int max_failure_count = 4;

  RetryBackoff backoff;
  int failure_count = 0;
  bool is_complete = false;  // a packet has arrived, so the peer has this process's address
};

struct CloseHandshake {
  static constexpr Nanoseconds timeout = second;

  void start() {
    if (!has_started()) start_time = get_time_ns();
  }
  bool has_started() const { return start_time != 0; }
  bool is_overdue() const { return has_started() && get_time_ns() - start_time >= timeout; }

  RetryBackoff backoff;
  Nanoseconds start_time = 0;
  bool has_sent_fin = false, has_received_fin = false;
};

}  // namespace weft::fabric
