#include "transport/fabric/socket_address.hpp"

#include <ifaddrs.h>
#include <net/if.h>

#include <algorithm>
#include <cstdlib>
#include <cstring>
#include <memory>

namespace weft::fabric {
namespace {

constexpr std::size_t ipv4_offset = 12;

template <class Native>
Native load_sockaddr(std::string_view bytes) {
  Native native{};
  bytes.copy(reinterpret_cast<char*>(&native), sizeof native);
  return native;
}

std::optional<SocketAddress> query_socket(int descriptor, decltype(getsockname) get_name) {
  sockaddr_storage address{};
  socklen_t size = sizeof address;
  if (get_name(descriptor, reinterpret_cast<sockaddr*>(&address), &size) != 0) return std::nullopt;
  return SocketAddress::parse({reinterpret_cast<const char*>(&address), sizeof address});
}

}  // namespace

std::optional<SocketAddress> SocketAddress::parse(std::string_view bytes) {
  const auto ipv4 = load_sockaddr<sockaddr_in>(bytes);
  const auto ipv6 = load_sockaddr<sockaddr_in6>(bytes);
  SocketAddress address{loopback_address, ntohs(ipv4.sin_port)};
  if (ipv4.sin_family == AF_INET) {
    std::memcpy(&address.host[ipv4_offset], &ipv4.sin_addr, sizeof ipv4.sin_addr);
  } else if (ipv6.sin6_family == AF_INET6) {
    std::memcpy(address.host.data(), &ipv6.sin6_addr, sizeof ipv6.sin6_addr);
  } else {
    return std::nullopt;
  }
  return address;
}

std::optional<SocketAddress> SocketAddress::get_local(int descriptor) {
  return query_socket(descriptor, getsockname);
}

std::optional<SocketAddress> SocketAddress::get_remote(int descriptor) {
  return query_socket(descriptor, getpeername);
}

sockaddr_storage SocketAddress::to_sockaddr() const {
  sockaddr_storage storage{};
  if (std::equal(host.begin(), host.begin() + ipv4_offset, loopback_address.begin())) {
    sockaddr_in ipv4{AF_INET, htons(port), {}, {}};
    std::memcpy(&ipv4.sin_addr, &host[ipv4_offset], sizeof ipv4.sin_addr);
    std::memcpy(&storage, &ipv4, sizeof ipv4);
  } else {
    sockaddr_in6 ipv6{AF_INET6, htons(port), 0, {}, 0};
    std::memcpy(&ipv6.sin6_addr, host.data(), host.size());
    std::memcpy(&storage, &ipv6, sizeof ipv6);
  }
  return storage;
}

IpAddress get_default_host() {
  ifaddrs* first = nullptr;
  if (getifaddrs(&first) != 0) return loopback_address;
  const std::unique_ptr<ifaddrs, void (*)(ifaddrs*)> interfaces(first, freeifaddrs);
  const char* requested = std::getenv("FI_TCP_IFACE");
  for (const ifaddrs* entry = first; entry != nullptr; entry = entry->ifa_next) {
    const bool is_selected = requested != nullptr
                                 ? std::string_view(requested) == entry->ifa_name
                                 : (entry->ifa_flags & (IFF_RUNNING | IFF_LOOPBACK)) == IFF_RUNNING;
    if (!is_selected || entry->ifa_addr == nullptr || entry->ifa_addr->sa_family != AF_INET) continue;
    if (const auto address =
            SocketAddress::parse({reinterpret_cast<const char*>(entry->ifa_addr), sizeof(sockaddr_in)}))
      return address->host;
  }
  return loopback_address;
}

}  // namespace weft::fabric
