// Unix sockets with abstract names, which create no file.
#pragma once

#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

#include <cerrno>
#include <string>

#include "base/unique_fd.hpp"

namespace weft {

struct LocalAddress {
  explicit LocalAddress(std::string_view name)
      : size(offsetof(sockaddr_un, sun_path) + 1 +
             name.copy(address.sun_path + 1, sizeof address.sun_path - 1)) {}
  const sockaddr* get() const { return reinterpret_cast<const sockaddr*>(&address); }

  sockaddr_un address{AF_UNIX, {}};
  socklen_t size;
};

inline UniqueFd create_local_socket(int type) {
  return UniqueFd(check_system(socket(AF_UNIX, type | SOCK_CLOEXEC, 0), "open a local socket"));
}

inline bool is_same_user(const UniqueFd& connection) {
  ucred peer{};
  socklen_t size = sizeof peer;
  return getsockopt(connection.get(), SOL_SOCKET, SO_PEERCRED, &peer, &size) == 0 && peer.uid == geteuid();
}

// Creates a nonblocking listener. Returns an empty descriptor, with errno set, if the name is in use.
inline UniqueFd listen_at(const LocalAddress& address) {
  UniqueFd listener = create_local_socket(SOCK_STREAM | SOCK_NONBLOCK);
  if (bind(listener.get(), address.get(), address.size) != 0 || listen(listener.get(), SOMAXCONN) != 0)
    return {};
  return listener;
}

// Returns an empty descriptor if no connection is pending, or if the client belongs to another user.
inline UniqueFd accept_same_user(const UniqueFd& listener) {
  UniqueFd client(accept4(listener.get(), nullptr, nullptr, SOCK_CLOEXEC));
  if (!client && errno != EAGAIN && errno != EINTR && errno != ECONNABORTED)
    fail_system("accept a local connection");
  return client && is_same_user(client) ? std::move(client) : UniqueFd();
}

// Does not wait for accept(). Returns an empty descriptor, with errno set, unless a process of this user
// listens at `address`.
inline UniqueFd connect_same_user(const LocalAddress& address) {
  UniqueFd connection = create_local_socket(SOCK_STREAM);
  if (TEMP_FAILURE_RETRY(connect(connection.get(), address.get(), address.size)) != 0) return {};
  errno = EPERM;
  return is_same_user(connection) ? std::move(connection) : UniqueFd();
}

// Binds `socket` to a name of five hexadecimal digits that the kernel assigns, and returns that name.
inline std::string autobind(const UniqueFd& socket) {
  sockaddr_un address{AF_UNIX, {}};
  auto* generic = reinterpret_cast<sockaddr*>(&address);
  socklen_t size = sizeof address;
  check_system(bind(socket.get(), generic, sizeof address.sun_family), "bind a local socket");
  check_system(getsockname(socket.get(), generic, &size), "bind a local socket");
  return address.sun_path + 1;
}

}  // namespace weft
