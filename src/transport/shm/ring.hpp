// A single-producer, single-consumer queue of frames in shared memory.
//
// Each frame takes one cell, which is one cache line: the line that the reader polls brings it the header and
// a small payload. A larger payload goes into an exchanged buffer, the ring's circular payload buffer or
// blocks of the reader's inbox, so that data is never mistaken for a sequence number.
#pragma once

#include <algorithm>
#include <atomic>

#include "base/copy.hpp"
#include "base/core_latency_probe.hpp"
#include "base/function_ref.hpp"
#include "job/segment.hpp"
#include "transport/frame.hpp"
#include "transport/shm/buffer_exchange_pool.hpp"
#include "transport/shm/inbox.hpp"

namespace weft {

struct RingGeometry {
  Count buffer_size = 0;  // a power of two
  int exchange_buffer_count = 0;

  // A larger payload takes blocks of the inbox.
  Count get_max_payload() const { return buffer_size / 8; }
  Count get_exchange_buffer_size() const {
    return std::min(get_max_payload(), TuningProfile::Shm::chunk_size);
  }
  Count get_size() const;
};

// The payload buffer follows this in memory, and then the buffers that the ring contributes for exchange.
struct Ring {
  static constexpr Count cell_count = 256;
  static constexpr Count inline_capacity = cache_line_size - sizeof(Frame);

  // For a payload that does not fit its cell.
  struct PayloadLocation {
    enum class Kind : std::uint8_t { payload_buffer, exchanged_buffer, inbox_blocks };

    Kind kind;
    int index;       // of the exchanged buffer, or the first block
    Count position;  // in the payload buffer
  };

  struct alignas(cache_line_size) Cell {
    Frame frame;
    union {
      Byte payload[inline_capacity];
      PayloadLocation location;
    };
  };

  // A position counts cells, or bytes of the payload buffer, from the start. A cell's sequence number differs
  // from the one that it had before the ring wrapped around.
  static std::uint16_t get_sequence_number(Count position) {
    return static_cast<std::uint16_t>(position + 1);
  }
  static Count pad_to_line(Count length) { return (length + cache_line_size - 1) & -cache_line_size; }
  Cell& get_cell(Count position) { return cells[position & (cell_count - 1)]; }
  Byte* get_payload_buffer() { return reinterpret_cast<Byte*>(this + 1); }
  BufferExchangePool::BufferArray get_exchange_buffers(RingGeometry geometry) {
    return {get_payload_buffer() + geometry.buffer_size, geometry.get_exchange_buffer_size()};
  }

  alignas(2 * cache_line_size) std::atomic<Count> cells_read;
  std::atomic<Count> bytes_read;
  alignas(2 * cache_line_size) std::atomic<bool> writer_stalled;
  std::atomic<bool> is_closed;  // the writer has published its last frame
  alignas(2 * cache_line_size) Cell cells[cell_count];
};

// Without a ring, it behaves as if the ring were full.
class RingWriter {
 public:
  RingWriter() = default;

  // Adds the ring's buffers, if it has any, to the pair's pool. Both rings must then last until both ranks
  // have finished.
  RingWriter(Mapping memory, RingGeometry geometry, InboxWriter& inbox, Doorbell& reader_doorbell,
             BufferExchangePool& pool);

  explicit operator bool() const { return ring_ != nullptr; }
  void close();

  bool is_reader_far() const { return latency_probe_.is_far(); }
  bool should_write_nontemporal(Count length) const {
    return length >= TuningProfile::Copy::min_nontemporal_size && latency_probe_.is_far();
  }

  [[gnu::always_inline]] Ring::Cell* reserve_cell() {
    if (cells_written_ == cell_limit_ && !update_limits(0)) [[unlikely]]
      return nullptr;
    return &ring_->get_cell(cells_written_);
  }

