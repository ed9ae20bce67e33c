#include "transport/shm/shm_connection.hpp"

#include "job/shared_heap.hpp"
#include "transport/shm/liveness_lock.hpp"
#include "transport/shm/shm_transport.hpp"

namespace weft {
namespace {

using Tuning = TuningProfile::Shm;

// The keys of a RemoteRun, which say what its address is.
constexpr std::uint64_t address_key = 0, segment_key = 1;

constexpr Capabilities capabilities{.inject_limit = TuningProfile::Shm::inject_limit,
                                    .efficient_message_size = TuningProfile::Shm::efficient_message_size,
                                    .is_same_host = true,
                                    .min_remote_read_size = TuningProfile::Shm::min_cma_run_size,
                                    .min_remote_run_size = TuningProfile::Shm::min_cma_run_size};

constexpr Capabilities large_ring_capabilities = [] {
  Capabilities result = capabilities;
  result.idle_eager_factor = Tuning::large_ring_eager_factor;
  return result;
}();

const Capabilities& select_capabilities(const ShmTransport& transport, ProcessId peer) {
  const ProcessId self = transport.get_self().process;
  const bool has_large_ring = peer.job == self.job && peer != self &&
                              Tuning::get_permanent_ring_buffer_size(transport.get_host_rank_count()) >=
                                  Tuning::large_ring_buffer_size;
  return has_large_ring ? large_ring_capabilities : capabilities;
}

}  // namespace

ShmConnection::ShmConnection(ShmTransport& transport, ProcessId peer)
    : Connection(peer, select_capabilities(transport, peer)), transport_(transport) {}

void ShmConnection::set_location(Ref<Segment> segment, int local_rank, std::uint32_t generation) {
  segment_ = std::move(segment);
  local_rank_ = local_rank;
  generation_ = generation;
  cma_ = CmaAccessor(get_control_block().memory);
}

bool ShmConnection::is_foreign() const { return get_peer().job != transport_.get_self().process.job; }

EndpointControlBlock& ShmConnection::get_endpoint() const {
  return segment_->get_endpoint(local_rank_, transport_.get_endpoint_index());
}

EndpointControlBlock& ShmConnection::get_driving_endpoint() const {
  return get_endpoint().activity.is_independent ? get_endpoint() : segment_->get_endpoint(local_rank_);
}

InboxWriter& ShmConnection::get_inbox_writer() {
  if (inbox_writer_) return *inbox_writer_;
  if (!segment_) fail(ErrorClass::intern, "rank {} of another job has no shared memory", get_peer().rank);
  peer_inbox_ = ShmTransport::map_inbox(*segment_, local_rank_, transport_.get_endpoint_index());
  return inbox_writer_.emplace(*peer_inbox_.as<Inbox>(), get_endpoint(), generation_,
                               Tuning::get_inbox_block_count(segment_->get_ranks()), transport_.get_self());
}

void ShmConnection::open() {
  get_inbox_writer();
  is_open_ = true;
}

bool ShmConnection::has_permanent_rings() const {
  return !is_foreign() && get_peer() != transport_.get_self().process &&
         segment_->get_ranks() <= Tuning::max_ranks_for_permanent_rings;
}

RingGeometry ShmConnection::get_ring_geometry() const {
  if (!has_permanent_rings()) return {Tuning::ring_buffer_size, 0};
  const int rank_count = segment_->get_ranks();
  return {Tuning::get_permanent_ring_buffer_size(rank_count), Tuning::get_exchange_buffer_count(rank_count)};
}

// If the inbox is full, the next frame tries again. Without address space, the inbox serves on.
void ShmConnection::try_open_ring() try {
  InboxWriter& inbox = get_inbox_writer();
  if (inbox.reserve(0) == nullptr) return;
  const RingGeometry geometry = get_ring_geometry();
  const Count offset = *std::exchange(offered_ring_offset_, std::nullopt);
  writer_ =
      RingWriter(segment_->map(offset, geometry.get_size()), geometry, inbox, get_endpoint().doorbell, pool_);
  inbox.publish({}, Inbox::EntryKind::ring_opened);
} catch (const Error&) {
  if (inbox_writer_) inbox_writer_->cancel_reservation();
}

Byte* ShmConnection::reserve(Count length) {
  if (offered_ring_offset_) [[unlikely]]
    try_open_ring();
  return writer_ ? writer_.reserve(length) : inbox_writer_->reserve(length);
}

// Several chunks keep both cores busy, but each has a fixed cost: a non-temporal one ends with a slow fence,
// and one in the inbox takes atomic operations. Data that needs packing gains more from the overlap.
Count ShmConnection::get_chunk_size(Count total_size, Count packing_unit) const {
  const bool needs_packing = packing_unit > 0;
  if (!needs_packing && !pool_.empty()) return Tuning::chunk_size;  // too fast a copy to gain from overlap
  const Count large_chunk_count = std::clamp<Count>((total_size + (8 << 10)) >> 14, 1, 8);
  const Count small_chunk_count =
      needs_packing ? std::min<Count>(total_size >> 11, 8) : std::min<Count>(total_size >> 12, 4);
  // Exchanged buffers give the latency probe no samples.
  const bool are_chunks_slow = !writer_ || writer_.is_reader_far() || !pool_.empty();
  const Count chunk_count =
      are_chunks_slow ? large_chunk_count : std::max(large_chunk_count, small_chunk_count);
  const Count size = std::min(Ring::pad_to_line(divide_up(total_size, chunk_count)), Tuning::chunk_size);
  return packing_unit > 1 ? std::min(round_up(size, packing_unit), Tuning::max_chunk_size) : size;
}

// Nothing is registered. A run is named by its offset in the segment if it has one, and else by its address.
std::unique_ptr<MemoryRegion> ShmConnection::register_memory(std::span<const LocalRun> runs) {
  auto region = std::make_unique<MemoryRegion>();
  for (const LocalRun run : runs) {
    if (const std::optional<Count> offset = shared_heap::find_offset(transport_.get_segment(), run))
      region->runs.push_back({static_cast<std::uint64_t>(*offset), segment_key, std::ssize(run)});
  }
  if (region->runs.size() == runs.size()) return region;
  region->runs.clear();
  for (const LocalRun run : runs)
    region->runs.push_back({reinterpret_cast<std::uintptr_t>(run.data()), address_key, std::ssize(run)});
  return region;
}

// A peer that has just started a send may be about to wait for it, or may be testing in a loop.
bool ShmConnection::is_peer_outside_mpi() const {
  const ProgramActivity& activity = get_driving_endpoint().activity;
  const std::uint32_t poll_count = activity.get_poll_count();
  const auto is_unattended = [&] {
    return activity.get_state() == ProgramActivity::State::unattended &&
           activity.get_poll_count() == poll_count;
  };
  if (!is_unattended()) return false;
  for (const Nanoseconds deadline = get_time_ns() + TuningProfile::Progress::sender_grace_time;
       get_time_ns() < deadline;)
    cpu_relax();
  return is_unattended();
}

bool ShmConnection::has_peer_polled_within(Nanoseconds interval) {
  if (!segment_) return false;
  const ProgramActivity& activity = get_driving_endpoint().activity;
  const std::uint32_t poll_count = activity.get_poll_count();
  const Nanoseconds time = get_time_ns();
  const bool has_polled = std::exchange(observed_poll_count_, poll_count) != poll_count;
  const bool is_recent = time - std::exchange(observation_time_, time) <= interval;
  return (has_polled && is_recent) || activity.get_state() == ProgramActivity::State::waiting;
}

bool ShmConnection::try_read_mapped(std::span<const TransferSegment> segments) try {
  for (const auto& [local, remote, device] : segments)
    segment_->read(static_cast<Count>(remote.address), local, remote.size);
  return true;
} catch (const Error&) {  // there is no address space for the mapping
  return false;
}

// The ring is faster than the kernel's copy if the sender takes part, since both cores then copy at once.
TransferState ShmConnection::read(std::span<const TransferSegment> segments,
                                  TransferCompletion& /*completion*/) {
  if (!segment_) return TransferState::declined;
  if (segments.front().remote.key == segment_key)
    return try_read_mapped(segments) ? TransferState::complete : TransferState::declined;
  if (is_cma_refused_ || get_peer() == transport_.get_self().process || !is_peer_outside_mpi())
    return TransferState::declined;
  for (const auto& [local, remote, device] : segments) {
    if (cma_.try_read(static_cast<Count>(remote.address), local, remote.size)) continue;
    is_cma_refused_ = true;
    return TransferState::declined;
  }
  return TransferState::complete;
}

// If the doorbell is armed, then each frame has woken the peer already.
void ShmConnection::request_progress() {
  if (!segment_) return;
  was_stalled_on_inbox_ = false;
  EndpointControlBlock& peer = get_driving_endpoint();
  if (peer.activity.get_state() != ProgramActivity::State::unattended || peer.doorbell.is_armed()) return;
  peer.request_progress();
}

void ShmConnection::release() { transport_.remove(*this); }

ShmConnection::PeerStatus ShmConnection::get_peer_status(bool probe_liveness) const {
  // In this order, since a process also drops its lock after it has finalized.
  const bool is_dead = probe_liveness && !is_liveness_lock_held(*segment_, local_rank_);
  if (get_control_block().generation != generation_) return PeerStatus::finalized;
  return is_dead ? PeerStatus::dead : PeerStatus::running;
}

}  // namespace weft
