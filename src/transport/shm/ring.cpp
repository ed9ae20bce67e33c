#include "transport/shm/ring.hpp"

#include "base/settings.hpp"

namespace weft {
namespace {

using Tuning = TuningProfile::Shm;

bool should_exchange_buffers() {
  return settings::streaming.is("auto") ? get_tuning_profile().exchanges_buffers
                                        : settings::streaming.is("never");
}

}  // namespace

Count RingGeometry::get_size() const {
  return Count{sizeof(Ring)} + buffer_size + exchange_buffer_count * get_exchange_buffer_size();
}

RingWriter::RingWriter(Mapping memory, RingGeometry geometry, InboxWriter& inbox, Doorbell& reader_doorbell,
                       BufferExchangePool& pool)
    : ring_(memory.as<Ring>()),
      reader_doorbell_(&reader_doorbell),
      pool_(&pool),
      cell_limit_(Ring::cell_count),
      geometry_(geometry),
      inbox_(&inbox),
      memory_(std::move(memory)) {
  if (should_exchange_buffers())
    pool.add_local(ring_->get_exchange_buffers(geometry), geometry.exchange_buffer_count);
}

void RingWriter::close() {
  if (ring_ != nullptr) ring_->is_closed.store(true, std::memory_order_release);
  *this = {};
}

bool RingWriter::update_limits(Count length) {
  if (ring_ == nullptr) return false;
  const bool was_stalled = ring_->writer_stalled.load(std::memory_order_relaxed);
  bytes_read_ = was_stalled || length == 0 ? ring_->bytes_read.load(std::memory_order_acquire)
                                           : latency_probe_.load_and_sample(ring_->bytes_read, bytes_read_);
  byte_limit_ =
      std::min(bytes_read_ + geometry_.buffer_size, bytes_written_ + Tuning::bytes_between_latency_samples);
  const auto has_free_cell = [&] {
    cell_limit_ = ring_->cells_read.load(std::memory_order_acquire) + Ring::cell_count;
    return cells_written_ < cell_limit_;
  };
  if (!has_free_cell() && !was_stalled) {
    const Nanoseconds deadline = get_time_ns() + Tuning::full_ring_spin_time;
    while (!has_free_cell() && get_time_ns() < deadline) cpu_relax();
  }
  const bool has_space =
      cells_written_ < cell_limit_ && (length == 0 || bytes_written_ + length <= byte_limit_);
  if (was_stalled == has_space) ring_->writer_stalled.store(!has_space, std::memory_order_relaxed);
  return has_space;
}

Byte* RingWriter::reserve_blocks(Count length) {
  Byte* blocks = inbox_->reserve_blocks(length);
  if (blocks != nullptr && (unsampled_size_ += length) >= Tuning::bytes_between_latency_samples) {
    unsampled_size_ = 0;
    sampled_cells_read_ = latency_probe_.load_and_sample(ring_->cells_read, sampled_cells_read_);
  }
  return blocks;
}

void RingWriter::prefetch_payload_buffer(Count length) const {
  const Count end = bytes_written_ + Tuning::payload_prefetch_distance;
  if (length <= Ring::inline_capacity || end > bytes_read_ + geometry_.buffer_size) return;
  for (Count position = end - length; position < end; position += cache_line_size)
    prefetch_for_write(ring_->get_payload_buffer() + (position & (geometry_.buffer_size - 1)));
}

void RingReader::attach(BufferExchangePool& pool, Doorbell& writer_doorbell) {
  pool_ = &pool;
  writer_doorbell_ = &writer_doorbell;
  pool.set_remote(ring_->get_exchange_buffers(geometry_));
}

void RingReader::read_all(FunctionRef<void(const Frame&, const Byte*)> handle) {
  while (const Frame* frame = peek()) {
    handle(*frame, get_payload(*frame));
    consume(*frame);
  }
}

}  // namespace weft
