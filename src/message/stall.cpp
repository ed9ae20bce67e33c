// What a rank does when its wait is stalled, because the peers that it depends on may be outside MPI.
#include "message/progress_context.hpp"
#include "message/receive.hpp"

namespace weft {

// A peer that has simply not sent its message yet is left alone, since a wakeup would only delay it.
void ProgressContext::on_stall(Nanoseconds idle_time) {
  const auto request_progress = [&](Peer& peer) {
    Connection* transport = peer.connection.get_transport();
    if (transport != nullptr && peer.is_active() && peer.index != peers_->get_self_index() &&
        idle_time >= transport->get_capabilities().progress_request_delay)
      transport->request_progress();
  };
  const auto connect_and_request_progress = [&](Peer& peer) {
    peer.monitor();
    request_progress(peer);
  };

  peers_->for_each([&](Peer& peer) {
    const Connection* transport = peer.connection.get_transport();
    if (transport == nullptr || !peer.is_active()) return;
    if (peer.connection.has_backlog()) peer.connection.buffer_backlog();
    if (peer.has_transfer_in_progress() || transport->has_peer_backlog()) request_progress(peer);
  });
  // A receive with a watcher is a step of a larger operation, whose other side may be running too.
  if (idle_time / TuningProfile::Progress::stall_time_per_context >=
      static_cast<Count>(contexts_.get_capacity())) {
    contexts_.for_each([&](ContextId, Context& context) {
      for_each_posted_receive(context, [&](const Receive& receive) {
        if (receive.watcher != nullptr && receive.key.peer != any_source)
          connect_and_request_progress(peers_->get(receive.key.peer));
      });
    });
  }
  tasks_.for_each([&](const Task& task) {
    if (Peer* peer = task.find_awaited_peer()) connect_and_request_progress(*peer);
  });
  observers_.for_each([&](const PeerObserver& observer) { observer.visit_awaited_peers(request_progress); });
  secondaries.for_each_coupled([&](ProgressContext& context) { context.on_stall(idle_time); });
}

}  // namespace weft
