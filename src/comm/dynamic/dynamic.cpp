#include "comm/dynamic/dynamic.hpp"

#include <fcntl.h>
#include <sys/socket.h>

#include "base/settings.hpp"
#include "collective/propagate_error.hpp"
#include "comm/dynamic/intercomm_builder.hpp"
#include "comm/dynamic/port.hpp"
#include "message/receive.hpp"
#include "message/send.hpp"
#include "message/wait.hpp"

namespace weft {
namespace {

// Nothing can receive a communicator's unexpected messages once its disconnection has begun. Discarding them
// releases the senders that wait for a CTS before they enter the barrier.
class UnexpectedMessageDiscarder final : private Task {
 public:
  explicit UnexpectedMessageDiscarder(Context& context) : context_(context) { run(); }

 private:
  bool run() override {
    Matcher& matcher = context_.get_matcher(Subcontext::user);
    const bool has_messages = !matcher.get_unexpected_queue().empty();
    while (UnexpectedEntry* entry = matcher.get_unexpected_queue().first())
      UnexpectedMessage::dequeue(matcher, *entry)->get_header().discard();
    context_.get_progress().schedule(*this);
    return has_messages;
  }
  void on_task_error(const Error& /*error*/) override {
  }  // the sender's connection is unusable, and will fail

  Context& context_;
};

bool has_send_awaiting_cts(const Peer& peer, const Communicator& comm) {
  return peer.is_active() && std::ranges::any_of(peer.protocol.awaiting_cts, [&](const auto& entry) {
           return entry.second->scope.get() == &comm;
         });
}

template <class Predicate>
bool has_receive(const List<PostedEntry>& queue, Predicate predicate) {
  bool found = false;
  queue.for_each(
      [&](const PostedEntry& entry) { found = found || predicate(static_cast<const Receive&>(entry)); });
  return found;
}

bool is_receiving_data(const Peer& peer, const Communicator& comm) {
  const auto is_on_comm = [&](const Receive& receive) { return receive.scope.get() == &comm; };
  return peer.connection.receive_stream != nullptr || has_receive(peer.protocol.awaiting_data, is_on_comm) ||
         has_receive(peer.protocol.awaiting_read, is_on_comm);
}

// The program has no other way to learn that such a receive has completed.
bool has_unmatched_freed_receive(const Communicator& comm) {
  Context& context = comm.get_context();
  return has_receive(context.get_matcher(Subcontext::user).get_posted_queue(), [&](const Receive& receive) {
    return receive.scope && receive.handle == 0 &&
           context.find_source_error(receive.key.peer, false) == nullptr;
  });
}

}  // namespace

Ref<Communicator> spawn(Communicator& comm, int root,
                        FunctionRef<std::vector<Launcher::Program>()> get_programs) {
  Launcher& launcher = comm.get_progress().get_job().get_launcher();
  std::vector<Launcher::Program> programs;
  Count mpi_program_count = 0;
  propagate_error(comm, [&] {
    if (comm.get_rank() != root) return;
    programs = get_programs();
    mpi_program_count = std::ranges::count_if(programs, &Launcher::Program::uses_mpi);
    if (mpi_program_count == 0) return launcher.spawn(programs, {});
    if (mpi_program_count < std::ssize(programs))
      fail(ErrorClass::spawn, "the info key ompi_non_mpi must be true for all commands or for none");
  });
  broadcast(comm, Buffer::of(mpi_program_count), root);
  if (mpi_program_count == 0) return nullptr;

  const auto start_and_accept = [&] {
    const bool is_local = launcher.is_single_host() && !settings::transport.is("fabric");
    const std::unique_ptr<Port, void (*)(Port*)> port(
        &Port::open(comm.get_progress().get_primary(),
                    is_local ? Port::Scope::this_host : Port::Scope::any_host),
        [](Port* open) { open->close(); });
    launcher.spawn(programs, port->get_name());
    return port->accept();
  };
  return IntercommBuilder(comm, root, start_and_accept).build();
}

Ref<Communicator> connect_to_parent(Communicator& world) {
  ProgressContext& progress = world.get_progress();
  const auto open = [&] {
    return Port::connect(progress, progress.get_job().get_launcher().get_parent_port());
  };
  return IntercommBuilder(world, 0, open).build();
}

Ref<Communicator> join_by_socket(ProgressContext& progress, int socket) {
  int type = 0;
  socklen_t size = sizeof type;
  if (getsockopt(socket, SOL_SOCKET, SO_TYPE, &type, &size) != 0 || type != SOCK_STREAM)
    fail(ErrorClass::arg, "fd is {}, which is not a stream socket", socket);
  const auto open = [&] {
    return open_leader_channel(
        progress, UniqueFd(check_system(fcntl(socket, F_DUPFD_CLOEXEC, 0), "duplicate the socket")));
  };
  return IntercommBuilder(*Communicator::create_self(progress), 0, open).build();
}

void disconnect(Communicator& comm) {
  ProgressContext& progress = comm.get_progress();
  const Group& group = comm.get_union_comm().get_group();
  const auto for_each_peer = [&](FunctionRef<void(const Peer&)> visit) {
    for (int rank = 0; rank < group.size(); ++rank) {
      if (const Peer* peer = progress.get_peers().find(group.get_peer_index(rank))) visit(*peer);
    }
  };
  for_each_peer([](const Peer& peer) {
    if (Connection* transport = peer.connection.get_transport(); transport != nullptr && peer.is_foreign)
      transport->acknowledge();
  });
  const auto describe = [] { return "its pending messages to be transferred"; };
  UnexpectedMessageDiscarder discarder(comm.get_context());
  for_each_peer([&](const Peer& peer) {
    wait_until(
        progress, [&] { return !has_send_awaiting_cts(peer, comm); }, describe);
  });
  barrier(comm.get_union_comm());
  wait_until(
      progress, [&] { return !has_unmatched_freed_receive(comm); }, describe);
  for_each_peer([&](const Peer& peer) {
    // A process that has returned from this call may die, which is no error unless a transfer is pending.
    const bool had_transfer = peer.connection.has_pending_streams() || is_receiving_data(peer, comm);
    wait_until(
        progress, [&] { return peer.connection.is_drained() && !is_receiving_data(peer, comm); }, describe);
    if (had_transfer && peer.has_failed()) throw Error(peer.get_error());
  });
}

}  // namespace weft