  [[gnu::always_inline]] Byte* reserve(Count length) {
    Ring::Cell* cell = reserve_cell();
    if (cell == nullptr) [[unlikely]]
      return nullptr;
    if (length <= Ring::inline_capacity) return cell->payload;
    if (pool_->has_buffer_for(length)) return pool_->get_next_buffer();
    if (length > geometry_.get_max_payload()) [[unlikely]]
      return reserve_blocks(length);
    const Count buffer_size = geometry_.buffer_size, offset = bytes_written_ & (buffer_size - 1);
    if (offset + length > buffer_size) bytes_written_ += buffer_size - offset;  // a payload never wraps
    if (bytes_written_ + length > byte_limit_ && !update_limits(length)) return nullptr;
    return ring_->get_payload_buffer() + (bytes_written_ & (buffer_size - 1));
  }

  [[gnu::always_inline]] void publish(const Frame& frame) {
    Ring::Cell& cell = ring_->get_cell(cells_written_);
    if (frame.length > Ring::inline_capacity) cell.location = commit_payload(frame.length);
    publish_cell(cell, frame);
  }

  // Claims the lines that a later payload of this length will take, if the reader has finished with them.
  // They may still be in its cache.
  void prefetch_payload_buffer(Count length) const;

  [[gnu::always_inline]] void publish_cell(Ring::Cell& cell, const Frame& frame) {
    cell.frame.kind = frame.kind;
    cell.frame.flags = frame.flags;
    cell.frame.length = frame.length;
    cell.frame.words = frame.words;
    std::atomic_ref(cell.frame.sequence_number)
        .store(Ring::get_sequence_number(cells_written_++), std::memory_order_release);
    prefetch_for_write(&ring_->get_cell(cells_written_ + 8));  // or each frame of a burst waits for its line
    reader_doorbell_->notify();
  }

 private:
  // Loads the reader's positions. Returns whether a cell and `length` bytes of the payload buffer are free.
  bool update_limits(Count length);
  Byte* reserve_blocks(Count length);

  [[gnu::always_inline]] Ring::PayloadLocation commit_payload(Count length) {
    using enum Ring::PayloadLocation::Kind;
    if (pool_->has_buffer_for(length)) return {exchanged_buffer, pool_->pop(), 0};
    if (length > geometry_.get_max_payload()) return {inbox_blocks, inbox_->commit_blocks(), 0};
    return {payload_buffer, 0, std::exchange(bytes_written_, bytes_written_ + Ring::pad_to_line(length))};
  }

  Ring* ring_ = nullptr;
  Doorbell* reader_doorbell_ = nullptr;
  BufferExchangePool* pool_ = nullptr;
  Count cells_written_ = 0, cell_limit_ = 0;
  Count bytes_written_ = 0, bytes_read_ = 0, byte_limit_ = 0;
  RingGeometry geometry_;
  CoreLatencyProbe latency_probe_;
  InboxWriter* inbox_ = nullptr;
  Count unsampled_size_ = 0, sampled_cells_read_ = 0;  // for the latency probe, while payloads take blocks
  Mapping memory_;
};

class RingReader {
 public:
  RingReader() = default;
  // `offset` is that of `memory` in the reader's segment.
  RingReader(Mapping memory, Count offset, RingGeometry geometry, InboxReader& inbox)
      : ring_(memory.as<Ring>()),
        geometry_(geometry),
        inbox_(&inbox),
        offset_(offset),
        memory_(std::move(memory)) {}

  explicit operator bool() const { return ring_ != nullptr; }

  // Must precede the first frame.
  void attach(BufferExchangePool& pool, Doorbell& writer_doorbell);

  bool is_writer_stalled() const { return ring_->writer_stalled.load(std::memory_order_relaxed); }
  bool is_closed() const { return ring_->is_closed.load(std::memory_order_acquire); }
  Count get_position() const { return cells_read_; }

  // The next frame, or null. It and its payload stay valid until it is consumed.
  [[gnu::always_inline]] const Frame* peek() const {
    Frame& frame = ring_->get_cell(cells_read_).frame;
    const bool is_published = std::atomic_ref(frame.sequence_number).load(std::memory_order_acquire) ==
                              Ring::get_sequence_number(cells_read_);
    return is_published ? &frame : nullptr;
  }

