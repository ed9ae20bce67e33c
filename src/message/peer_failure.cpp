// Detects and handles the failure or finalization of a peer.
//
// A failure completes every operation that depends on the peer with an error. After a finalization, the
// user's unmatched nonblocking sends and receives stay pending, since they may be cancelled. The others
// fail.
#include "message/failure_propagator.hpp"
#include "message/progress_context.hpp"
#include "message/receive.hpp"
#include "message/send.hpp"

namespace weft {
namespace {

// A wildcard can be matched while any peer is left, so one is monitored. After a failure, all are.
void monitor_source(Context& context, int source) {
  ProgressContext& progress = context.get_progress();
  if (source != any_source) return progress.get_peers().get(source).monitor();
  for (int rank = 0; context.group != nullptr && rank < context.group->size(); ++rank) {
    if (context.group->get_peer_index(rank) == progress.get_peers().get_self_index()) continue;
    Peer& peer = progress.get_peers().get(context.group->get_peer_index(rank));
    peer.monitor();
    if (peer.is_active() && !progress.has_faults()) return;
  }
}

}  // namespace

void ProgressContext::on_finalize(Connection& connection) {
  static_cast<Peer*>(connection.user_context)->mark_finalized();
}

void ProgressContext::on_failure(Connection& connection, const Error& error) {
  static_cast<Peer*>(connection.user_context)->mark_failed(error);
}

void ProgressContext::connect_to_awaited_peers() {
  contexts_.for_each([](ContextId, Context& context) {
    bool has_wildcard = false;
    const auto monitor = [&](int source) {
      if (source != any_source || !std::exchange(has_wildcard, true)) monitor_source(context, source);
    };
    for_each_posted_receive(context, [&](const Receive& receive) { monitor(receive.key.peer); });
    if (context.probed_source != no_process) monitor(std::exchange(context.probed_source, no_process));
  });
}

void ProgressContext::on_exit_on_host() {
  if (failure_propagator_) failure_propagator_->on_exit_on_host();
}

void ProgressContext::on_revocation() {
  has_faults_ = true;
  wake_sleeping_poller();
}

void ProgressContext::on_peer_inactive(Peer& peer) {
  ++inactive_peer_count_;
  has_faults_ = true;
  add_backlogged(peer.connection);
  wake_sleeping_poller();
}

// Runs again whenever something is sent to the inactive peer, but only the first run has receives to end.
void ProgressContext::end_operations(Peer& peer) {
  const bool is_first_run = !std::exchange(peer.protocol.has_ended, true);
  if (is_first_run) observers_.for_each([&](PeerObserver& observer) { observer.on_peer_inactive(peer); });
  peer.connection.close();
  SendRequest::end_sends_to(peer);
  if (!is_first_run) return;
  Receive::fail_matched_receives(peer);
  budget_->remove_sender(peer);
  std::vector<Ref<Context>> contexts;  // a completion may free one
  contexts_.for_each([&](ContextId, Context& context) { contexts.emplace_back(&context); });
  for (const Ref<Context>& context : contexts)
    for_each_posted_receive(*context, [](Receive& receive) { receive.fail_if_unmatchable(); });
  // This context is never freed. The last messages of a process that has finalized may still be awaited.
  if (peer.has_failed()) direct_context_->discard_messages_from(peer);
}

}  // namespace weft
