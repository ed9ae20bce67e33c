// A multi-producer, single-consumer queue of frames in shared memory. Each endpoint has one.
//
// A writer claims an entry, fills it, and pushes it on a stack with one compare-and-swap. The reader takes
// the whole stack with one exchange, and reads it oldest first. No step depends on another writer, so one
// that is descheduled, stopped or killed delays nobody. A payload that does not fit its entry takes adjacent
// blocks, which the endpoint's rings use too.
#pragma once

#include <functional>

#include "base/function_ref.hpp"
#include "job/launcher.hpp"
#include "job/segment.hpp"
#include "transport/frame.hpp"
#include "transport/shm/slot_table.hpp"

namespace weft {

// All zero bytes are its initial state. The top of its stack is EndpointControlBlock::inbox_head.
struct Inbox {
  static constexpr int entry_count = 256, max_block_count = 72;
  static constexpr Count inline_capacity = cache_line_size, block_size = 4 << 10;
  // Writers whose local ranks are equal modulo this share a bit of `stalled_writers`.
  static constexpr int stall_bit_count = 512;

  // The last three belong to the transport; see RingTable.
  enum class EntryKind : std::uint8_t { frame, ring_granted, ring_opened, ring_revoked };

  struct alignas(2 * cache_line_size) Entry {
    std::uint32_t next;  // the value of the head that this entry replaced
    std::uint32_t reader_generation;
    ProcessId writer;
    EntryKind kind;
    int first_block;
    Frame frame;
    Byte payload[inline_capacity];
  };

  static WriterTag get_tag(std::uint64_t job, int local_rank) {
    return (job + local_rank) | WriterTag{1} << 63;
  }
  static int count_blocks(Count length) { return static_cast<int>(divide_up(length, block_size)); }
  // The head's lowest bit is exit_event_bit, and 0 ends the stack.
  static std::uint32_t get_link(int entry_index) { return (entry_index + 1) << 1; }
  static int get_entry_index(std::uint32_t link) { return static_cast<int>(link >> 1) - 1; }

  std::atomic<std::uint64_t> stalled_writers[stall_bit_count / 64];
  std::atomic<std::uint64_t> wakeup_count;  // advances after the reader has cleared stall bits
  alignas(2 * cache_line_size) SlotTable<max_block_count> block_owners;
  alignas(2 * cache_line_size) SlotTable<entry_count> entry_owners;
  Entry entries[entry_count];
  alignas(block_size) Byte blocks[max_block_count * block_size];
};

class InboxWriter {
 public:
  struct Identity {
    ProcessId process;
    int local_rank;  // in its own job
  };

  // Only the first `block_count` blocks are used.
  InboxWriter(Inbox& inbox, EndpointControlBlock& reader, std::uint32_t reader_generation, int block_count,
              Identity self);
  ~InboxWriter() { cancel_reservation(); }
  InboxWriter(const InboxWriter&) = delete;

  // Space for a payload, or null. The reader then notifies this writer's doorbell when it has released some.
  Byte* reserve(Count length);
  void publish(const Frame& frame, Inbox::EntryKind kind = Inbox::EntryKind::frame);

  // The same for blocks without an entry. commit_blocks() returns the index of the first, which a ring's cell
  // passes to the reader.
  Byte* reserve_blocks(Count length) {
    return claim(0, Inbox::count_blocks(length)) ? get_blocks() : nullptr;
  }
  int commit_blocks() {
    claimed_block_count_ = 0;
    return first_block_;
  }

  void cancel_reservation();

 private:
  bool claim(int entry_count, int block_count);
  bool try_claim(int entry_count, int block_count);
  Byte* get_blocks() const { return inbox_.blocks + first_block_ * Inbox::block_size; }

  Inbox& inbox_;
  EndpointControlBlock& reader_;
  std::uint32_t reader_generation_;
  int block_limit_;
  Identity self_;
  bool is_stalled_ = false;
  std::uint64_t wakeup_count_at_stall_ = 0;
  int entry_index_ = 0, claimed_entry_count_ = 0;
  int first_block_ = 0, claimed_block_count_ = 0;
};

class InboxReader {
 public:
  // `wake_writers` must notify the doorbell of each writer that has the given stall bit.
  InboxReader(Inbox& inbox, EndpointControlBlock& self, std::function<void(int)> wake_writers)
      : inbox_(inbox), head_(self.inbox_head), wake_writers_(std::move(wake_writers)) {}

  bool is_empty() const { return head_.load(std::memory_order_relaxed) == 0; }

  // Calls handle(entry, payload) for each entry that has been published, in order. Returns true if
  // exit_event_bit was set.
  bool read_all(FunctionRef<void(const Inbox::Entry&, const Byte*)> handle);

  const Byte* get_blocks(int first_block) const { return inbox_.blocks + first_block * Inbox::block_size; }
  void release_blocks(int first_block, Count length);

  // Releases what a dead writer had claimed and not published. All that it published must have been read.
  void reclaim(WriterTag writer);

 private:
  void wake_stalled_writers();

  Inbox& inbox_;
  std::atomic<std::uint32_t>& head_;
  std::function<void(int)> wake_writers_;
};

}  // namespace weft