  const Byte* get_payload(const Frame& frame) const {
    const auto& cell = reinterpret_cast<const Ring::Cell&>(frame);
    if (frame.length <= Ring::inline_capacity) return cell.payload;
    const Byte* data = get_address(cell.location);
    for (Count offset = 0; offset < std::min<Count>(frame.length, 2 << 10); offset += cache_line_size)
      __builtin_prefetch(data + offset);
    return data;
  }

  [[gnu::always_inline]] void consume(const Frame& frame) {
    ++cells_read_;
    const bool should_update = frame.length > Ring::inline_capacity && release_payload(frame);
    if (!should_update && cells_read_ % cells_per_update != 0) return;
    ring_->cells_read.store(cells_read_, std::memory_order_release);
    writer_doorbell_->notify_if(ring_->writer_stalled);
  }

  // While the reader waits, this fetches the first lines of the next payload in parallel with its cell.
  [[gnu::always_inline]] void prefetch_payload() const {
    const Byte* next = ring_->get_payload_buffer() + (bytes_read_ & (geometry_.buffer_size - 1));
    for (Count line = 0; line < 4; ++line) __builtin_prefetch(next + line * cache_line_size);
  }

  // Calls handle(frame, payload) for a batch of frames, which ends early if that returns false. Returns false
  // if the ring was empty.
  template <class Handle>
  [[gnu::always_inline]] bool read_batch(Handle handle) {
    const Frame* frame = peek();
    if (frame == nullptr) {
      was_empty_ = true;
      return false;
    }
    // A reader that was waiting now has what it waited for, and polling the next cell may be a cache miss.
    const Count batch_size = std::exchange(was_empty_, false) ? 1 : max_batch_size;
    for (Count frame_count = 1;; ++frame_count) {
      if (frame_count > 1) __builtin_prefetch(&ring_->get_cell(cells_read_ + 4));
      const bool should_continue = handle(*frame, get_payload(*frame));
      consume(*frame);
      if (!should_continue || frame_count >= batch_size || (frame = peek()) == nullptr) return true;
    }
  }

  void read_all(FunctionRef<void(const Frame&, const Byte*)> handle);

  // Returns the ring to the reader's segment. The writer must have closed it, finalized or died.
  void free_memory(const Segment& segment) const { segment.deallocate(offset_, memory_.size()); }

 private:
  // A stalled writer polls cells_read, so each update can cost a cache miss.
  static constexpr Count cells_per_update = 32;

  // So that one busy writer does not starve the others.
  static constexpr Count max_batch_size = 64;

  [[gnu::always_inline]] const Byte* get_address(const Ring::PayloadLocation& location) const {
    using enum Ring::PayloadLocation::Kind;
    if (location.kind == payload_buffer)
      return ring_->get_payload_buffer() + (location.position & (geometry_.buffer_size - 1));
    return location.kind == exchanged_buffer ? pool_->get_address(location.index)
                                             : inbox_->get_blocks(location.index);
  }

  // Returns true if the writer is to learn the reader's position now.
  [[gnu::always_inline]] bool release_payload(const Frame& frame) {
    using enum Ring::PayloadLocation::Kind;
    const Ring::PayloadLocation& location = reinterpret_cast<const Ring::Cell&>(frame).location;
    if (location.kind == exchanged_buffer) {
      pool_->push(location.index);
      return false;
    }
    if (location.kind == inbox_blocks) {
      inbox_->release_blocks(location.index, frame.length);
      return true;
    }
    bytes_read_ = location.position + Ring::pad_to_line(frame.length);
    ring_->bytes_read.store(bytes_read_, std::memory_order_release);
    return true;
  }

  Ring* ring_ = nullptr;
  BufferExchangePool* pool_ = nullptr;
  Doorbell* writer_doorbell_ = nullptr;
  Count cells_read_ = 0, bytes_read_ = 0;
  bool was_empty_ = false;
  RingGeometry geometry_;
  InboxReader* inbox_ = nullptr;
  Count offset_ = 0;
  Mapping memory_;
};

}  // namespace weft
