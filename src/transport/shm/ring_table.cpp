#include "transport/shm/ring_table.hpp"

namespace weft {

using Tuning = TuningProfile::Shm;
using enum Inbox::EntryKind;

// The inbox outlives this endpoint, so the blocks of unread frames must be released.
RingTable::~RingTable() {
  for (ShmConnection* writer : open_) writer->reader_.read_all([](const Frame&, const Byte*) {});
}

void RingTable::before_inbox_frame(ShmConnection& writer, TransportListener& listener) {
  if (writer.reader_) retire(writer, listener);
  ShmConnection::Traffic& traffic = writer.traffic_;
  if (std::exchange(traffic.epoch, epoch_) != epoch_) traffic.inbox_frame_count = 0;
  if (++traffic.inbox_frame_count >= Tuning::min_frames_for_ring && writer.can_have_ring() &&
      !try_grant(writer))
    max_unserved_frame_count_ = std::max(max_unserved_frame_count_, traffic.inbox_frame_count);
  if (++epoch_frame_count_ == Tuning::ring_epoch_frame_count) end_epoch(listener);
}

// Without memory for a ring, the inbox does the same job more slowly.
bool RingTable::try_grant(ShmConnection& writer) try {
  if (!has_memory_ || (!writer.has_permanent_rings() && std::ssize(granted_) >= Tuning::max_ring_count))
    return false;
  InboxWriter& control = writer.get_inbox_writer();
  if (control.reserve(0) == nullptr) return true;  // its next frame tries again
  const RingGeometry geometry = writer.get_ring_geometry();
  const Count offset = segment_.allocate(geometry.get_size());
  writer.granted_ring_ = RingReader(segment_.map(offset, geometry.get_size()), offset, geometry, inbox_);
  control.publish(Frame::create(0, offset), ring_granted);
  granted_.push_back(&writer);
  return true;
} catch (const Error&) {
  if (writer.inbox_writer_) writer.inbox_writer_->cancel_reservation();
  has_memory_ = false;
  return false;
}

void RingTable::on_ring_opened(ShmConnection& writer, TransportListener& listener) {
  writer.reader_ = std::exchange(writer.granted_ring_, {});
  writer.reader_.attach(writer.pool_, writer.get_endpoint().doorbell);
  writer.traffic_ = {.epoch = epoch_};
  open_.push_back(&writer);
  writer.report_connection(listener);
}

void RingTable::retire(ShmConnection& writer, TransportListener& listener) {
  if (writer.reader_) {
    writer.reader_.read_all(
        [&](const Frame& frame, const Byte* payload) { writer.deliver(listener, frame, payload); });
  }
  if (writer.has_permanent_rings()) return;  // this rank may hold exchanged buffers that lie in it
  const RingReader ring = std::exchange(writer.reader_ ? writer.reader_ : writer.granted_ring_, {});
  if (!ring) return;
  ring.free_memory(segment_);
  std::erase(open_, &writer);
  std::erase(granted_, &writer);
  writer.report_connection(listener);
}

// At most one ring that is in use is revoked in an epoch, which bounds the cost of creating rings.
void RingTable::end_epoch(TransportListener& listener) {
  ShmConnection* revocation_candidate = nullptr;
  Count min_frame_count = max_unserved_frame_count_ / Tuning::ring_replacement_factor;
  const auto revoke = [](ShmConnection& writer) {
    InboxWriter& control = writer.get_inbox_writer();
    writer.traffic_.is_ring_revoked = control.reserve(0) != nullptr;
    if (writer.traffic_.is_ring_revoked) control.publish({}, ring_revoked);
  };
  for (ShmConnection* writer : std::vector(open_)) {
    ShmConnection::Traffic& traffic = writer->traffic_;
    const Count position = writer->reader_.get_position();
    const Count frame_count = position - std::exchange(traffic.ring_position, position);
    if (writer->reader_.is_closed()) {
      retire(*writer, listener);
    } else if (writer->has_permanent_rings() || traffic.is_ring_revoked || traffic.epoch == epoch_) {
      continue;
    } else if (frame_count == 0) {
      revoke(*writer);
    } else if (frame_count < min_frame_count) {
      min_frame_count = frame_count;
      revocation_candidate = writer;
    }
  }
  if (revocation_candidate != nullptr) revoke(*revocation_candidate);
  ++epoch_;
  epoch_frame_count_ = max_unserved_frame_count_ = 0;
}

}  // namespace weft
