#include "transport/shm/shm_transport.hpp"

#include "transport/shm/liveness_lock.hpp"

namespace weft {

using PeerStatus = ShmConnection::PeerStatus;

ShmTransport::ShmTransport(const Job& job, int endpoint_index)
    : job_(job),
      local_rank_(job.get_local_rank(job.get_rank())),
      endpoint_index_(endpoint_index),
      control_block_(job.get_segment().get_control_block(local_rank_)),
      endpoint_(job.get_segment().get_endpoint(local_rank_, endpoint_index)),
      inbox_memory_(map_inbox(job.get_segment(), local_rank_, endpoint_index)),
      inbox_(*inbox_memory_.as<Inbox>(), endpoint_, [this](int stall_bit) { wake_writers(stall_bit); }),
      rings_(job.get_segment(), inbox_) {
  if (endpoint_index == 0) control_block_.memory = CmaDescriptor::create(nullptr);
}

// The first endpoint of a rank is the last to end.
ShmTransport::~ShmTransport() {
  if (endpoint_index_ == 0) ++control_block_.generation;
  for (const ShmConnection* connection : foreign_) connection->get_endpoint().doorbell.notify();
}

Mapping ShmTransport::map_inbox(Segment& segment, int local_rank, int endpoint_index) {
  const Count size = round_up(Count{sizeof(Inbox)}, get_page_size());
  return segment.map(segment.allocate_inboxes(endpoint_index, size) + local_rank * size, size);
}

ShmConnection& ShmTransport::get_or_create(ProcessId peer) {
  const auto [entry, is_new] = connections_.try_emplace(peer, *this, peer);
  ShmConnection& connection = entry->second;
  // The ranks of a job initialize and finalize together, so they have the same generation.
  if (is_new && !connection.is_foreign()) {
    const int local_rank = job_.get_local_rank(static_cast<int>(peer.rank));
    connection.set_location(&job_.get_segment(), local_rank, control_block_.generation);
    by_stall_bit_.emplace(local_rank % Inbox::stall_bit_count, &connection);
  }
  return connection;
}

Connection* ShmTransport::find(ProcessId peer) {
  const bool is_reachable = peer.job == job_.get_process_id().job
                                ? can_reach_rank(static_cast<int>(peer.rank))
                                : connections_.contains(peer);
  return is_reachable ? &get_or_create(peer) : nullptr;
}

// While the peer runs it may send more, which must be consumed, since it holds space that others need.
void ShmTransport::remove(ShmConnection& connection) {
  connection.is_released_ = true;
  if (connection.peer_status_ != PeerStatus::running) connections_.erase(connection.get_peer());
}

void ShmTransport::publish_liveness() const { acquire_liveness_lock(job_.get_segment(), local_rank_); }

Connection& ShmTransport::add_foreign_peer(ProcessId peer, Ref<Segment> segment, int local_rank) {
  ShmConnection& connection = get_or_create(peer);
  connection.is_released_ = false;
  if (connection.segment_) return connection;
  const std::uint32_t generation = segment->get_control_block(local_rank).generation;
  connection.set_location(std::move(segment), local_rank, generation);
  foreign_.push_back(&connection);
  return connection;
}

void ShmTransport::read_inbox(TransportListener& listener) {
  const bool has_exit_event = inbox_.read_all([&](const Inbox::Entry& entry, const Byte* payload) {
    if (entry.reader_generation == control_block_.generation) on_inbox_entry(entry, payload, listener);
  });
  if (!has_exit_event) return;
  reclaim_exited_ranks(listener);
  listener.on_exit_on_host();
}

void ShmTransport::on_inbox_entry(const Inbox::Entry& entry, const Byte* payload,
                                  TransportListener& listener) {
  ShmConnection& writer = get_or_create(entry.writer);
  if (!std::exchange(writer.is_announced_, true)) writer.report_connection(listener);
  switch (entry.kind) {
    case Inbox::EntryKind::frame:
      rings_.before_inbox_frame(writer, listener);
      writer.deliver(listener, entry.frame, payload);
      break;
    case Inbox::EntryKind::ring_granted:
      writer.offered_ring_offset_ = entry.frame.get_header<Count>();
      writer.try_open_ring();
      break;
    case Inbox::EntryKind::ring_opened: rings_.on_ring_opened(writer, listener); break;
    case Inbox::EntryKind::ring_revoked: writer.writer_.close(); break;
  }
}

// The bit of a writer of another job is from its rank in that job.
void ShmTransport::wake_writers(int stall_bit) {
  const Segment& segment = job_.get_segment();
  for (int rank = stall_bit; rank < segment.get_ranks(); rank += Inbox::stall_bit_count)
    segment.get_endpoint(rank, endpoint_index_).doorbell.notify();
  for (auto [entry, end] = by_stall_bit_.equal_range(stall_bit); entry != end; ++entry)
    entry->second->was_stalled_on_inbox_ = true;
  for (ShmConnection* connection : foreign_) {
    if (connection->local_rank_ % Inbox::stall_bit_count != stall_bit) continue;
    connection->was_stalled_on_inbox_ = true;
    connection->get_endpoint().doorbell.notify();
  }
}

void ShmTransport::reclaim_exited_ranks(TransportListener& listener) {
  const Segment& segment = job_.get_segment();
  is_reclaimed_.resize(segment.get_ranks());
  for (int rank = 0; rank < segment.get_ranks(); ++rank) {
    if (is_reclaimed_[rank] || !segment.get_control_block(rank).has_exited) continue;
    is_reclaimed_[rank] = true;
    read_inbox(listener);  // the last frames of that rank may be newer than the event
    for (ShmConnection* writer : std::vector(rings_.get_granted())) {
      if (!writer->is_foreign() && writer->local_rank_ == rank) rings_.retire(*writer, listener);
    }
    inbox_.reclaim(Inbox::get_tag(job_.get_process_id().job, rank));
  }
}

bool ShmTransport::check_foreign_peers(TransportListener& listener) {
  const Nanoseconds time = get_coarse_time_ns();
  const bool probe_liveness = time >= next_liveness_probe_;
  if (probe_liveness) next_liveness_probe_ = time + liveness_probe_interval / 2;
  std::vector<std::pair<ShmConnection*, PeerStatus>> ended;
  for (ShmConnection* connection : foreign_) {
    const PeerStatus status = connection->get_peer_status(probe_liveness);
    if (status != PeerStatus::running) ended.emplace_back(connection, status);
  }
  for (const auto& [connection, status] : ended) {
    read_inbox(listener);  // the frames that it sent are delivered first
    rings_.retire(*connection, listener);
    inbox_.reclaim(Inbox::get_tag(connection->get_peer().job, connection->local_rank_));
    std::erase(foreign_, connection);
    connection->peer_status_ = status;
    if (connection->is_released_) {
      remove(*connection);
    } else if (status == PeerStatus::finalized) {
      listener.on_finalize(*connection);
    } else {
      listener.on_failure(*connection, {ErrorClass::proc_aborted, "it has exited without finalizing"});
    }
  }
  return !ended.empty();
}

Count ShmTransport::get_open_connection_count() const {
  return std::ranges::count_if(
      connections_, [](const auto& entry) { return entry.second.is_open_ && !entry.second.is_released_; });
}

}  // namespace weft
