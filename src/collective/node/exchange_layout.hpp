// The slot of a scatter or an all-to-all exchange. It has a chunk for each other rank, and if there are
// several, it starts with an entry for each.
#pragma once

#include "collective/block_list.hpp"
#include "collective/node/packing.hpp"
#include "collective/node/pipeline.hpp"

namespace weft {

class ExchangeLayout {
 public:
  struct Chunk {
    const Byte* data;  // null if the block follows in a message
    Count length;
  };

  // With `announces_messages`, a block that exceeds a chunk is not in the slot.
  explicit ExchangeLayout(const ShmCollectiveBuffer& shm, bool announces_messages = false)
      : rank_(shm.get_rank()),
        rank_count_(shm.get_rank_count()),
        chunk_size_(shm.capacity()),
        announces_messages_(announces_messages) {
    if (rank_count_ == 2) return;
    header_size_ = (rank_count_ - 1) * Count{sizeof(Entry)};
    chunk_size_ = (chunk_size_ - round_up(header_size_, cache_line_size)) / (rank_count_ - 1);
    if (chunk_size_ >= min_aligned_chunk_size) chunk_size_ &= -cache_line_size;
  }

  Count get_chunk_size() const { return chunk_size_; }

  Count compute_slot_size(const BlockList& blocks, Count step) const {
    return lay_out_chunks(blocks, step, [](int, const Buffer&, Count, Count) {});
  }

  void write(const BlockList& blocks, Count step, const ShmCollectiveBuffer::Slot& slot) const {
    lay_out_chunks(blocks, step, [&](int index, const Buffer& block, Count offset, Count length) {
      pack_to_slot(block, step * chunk_size_, slot, offset, length);
      if (header_size_ == 0) return;
      reinterpret_cast<Entry*>(slot.payload)[index] =
          is_message(block) ? message_entry
                            : Entry{static_cast<std::uint16_t>(offset), static_cast<std::uint16_t>(length)};
    });
  }

  // This rank's chunk in the slot of `source`.
  Chunk find_chunk(int source, Count step, const ShmCollectiveBuffer::Slot& slot) const {
    if (header_size_ == 0) return {slot.payload, get_chunk_length(step, slot.total_size, chunk_size_)};
    const Entry entry =
        reinterpret_cast<const Entry*>(slot.payload)[get_chunk_index(source, rank_, rank_count_)];
    return {entry.offset != message_entry.offset ? slot.payload + entry.offset : nullptr, entry.length};
  }

 private:
  struct Entry {
    std::uint16_t offset, length;
  };
  static constexpr Entry message_entry{0, 0};
  static_assert(PayloadRing::max_payload_size <= UINT16_MAX);
  static constexpr Count min_aligned_chunk_size = 256;

  bool is_message(const Buffer& block) const { return announces_messages_ && block.size() > chunk_size_; }

  // Calls visit(index, block, offset, length) for each other rank, and returns the end of the last chunk.
  // Long chunks start on a cache line.
  template <class Visit>
  Count lay_out_chunks(const BlockList& blocks, Count step, const Visit& visit) const {
    Count end = header_size_;
    for (int index = 0, rank = rank_; index < rank_count_ - 1; ++index) {
      if (++rank == rank_count_) rank = 0;
      const Buffer block = blocks[rank];
      const Count length = is_message(block) ? 0 : get_chunk_length(step, block.size(), chunk_size_);
      const Count offset = length >= min_aligned_chunk_size ? round_up(end, cache_line_size) : end;
      visit(index, block, offset, length);
      end = offset + length;
    }
    return end;
  }

  int rank_, rank_count_;
  Count header_size_ = 0, chunk_size_;
  bool announces_messages_;
};

}  // namespace weft
