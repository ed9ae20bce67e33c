// What a context knows of revocation and of its failed ranks.
#include <algorithm>

#include "message/context.hpp"
#include "message/receive.hpp"

namespace weft {
namespace {

// Tags of collectives count up and wrap at 2^31.
bool is_earlier(int tag, int other) {
  return ((static_cast<unsigned>(tag) - static_cast<unsigned>(other)) & 1U << 30) != 0;
}

}  // namespace

// Nonblocking collectives have the odd tags.
bool Revocation::covers(Subcontext subcontext, int tag) const {
  return is_total || (subcontext == Subcontext::collective && (tag % 2 == 1 || !is_earlier(tag, first_tag)));
}

bool Revocation::merge(const Revocation& other) {
  const bool is_wider = other.is_total ? !is_total || (other.is_by_program && !is_by_program)
                                       : !is_total && is_earlier(other.first_tag, first_tag);
  if (is_wider) *this = other;
  return is_wider;
}

Error Revocation::create_error() const {
  if (is_by_program) return {ErrorClass::revoked, "the communicator has been revoked"};
  return {ErrorClass::proc_aborted, "a process that the operation needs is lost"};
}

void Context::revoke(const Revocation& revocation) {
  Faults& faults = get_faults();
  faults.revocation = revocation;
  faults.error = revocation.create_error();
  progress_.on_revocation();
  const Ref<Context> keep_alive(this);  // a completion may free its communicator
  for (int index = 0; index < subcontext_count; ++index) {
    Matcher& matcher = matchers_[index];
    matcher.get_unexpected_queue().for_each([&](UnexpectedEntry& entry) {
      if (revocation.covers(static_cast<Subcontext>(index), entry.key.tag))
        UnexpectedMessage::dequeue(matcher, entry)->get_header().discard(&*faults.error);
    });
  }
  for_each_posted_receive(*this, [](Receive& receive) { receive.fail_if_unmatchable(); });
}

const std::vector<int>& Context::get_failed_ranks() {
  Faults& faults = get_faults();
  const Count inactive_peer_count = progress_.get_inactive_peer_count();
  if (std::exchange(faults.seen_inactive_peer_count, inactive_peer_count) == inactive_peer_count)
    return faults.failed_ranks;
  std::vector<int> known_ranks = faults.failed_ranks;
  std::ranges::sort(known_ranks);
  for (int rank = 0; rank < group->size(); ++rank) {
    const Peer* peer = progress_.get_peers().find(group->get_peer_index(rank));
    if (peer != nullptr && peer->has_failed() && !std::ranges::binary_search(known_ranks, rank))
      faults.failed_ranks.push_back(rank);
  }
  return faults.failed_ranks;
}

void Context::set_acked_count(int count) {
  get_faults().acked_count = count;
  for_each_posted_receive(*this, [](Receive& receive) {
    receive.resume();
    if (receive.scope) receive.expect_background_progress();
    receive.fail_if_unmatchable();
  });
}

// Only a communicator that has a handle is the program's.
const Error* Context::find_unacked_failure() {
  if (!progress_.get_job().is_fault_tolerant() || owner == nullptr || owner->handle == 0) return nullptr;
  const std::vector<int>& ranks = get_failed_ranks();
  if (get_acked_count() == std::ssize(ranks)) return nullptr;
  return &progress_.get_peers().get(group->get_peer_index(ranks[get_acked_count()])).get_error();
}

}  // namespace weft
