#include "transport/fabric/liveness_probe.hpp"

#include <netinet/tcp.h>
#include <pthread.h>

#include <atomic>
#include <cerrno>

namespace weft::fabric {
namespace {

constexpr int defer_accept_seconds = 3600;
constexpr int max_requests_per_call = 256;

// The size of a datagram gives its kind. A reply is empty, so two responders cannot keep each other busy.
constexpr ssize_t echo_request_size = 1, progress_request_size = 2;

// A forked child that kept the listener open would hide its parent's death.
std::atomic<UniqueFd*> listener_to_close = nullptr;

void close_listener_in_child() {
  if (UniqueFd* listener = listener_to_close.exchange(nullptr)) *listener = {};
}

// `attach` is bind or connect. Returns its error number in `error`.
UniqueFd open_socket(int type, const SocketAddress& address, decltype(connect) attach, int& error) {
  const sockaddr_storage native = address.to_sockaddr();
  UniqueFd descriptor(socket(native.ss_family, type | SOCK_CLOEXEC | SOCK_NONBLOCK, 0));
  error =
      attach(descriptor.get(), reinterpret_cast<const sockaddr*>(&native), sizeof native) == 0 ? 0 : errno;
  return descriptor;
}

std::uint16_t get_port(const UniqueFd& socket) {
  return SocketAddress::get_local(socket.get()).value_or(SocketAddress{}).port;
}

}  // namespace

ProbeResponder::ProbeResponder(const IpAddress& host) {
  [[maybe_unused]] static const int registration = pthread_atfork(nullptr, nullptr, close_listener_in_child);
  int tcp_error = 0, udp_error = 0;
  tcp_socket_ = open_socket(SOCK_STREAM, {host, 0}, bind, tcp_error);
  udp_socket_ = open_socket(SOCK_DGRAM, {host, 0}, bind, udp_error);
  setsockopt(tcp_socket_.get(), IPPROTO_TCP, TCP_DEFER_ACCEPT, &defer_accept_seconds,
             sizeof defer_accept_seconds);
  if (tcp_error != 0 || udp_error != 0 || listen(tcp_socket_.get(), SOMAXCONN) != 0) return;
  address_ = {host, get_port(tcp_socket_), get_port(udp_socket_)};
  listener_to_close = &tcp_socket_;
}

ProbeResponder::~ProbeResponder() {
  UniqueFd* expected = &tcp_socket_;
  listener_to_close.compare_exchange_strong(expected, nullptr);
}

bool ProbeResponder::respond() const {
  bool is_progress_requested = false;
  for (int count = 0; count < max_requests_per_call; ++count) {
    sockaddr_storage storage{};
    auto* sender = reinterpret_cast<sockaddr*>(&storage);
    socklen_t sender_size = sizeof storage;
    char request[progress_request_size + 1];
    const ssize_t size = recvfrom(udp_socket_.get(), request, sizeof request, 0, sender, &sender_size);
    if (size < 0) break;
    if (size == echo_request_size) sendto(udp_socket_.get(), request, 0, 0, sender, sender_size);
    is_progress_requested |= size == progress_request_size;
  }
  // Only a client that is not a probe, such as a port scanner, leaves a connection in the queue.
  for (int count = 0; count < max_requests_per_call; ++count) {
    if (!UniqueFd(accept4(tcp_socket_.get(), nullptr, nullptr, SOCK_CLOEXEC))) break;
  }
  return is_progress_requested;
}

void ProbeResponder::request_progress(const ProbeAddress& peer) const {
  const sockaddr_storage native = SocketAddress{peer.host, peer.udp_port}.to_sockaddr();
  const char request[progress_request_size] = {};
  sendto(udp_socket_.get(), request, sizeof request, 0, reinterpret_cast<const sockaddr*>(&native),
         sizeof native);
}

LivenessProbe::LivenessProbe(const ProbeAddress& address) {
  int error = 0;
  udp_socket_ = open_socket(SOCK_DGRAM, {address.host, address.udp_port}, connect, error);
  send(udp_socket_.get(), "", echo_request_size, MSG_NOSIGNAL);
  tcp_socket_ = open_socket(SOCK_STREAM, {address.host, address.tcp_port}, connect, error);
  was_refused_ = error == ECONNREFUSED;
  // Closing then sends a RST, which removes the pending connection from the peer's kernel.
  const linger abortive{1, 0};
  setsockopt(tcp_socket_.get(), SOL_SOCKET, SO_LINGER, &abortive, sizeof abortive);
}

LivenessProbe::Result LivenessProbe::get_result() const {
  int error = 0;
  socklen_t size = sizeof error;
  getsockopt(tcp_socket_.get(), SOL_SOCKET, SO_ERROR, &error, &size);
  if (was_refused_ || error == ECONNREFUSED) return Result::refused;
  if (!SocketAddress::get_remote(tcp_socket_.get())) return Result::no_reply;
  char reply = 0;
  return recv(udp_socket_.get(), &reply, sizeof reply, 0) == 0 ? Result::running : Result::stopped;
}

}  // namespace weft::fabric
