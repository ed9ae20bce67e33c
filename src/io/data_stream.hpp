// A user buffer as a sequential stream of bytes in the file's data representation.
//
// Packing releases the progress lock. Conversion does so between batches, if another thread needs it.
#pragma once

#include "datatype/cursor.hpp"
#include "io/representation.hpp"
#include "io/workspace.hpp"

namespace weft::io {

class DataStream {
 public:
  // `handle` is the API's object for the memory's type.
  DataStream(ProgressContext& progress, const Buffer& memory, TypeHandleRef handle,
             const Representation& representation);

  Count size() const { return size_; }

  // Whether the user buffer is identical to the stream, so that no staging buffer is needed.
  bool is_in_place() const { return !needs_conversion() && cursor_.is_contiguous(); }

  // For a write: returns the next `size` bytes.
  const Byte* pack_next(Count size, StagingBuffer& staging);

  // For a read: returns where to store the next `size` bytes, which unpack_next() then consumes.
  Byte* get_read_buffer(Count size, StagingBuffer& staging) {
    return is_in_place() ? cursor_.get_address() : staging.reserve(size);
  }
  void unpack_next(const Byte* read_buffer, Count size);

  // Converts the complete elements of a partial batch, after a short read.
  void finish_reading();

  // Returns the packed bytes of memory that correspond to the first `size` bytes of the stream.
  Count get_memory_size(Count size) const {
    return !needs_conversion() ? size : size == size_ ? memory_.size() : find_boundary(size).bytes;
  }

 private:
  bool needs_conversion() const { return representation_->needs_conversion(); }
  void move_packed(Direction direction, Byte* packed, Count size);
  void advance_batch();
  void convert(AccessKind kind, const ElementBoundary& end);
  ElementBoundary find_boundary(Count size) const;

  ProgressContext& progress_;
  Buffer memory_;
  TypeRef type_;
  TypeHandleRef handle_;
  Ref<const Representation> representation_;
  Cursor cursor_;
  Count size_;

  // Conversion proceeds in batches of complete elements.
  ElementBoundary batch_begin_, batch_end_;
  Range batch_;  // in the stream
  Count position_ = 0;
  StagingBuffer batch_memory_;
};

}  // namespace weft::io
