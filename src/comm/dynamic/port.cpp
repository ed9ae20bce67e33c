#include "comm/dynamic/port.hpp"

#include <sys/timerfd.h>

#include <cerrno>
#include <cstring>
#include <map>

#include "comm/dynamic/address_exchange.hpp"
#include "comm/dynamic/port_name.hpp"
#include "job/local_socket.hpp"
#include "message/receive.hpp"
#include "message/send.hpp"
#include "message/wait.hpp"

namespace weft {
namespace {

// Unlike the user's, its operations fail when their peer finalizes.
constexpr Subcontext port_subcontext = Subcontext::collective;

struct ConnectRequest {
  std::uint64_t port;
  std::int64_t tag;  // of the reply, and then of the leader channel
};

std::map<std::uint64_t, Ref<Port>>& get_open_ports() {
  static auto& ports = *new std::map<std::uint64_t, Ref<Port>>;  // MPI may be called during exit
  return ports;
}

LocalAddress get_socket_address(std::uint64_t number) {
  return LocalAddress(format_text("weft-port-{:#x}", number));
}

Channel create_channel_to(const Peer& peer) {
  return create_direct_channel(peer.progress,
                               make<Group>(&peer.progress.get_peers(), std::vector{peer.index}));
}

// A client's timeout, as a descriptor that can wake the progress loop.
class ConnectTimer {
 public:
  explicit ConnectTimer(Port::Timeout timeout)
      : timeout_(timeout),
        timer_(check_system(timerfd_create(CLOCK_MONOTONIC, TFD_CLOEXEC), "create a timer")) {
    const itimerspec setting{{}, {timeout.value_or(0), 1}};  // a time of 0 would disarm it
    if (timeout) check_system(timerfd_settime(timer_.get(), 0, &setting, nullptr), "set a timer");
  }

  // Makes progress until `is_done` or the timeout. `socket` is -1, or one whose input may end the wait.
  void wait(ProgressContext& progress, FunctionRef<bool()> is_done, int socket = -1) const {
    const pollfd watched[] = {{timer_.get(), POLLIN, 0}, {socket, POLLIN, 0}};
    progress_until(
        progress, [&] { return is_done() || is_descriptor_ready(timer_.get(), POLLIN); },
        [] { return "a port to accept it"; }, {watched, socket >= 0 ? 2U : 1U});
  }

  [[noreturn]] void fail_expired() const {
    fail(
        ErrorClass::port,
        "the port did not accept the connection within the timeout of {} s; the info key 'timeout' sets that",
        timeout_.value_or(0));
  }

