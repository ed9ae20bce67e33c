// Lookup of names that another launcher has published. Weft's mpiexec listens on a local socket for each
// name, and sends the port name to any client of the same user.
#pragma once

#include <optional>

#include "job/local_socket.hpp"

#define XXH_INLINE_ALL
#include <xxhash.h>

namespace weft {

inline LocalAddress get_service_address(std::string_view service) {
  const XXH128_hash_t hash = XXH3_128bits(service.data(), service.size());
  return LocalAddress(format_text("weft-name-{}-{:#x}{:#x}", geteuid(), hash.high64, hash.low64));
}

inline std::optional<std::string> query_service(std::string_view service) {
  const UniqueFd client = connect_same_user(get_service_address(service));
  char port[4096];
  const ssize_t size = client ? TEMP_FAILURE_RETRY(recv(client.get(), port, sizeof port, MSG_WAITALL)) : 0;
  return size > 0 ? std::optional(std::string(port, size)) : std::nullopt;
}

}  // namespace weft
