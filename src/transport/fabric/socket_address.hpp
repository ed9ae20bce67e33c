// IP addresses in one comparable form, whichever family and padding the kernel or a provider gave them.
#pragma once

#include <netinet/in.h>

#include <array>
#include <compare>
#include <cstdint>
#include <optional>
#include <string_view>

namespace weft::fabric {

// An IPv6 address, or an IPv4 address mapped into IPv6.
using IpAddress = std::array<std::uint8_t, 16>;

inline constexpr IpAddress loopback_address{0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0xff, 0xff, 127, 0, 0, 1};

struct SocketAddress {
  IpAddress host{};
  std::uint16_t port = 0;

  // `bytes` holds a sockaddr. Gives nothing unless its family is IPv4 or IPv6.
  static std::optional<SocketAddress> parse(std::string_view bytes);
  // These give nothing unless `descriptor` is a bound, or a connected, IP socket.
  static std::optional<SocketAddress> get_local(int descriptor);
  static std::optional<SocketAddress> get_remote(int descriptor);

  // A sockaddr_in or a sockaddr_in6.
  sockaddr_storage to_sockaddr() const;

  friend auto operator<=>(const SocketAddress&, const SocketAddress&) = default;
};

// The IPv4 address of the interface that FI_TCP_IFACE names, or else of the first one that has a carrier.
IpAddress get_default_host();

}  // namespace weft::fabric
