#include "transport/fabric/provider_sockets.hpp"

#include <dirent.h>
#include <fcntl.h>
#include <netinet/tcp.h>
#include <sys/stat.h>

#include <algorithm>
#include <memory>
#include <string_view>

#include "base/text.hpp"

namespace weft::fabric {
namespace {

// A scan visits every descriptor. With more peers than this, scans take at most a tenth of the time.
constexpr std::size_t max_unthrottled_peer_count = 64;

std::vector<int> list_descriptors() {
  std::vector<int> descriptors;
  const std::unique_ptr<DIR, int (*)(DIR*)> directory(opendir("/proc/self/fd"), closedir);
  while (const dirent* entry = directory ? readdir(directory.get()) : nullptr) {
    if (std::int64_t number = 0; parse_integer(entry->d_name, number))
      descriptors.push_back(static_cast<int>(number));
  }
  return descriptors;
}

std::vector<int> list_inheritable_descriptors() {
  std::vector<int> descriptors = list_descriptors();
  std::erase_if(descriptors, [](int descriptor) { return fcntl(descriptor, F_GETFD) != 0; });
  return descriptors;
}

// BBR paces a flow at the rate that it has seen, so a program's bursts take up to twice as long. Reno is the
// one algorithm that every kernel has and lets any user select.
void replace_bbr(int descriptor) {
  constexpr std::string_view replacement = "reno";
  char name[16] = {};
  socklen_t size = sizeof name - 1;
  if (getsockopt(descriptor, IPPROTO_TCP, TCP_CONGESTION, name, &size) == 0 &&
      std::string_view(name).starts_with("bbr"))
    setsockopt(descriptor, IPPROTO_TCP, TCP_CONGESTION, replacement.data(), replacement.size());
}

}  // namespace

ExecGuard::ExecGuard() : program_descriptors_(list_inheritable_descriptors()) {}

void ExecGuard::mark_new_descriptors() const {
  for (const int descriptor : list_inheritable_descriptors()) {
    struct stat status {};
    if (std::ranges::count(program_descriptors_, descriptor) != 0 || fstat(descriptor, &status) != 0)
      continue;
    // A file or a pipe would belong to another thread of the program. Event descriptors have no type.
    const mode_t type = status.st_mode & S_IFMT;
    if (type == S_IFSOCK || type == 0) fcntl(descriptor, F_SETFD, FD_CLOEXEC);
  }
}

std::vector<ProviderSockets::Socket> ProviderSockets::scan(const std::vector<int>& descriptors) const {
  std::vector<Socket> sockets;
  for (const int descriptor : descriptors) {
    tcp_info info{};
    socklen_t size = sizeof info;
    const std::optional<SocketAddress> remote = SocketAddress::get_remote(descriptor);
    if (!remote || getsockopt(descriptor, IPPROTO_TCP, TCP_INFO, &info, &size) != 0) continue;
    const bool is_accepted = SocketAddress::get_local(descriptor) == local_;
    if (!is_accepted && !peers_.contains(*remote)) continue;
    const Nanoseconds idle_time = std::min(info.tcpi_last_data_recv, info.tcpi_last_ack_recv) * millisecond;
    sockets.push_back({descriptor, *remote, is_accepted, idle_time});
  }
  return sockets;
}

void ProviderSockets::configure_new_sockets_slow() {
  const Nanoseconds start = get_time_ns();
  if (start < next_scan_time_) return;
  is_scan_due_ = false;
  for (const Socket& socket : scan(list_inheritable_descriptors())) {
    fcntl(socket.descriptor, F_SETFD, FD_CLOEXEC);
    replace_bbr(socket.descriptor);
  }
  if (peers_.size() > max_unthrottled_peer_count) next_scan_time_ = start + 10 * (get_time_ns() - start);
}

std::optional<Nanoseconds> ProviderSockets::get_idle_time(const SocketAddress& peer, bool includes_accepted) {
  if (!cache_) cache_ = scan(list_descriptors());
  std::optional<Nanoseconds> idle_time;
  for (const Socket& socket : *cache_) {
    if (socket.is_accepted ? includes_accepted && socket.remote.host == peer.host : socket.remote == peer)
      idle_time = std::min(idle_time.value_or(socket.idle_time), socket.idle_time);
  }
  return idle_time;
}

void ProviderSockets::shut_down(const SocketAddress& peer, Nanoseconds min_idle_time) {
  for (const Socket& socket : scan(list_descriptors())) {
    const bool is_stale = socket.remote.host == peer.host && socket.idle_time >= min_idle_time;
    if (socket.is_accepted ? is_stale : socket.remote == peer) shutdown(socket.descriptor, SHUT_RDWR);
  }
}

}  // namespace weft::fabric
