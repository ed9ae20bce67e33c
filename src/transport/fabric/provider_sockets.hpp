// The providers neither mark their descriptors close-on-exec nor say which they are. These classes pick them
// out from the program's own.
#pragma once

#include <optional>
#include <set>
#include <vector>

#include "base/system.hpp"
#include "transport/fabric/socket_address.hpp"

namespace weft::fabric {

// Marks the descriptors that appear while the endpoint opens.
class ExecGuard {
 public:
  // Construct it before libfabric opens anything.
  ExecGuard();

  void mark_new_descriptors() const;

 private:
  std::vector<int> program_descriptors_;
};

// The connections of a TCP provider. One that it has opened is known by the peer's listening address. One
// that it has accepted is known by this process's, and only its remote host says whose it may be.
class ProviderSockets {
 public:
  explicit ProviderSockets(SocketAddress local) : local_(local) {}

  void add_peer(const SocketAddress& peer) { peers_.insert(peer); }
  void remove_peer(const SocketAddress& peer) { peers_.erase(peers_.find(peer)); }

  // Call these when the provider may have made a connection, and after each poll.
  void on_new_connection() { is_scan_due_ = true; }
  void configure_new_sockets() {
    if (is_scan_due_) [[unlikely]]
      configure_new_sockets_slow();
  }

  // The time since a TCP segment last arrived from `peer`, or with `includes_accepted` on any connection that
  // was accepted from its host. The descriptors are scanned at most once between two calls of invalidate().
  std::optional<Nanoseconds> get_idle_time(const SocketAddress& peer, bool includes_accepted);
  void invalidate() { cache_.reset(); }

  // Makes the provider fail its operations on the connection to `peer`, and on each that was accepted from
  // its host and has been idle for `min_idle_time`.
  void shut_down(const SocketAddress& peer, Nanoseconds min_idle_time);

 private:
  struct Socket {
    int descriptor;
    SocketAddress remote;
    bool is_accepted;
    Nanoseconds idle_time;
  };

  std::vector<Socket> scan(const std::vector<int>& descriptors) const;
  void configure_new_sockets_slow();

  const SocketAddress local_;
  std::multiset<SocketAddress> peers_;
  std::optional<std::vector<Socket>> cache_;
  bool is_scan_due_ = false;
  Nanoseconds next_scan_time_ = 0;
};

}  // namespace weft::fabric
