// Packs and unpacks any byte range of a buffer's packed stream.
#pragma once

#include "base/copy.hpp"
#include "datatype/buffer.hpp"
#include "datatype/plan_node.hpp"

namespace weft {

// Packs or unpacks the bytes [begin, end) of the packed stream of `node`. Seeking takes logarithmic time.
void move_range(Direction direction, const PlanNode& node, Byte* memory, Byte* packed, Count begin,
                Count end);

// Borrows the buffer's memory and type. Callers must not move more than get_remaining() bytes.
class Cursor {
 public:
  Cursor() = default;
  explicit Cursor(const Buffer& buffer) : size_(buffer.size()) {
    const Datatype& type = buffer.get_type();
    if (type.is_dense() || size_ == 0) [[likely]] {
      origin_ = buffer.get_first_byte();
    } else {
      const PlanRef& plan = buffer.count() == 1 ? type.get_plan() : type.get_repeated_plan();
      origin_ = add_offset(buffer.get_address(), plan.offset);
      node_ = plan.node.get();
    }
  }
  Cursor(const PlanNode& node, Byte* origin, Count size) : origin_(origin), node_(&node), size_(size) {}

  const PlanNode* get_node() const { return node_; }
  Byte* get_origin() const { return origin_; }

  Count size() const { return size_; }
  Count get_position() const { return position_; }
  Count get_remaining() const { return size_ - position_; }
  void seek(Count position) { position_ = position; }

  bool is_contiguous() const { return node_ == nullptr; }
  Byte* get_address() const { return add_offset(origin_, position_); }  // if contiguous

  // Any range can be moved, but those that start and end on multiples of this move fastest. For a transpose
  // it is the columns that share cache lines, which may be far more than a caller's chunk; for most layouts
  // it is 1.
  Count get_preferred_chunk_size() const { return is_contiguous() ? 1 : node_->preferred_chunk_size; }

  // For a transpose, a range that unpacks as fast as the whole stream does, and otherwise 0. See
  // unpack_staging.hpp.
  Count get_band_size() const { return is_contiguous() ? 0 : node_->band_size; }

  // Each moves the next `size` bytes.
  [[gnu::always_inline]] void pack(void* packed, Count size) {
    if (is_contiguous()) {
      copy_bytes(packed, get_address(), size);
    } else {
      move_range(Direction::pack, *node_, origin_, add_offset(packed, 0), position_, position_ + size);
    }
    position_ += size;
  }
  [[gnu::always_inline]] void unpack(const void* packed, Count size) {
    if (is_contiguous()) {
      copy_bytes(get_address(), packed, size);
    } else {
      move_range(Direction::unpack, *node_, origin_, add_offset(packed, 0), position_, position_ + size);
    }
    position_ += size;
  }

  // Like pack, but writes `packed` with non-temporal stores.
  void pack_nontemporal(Byte* packed, Count size);

 private:
  Byte* origin_ = nullptr;
  const PlanNode* node_ = nullptr;
  Count position_ = 0;
  Count size_ = 0;
};

// Copies the next `size` packed bytes of `from` into `to`.
void copy(Cursor& to, Cursor& from, Count size);

// Copies all of `from`, and throws MPI_ERR_TRUNCATE if `to` is too small.
void copy(const Buffer& to, const Buffer& from);

}  // namespace weft
