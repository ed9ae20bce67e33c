// How a collective's data is divided among the ranks.
#pragma once

#include <algorithm>

#include "datatype/buffer.hpp"

namespace weft {

// Divides a range of bytes into consecutive blocks.
class Partition {
 public:
  Partition() = default;

  // As evenly as multiples of `unit` allow.
  Partition(Count size, int block_count, Count unit = 1)
      : unit_(unit),
        units_per_block_(size / unit / block_count),
        longer_block_count_(size / unit % block_count) {}

  // At these offsets, which it borrows. The last is the end.
  explicit Partition(const Array<Count>& offsets) : offsets_(offsets.data()) {}

  Count get_offset(int block) const {
    if (offsets_ != nullptr) return offsets_[block];
    return (block * units_per_block_ + std::min<Count>(block, longer_block_count_)) * unit_;
  }
  Count get_size(int first, int count = 1) const { return get_offset(first + count) - get_offset(first); }
  Count compute_max_size(int block_count) const {
    Count max_size = get_size(0);
    for (int block = 1; offsets_ != nullptr && block < block_count; ++block)
      max_size = std::max(max_size, get_size(block));
    return max_size;
  }
  Buffer slice(const Byte* base, int first, int count = 1) const {
    return Buffer::bytes(add_offset(base, get_offset(first)), get_size(first, count));
  }

 private:
  const Count* offsets_ = nullptr;
  Count unit_ = 0, units_per_block_ = 0, longer_block_count_ = 0;
};

// A buffer for each rank. Like a Buffer, it borrows the memory.
class BlockList {
 public:
  BlockList() = default;

  // Consecutive blocks of one size, starting with that of rank 0. It borrows the type.
  static BlockList create_regular(const Buffer& first) { return {first, first.count()}; }

  // The same block for every rank.
  static BlockList create_repeated(const Buffer& block) { return {block, 0}; }

  // get_block(rank) for each rank. It retains their types.
  template <class GetBlock>
  static BlockList create_irregular(int rank_count, const GetBlock& get_block) {
    const Ref<Table> table = make<Table>(rank_count);
    for (int rank = 0; rank < rank_count; ++rank) {
      Entry& entry = table->entries[rank];
      entry.buffer = get_block(rank);
      entry.type = &entry.buffer.get_type();
    }
    BlockList blocks;
    blocks.table_ = table;
    return blocks;
  }

  // Block i has counts[i] elements from element displacements[i] of `base`, which is empty and in host
  // memory. It borrows the type and the arrays.
  static BlockList create_indexed(const Buffer& base, int rank_count, const int* counts,
                                  const int* displacements) {
    BlockList blocks(base, rank_count);
    blocks.counts_ = counts;
    blocks.displacements_ = displacements;
    return blocks;
  }

  // The same blocks, without borrowed arrays.
  BlockList detach_from_arrays() const {
    return counts_ != nullptr
               ? create_irregular(get_irregular_count(), [&](int rank) { return (*this)[rank]; })
               : *this;
  }

  static BlockList create_partitioned(const Byte* base, int rank_count, const Partition& partition) {
    return create_irregular(rank_count, [&](int rank) { return partition.slice(base, rank); });
  }

  [[gnu::always_inline]] Buffer operator[](int rank) const {
    if (table_) return table_->entries[rank].buffer;
    if (counts_ != nullptr) return first_.slice(displacements_[rank], counts_[rank]);
    return first_.slice(rank * stride_, first_.count());
  }
  Count get_size(int rank) const {
    if (table_) return table_->entries[rank].buffer.size();
    return counts_ != nullptr ? counts_[rank] * first_.get_type().size() : first_.size();
  }

  bool is_regular() const { return !table_ && counts_ == nullptr; }
  bool is_on_host() const {
    const auto is_host = [](const Buffer& block) { return block.get_memory_kind() == MemoryKind::host; };
    return table_ ? std::ranges::all_of(table_->entries, is_host, &Entry::buffer) : is_host(first_);
  }
  const Buffer& front() const { return first_; }  // of a regular list

  Count compute_max_size() const {
    if (is_regular()) return first_.size();
    Count max_size = 0;
    for (int rank = get_irregular_count() - 1; rank >= 0; --rank)
      max_size = std::max(max_size, get_size(rank));
    return max_size;
  }

  Count compute_mean_size() const {
    if (is_regular()) return first_.size();
    Count total_size = 0;
    for (int rank = 0; rank < get_irregular_count(); ++rank)
      total_size = checked_add(total_size, get_size(rank));
    return total_size / get_irregular_count();
  }

  // The offset of each block if all were packed in rank order, and then the end.
  Array<Count> compute_packed_offsets(int rank_count) const {
    Array<Count> offsets(rank_count + Count{1});
    offsets[0] = 0;
    for (int rank = 0; rank < rank_count; ++rank)
      offsets[rank + 1] = checked_add(offsets[rank], get_size(rank));
    return offsets;
  }

 private:
  struct Entry {
    Buffer buffer;
    TypeRef type;
  };
  struct Table final : Object {
    explicit Table(int rank_count) : entries(rank_count) {}
    Array<Entry> entries;
  };

  BlockList(const Buffer& first, Count stride) : first_(first), stride_(stride) {}

  int get_irregular_count() const { return static_cast<int>(table_ ? table_->entries.size() : stride_); }

  Buffer first_;
  Count stride_ = 0;  // in elements; in an indexed list, the number of blocks
  const int *counts_ = nullptr, *displacements_ = nullptr;
  Ref<const Table> table_;
};

}  // namespace weft
