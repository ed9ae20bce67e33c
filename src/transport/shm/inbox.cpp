#include "transport/shm/inbox.hpp"

#include <bit>
#include <utility>

namespace weft {

InboxWriter::InboxWriter(Inbox& inbox, EndpointControlBlock& reader, std::uint32_t reader_generation,
                         int block_count, Identity self)
    : inbox_(inbox),
      reader_(reader),
      reader_generation_(reader_generation),
      block_limit_(block_count),
      self_(self) {}

void InboxWriter::cancel_reservation() {
  inbox_.entry_owners.release(entry_index_, std::exchange(claimed_entry_count_, 0));
  inbox_.block_owners.release(first_block_, std::exchange(claimed_block_count_, 0));
}

bool InboxWriter::try_claim(int entry_count, int block_count) {
  const WriterTag tag = Inbox::get_tag(self_.process.job, self_.local_rank);
  if (block_count > 0) {
    first_block_ = inbox_.block_owners.try_claim(block_count, block_limit_, tag);
    if (first_block_ < 0) return false;
    claimed_block_count_ = block_count;
  }
  if (entry_count > 0) {
    entry_index_ = inbox_.entry_owners.try_claim(entry_count, Inbox::entry_count, tag);
    if (entry_index_ < 0) {
      cancel_reservation();
      return false;
    }
    claimed_entry_count_ = entry_count;
  }
  return true;
}

// This fence and the reader's ensure that the second attempt sees a release, or the reader sees the stall
// bit. Until its next wakeup nothing has been released, and a search would only slow the reader down. The bit
// cannot show that, since a writer that shares it may have set it again.
bool InboxWriter::claim(int entry_count, int block_count) {
  cancel_reservation();
  if (is_stalled_ && inbox_.wakeup_count.load(std::memory_order_relaxed) == wakeup_count_at_stall_)
    return false;
  is_stalled_ = !try_claim(entry_count, block_count);
  if (!is_stalled_) return true;
  wakeup_count_at_stall_ = inbox_.wakeup_count.load();
  const int bit = self_.local_rank % Inbox::stall_bit_count;
  inbox_.stalled_writers[bit / 64].fetch_or(std::uint64_t{1} << bit % 64, std::memory_order_relaxed);
  std::atomic_thread_fence(std::memory_order_seq_cst);
  is_stalled_ = !try_claim(entry_count, block_count);
  return !is_stalled_;
}

Byte* InboxWriter::reserve(Count length) {
  const bool is_inline = length <= Inbox::inline_capacity;
  if (!claim(1, is_inline ? 0 : Inbox::count_blocks(length))) return nullptr;
  return is_inline ? inbox_.entries[entry_index_].payload : get_blocks();
}

void InboxWriter::publish(const Frame& frame, Inbox::EntryKind kind) {
  Inbox::Entry& entry = inbox_.entries[entry_index_];
  entry.reader_generation = reader_generation_;
  entry.writer = self_.process;
  entry.kind = kind;
  entry.first_block = commit_blocks();
  entry.frame = frame;
  claimed_entry_count_ = 0;
  std::uint32_t head = 0;  // the likeliest value, and a load would fetch the line a second time
  do {
    entry.next = head;
  } while (!reader_.inbox_head.compare_exchange_weak(head, Inbox::get_link(entry_index_),
                                                     std::memory_order_release, std::memory_order_relaxed));
  reader_.doorbell.notify();
}

bool InboxReader::read_all(FunctionRef<void(const Inbox::Entry&, const Byte*)> handle) {
  std::uint8_t newest_first[Inbox::entry_count];
  int count = 0;
  bool has_exit_event = false;
  for (std::uint32_t link = head_.exchange(0, std::memory_order_acquire);;) {
    has_exit_event |= (link & exit_event_bit) != 0;
    const int index = Inbox::get_entry_index(link);
    if (index < 0) break;
    newest_first[count++] = static_cast<std::uint8_t>(index);
    link = inbox_.entries[index].next;
  }
  while (count > 0) {
    const int index = newest_first[--count];
    const Inbox::Entry& entry = inbox_.entries[index];
    const bool is_inline = entry.frame.length <= Inbox::inline_capacity;
    handle(entry, is_inline ? entry.payload : get_blocks(entry.first_block));
    if (!is_inline) inbox_.block_owners.release(entry.first_block, Inbox::count_blocks(entry.frame.length));
    inbox_.entry_owners.release(index, 1);
    if (!is_inline || count == 0) wake_stalled_writers();
  }
  return has_exit_event;
}

void InboxReader::release_blocks(int first_block, Count length) {
  inbox_.block_owners.release(first_block, Inbox::count_blocks(length));
  wake_stalled_writers();
}

void InboxReader::reclaim(WriterTag writer) {
  inbox_.entry_owners.release_all(writer);
  inbox_.block_owners.release_all(writer);
  wake_stalled_writers();
}

void InboxReader::wake_stalled_writers() {
  std::atomic_thread_fence(std::memory_order_seq_cst);
  for (int word_index = 0; word_index < Inbox::stall_bit_count / 64; ++word_index) {
    std::atomic<std::uint64_t>& word = inbox_.stalled_writers[word_index];
    if (word.load(std::memory_order_relaxed) == 0) continue;
    std::uint64_t bits = word.exchange(0);
    inbox_.wakeup_count.fetch_add(1);
    for (; bits != 0; bits &= bits - 1) wake_writers_(64 * word_index + std::countr_zero(bits));
  }
}

}  // namespace weft