 private:
  Port::Timeout timeout_;
  UniqueFd timer_;
};

constexpr char acceptance = 1;

// An empty reply is a rejection.
void send_reply(const Peer& client, int tag, bool accepted) {
  post_message(create_channel_to(client).to(0, tag, port_subcontext),
               std::as_bytes(std::span(&acceptance, accepted ? 1 : 0)));
}

std::string find_network_address(ProgressContext& progress) {
  try {
    return progress.get_transports().get_network_address();
  } catch (const Error&) {
    return {};  // clients on other hosts are told so
  }
}

Ref<LeaderChannel> connect_by_socket(ProgressContext& progress, const PortName& port,
                                     const ConnectTimer& timer) {
  UniqueFd socket = connect_same_user(get_socket_address(port.number));
  if (!socket) fail(ErrorClass::port, "the port is not open: {}", std::strerror(errno));
  const auto has_reply = [&] { return is_descriptor_ready(socket.get(), POLLIN); };
  timer.wait(progress, has_reply, socket.get());
  if (!has_reply()) timer.fail_expired();
  char reply = 0;
  if (recv(socket.get(), &reply, 1, MSG_DONTWAIT) != 1) fail(ErrorClass::port, "the port has been closed");
  return open_leader_channel(progress, std::move(socket));
}

Ref<LeaderChannel> connect_by_frame(ProgressContext& progress, const PortName& port,
                                    const ConnectTimer& timer) {
  Peer& server = progress.get_peers().get(port.owner);
  const Channel channel = create_channel_to(server);
  if (server.is_foreign && server.connection.get_transport() == nullptr) {
    if (port.address.empty())
      fail(ErrorClass::port, "the port is on another host, where libfabric cannot be used");
    progress.get_transports().add_network_peer(port.owner, port.address);
  }
  const auto tag = static_cast<int>(get_random_uint64() >> 33);
  char accepted = 0;
  bool has_expired = false;
  try {
    server.connection.post(Frame::create(FrameKind::connect_request, ConnectRequest{port.number, tag}));
    Receive reply(channel.from(0, tag, port_subcontext), Buffer::of(accepted));
    reply.start();
    timer.wait(progress, [&] { return reply.is_done(); });
    reply.cancel();
    reply.wait_until_done();
    has_expired = reply.get_status().cancelled;
    if (has_expired) post_message(channel.to(0, tag, port_subcontext), {});  // the withdrawal
    reply.rethrow_error();
  } catch (const Error& error) {
    fail(ErrorClass::port, "the port cannot be reached: {}", error.what());
  }
  if (has_expired) timer.fail_expired();
  if (accepted == 0) fail(ErrorClass::port, "the port is not open");
  return open_leader_channel(channel, 0, tag, port_subcontext);
}

// Both return null if the client has withdrawn or exited. One that has not answers the reply with its first
// exchange.
Ref<LeaderChannel> accept_by_frame(ProgressContext& progress, Peer& client, int tag) {
  const Channel channel = create_channel_to(client);
  const ReceiveSpec answer = channel.from(0, tag, port_subcontext);
  if (find_message(answer) == nullptr) send_reply(client, tag, true);
  wait_until(
      progress, [&] { return !client.is_active() || find_message(answer) != nullptr; },
      [] { return "a client at its port"; });
  if (!client.is_active()) return nullptr;
  if (find_message(answer)->get_header().envelope.size > 0)
    return open_leader_channel(channel, 0, tag, port_subcontext);
  Receive withdrawal(answer, Buffer::bytes(nullptr, 0));
  withdrawal.start();
  withdrawal.wait_until_done();
  return nullptr;
}

Ref<LeaderChannel> accept_by_socket(ProgressContext& progress, UniqueFd client) {
  if (::send(client.get(), &acceptance, 1, MSG_DONTWAIT | MSG_NOSIGNAL) != 1) return nullptr;
  wait_for_descriptor(progress, client.get(), POLLIN, "a client at its port");
  return is_descriptor_ready(client.get(), POLLRDHUP) ? nullptr
                                                      : open_leader_channel(progress, std::move(client));
}

}  // namespace

Port::Port(ProgressContext& progress, Scope scope)
    : progress_(progress), number_(get_random_uint64()), listener_(listen_at(get_socket_address(number_))) {
  if (!listener_) fail_system("open a port");
  PortName name{progress.get_job().get_process_id(), number_, get_effective_shm_domain(), {}};
  if (scope == Scope::any_host) name.address = find_network_address(progress);
  if (name.to_string().size() > PortName::max_length) name.address.clear();
  name_ = name.to_string();
}

Port& Port::open(ProgressContext& progress, Scope scope) {
  const Ref<Port> port = new Port(progress, scope);
  get_open_ports()[port->number_] = port;
  ++progress.open_port_count;
  return *port;
}

void Port::close() {
  if (std::exchange(is_closed_, true)) return;
  for (const auto& [client, tag] : std::exchange(pending_, {})) send_reply(*client, tag, false);
  --progress_.open_port_count;
  get_open_ports().erase(std::uint64_t{number_});  // which may destroy this
}

void Port::close_all() {
  while (!get_open_ports().empty()) get_open_ports().begin()->second->close();
}

Port& Port::find(std::string_view name) {
  const auto found = get_open_ports().find(PortName::parse(name).number);
  if (found == get_open_ports().end())
    fail(ErrorClass::port, "port_name is not a port that this process has open");
  return *found->second;
}

// Skips the clients that have gone since they connected.
Ref<LeaderChannel> Port::try_accept() {
  while (!pending_.empty()) {
    const PendingConnection next = std::move(pending_.front());
    pending_.pop_front();
    if (Ref<LeaderChannel> channel = accept_by_frame(progress_, *next.client, next.tag)) return channel;
  }
  UniqueFd client = accept_same_user(listener_);
  return client ? accept_by_socket(progress_, std::move(client)) : nullptr;
}

Ref<LeaderChannel> Port::accept() {
  const Ref<Port> keep_alive = this;
  const pollfd watched{listener_.get(), POLLIN, 0};
  while (!is_closed_) {
    if (Ref<LeaderChannel> channel = try_accept()) return channel;
    bool has_event = false;
    progress_until(
        progress_,
        [&] {
          return has_event =
                     has_event || is_closed_ || !pending_.empty() || is_descriptor_ready(watched.fd, POLLIN);
        },
        [] { return "a client at its port"; }, {&watched, 1});
  }
  fail(ErrorClass::port, "the port has been closed");
}

Ref<LeaderChannel> Port::connect(ProgressContext& progress, std::string_view name, Timeout timeout) {
  const PortName port = PortName::parse(name);
  const ConnectTimer timer(timeout);
  return port.shm_domain == get_effective_shm_domain() ? connect_by_socket(progress, port, timer)
                                                       : connect_by_frame(progress, port, timer);
}

void Port::set_frame_handler(ProgressContext& progress) {
  progress.set_frame_handler(FrameKind::connect_request, [](Peer& client, const Frame& frame, const Byte*) {
    const auto request = frame.get_header<ConnectRequest>();
    const auto found = get_open_ports().find(request.port);
    if (found == get_open_ports().end()) return send_reply(client, static_cast<int>(request.tag), false);
    found->second->pending_.push_back({&client, static_cast<int>(request.tag)});
  });
}

}  // namespace weft
