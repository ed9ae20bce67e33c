// The arguments of the reduction algorithms, which work on packed data.
#pragma once

#include "collective/collective.hpp"
#include "reduce/reduction.hpp"

namespace weft {

// The root of an allreduce, an allgather or an all-to-all exchange.
inline constexpr int all_ranks = -1;

// `out` may be `in`, and is null on a rank that gets no result.
struct Operands {
  const Byte* in;
  Byte* out;
  Count size;  // of `in`
  Reduction reduction;

  // Each replaces `in` or `out` for host data that cannot be used where it is. The selection table passes
  // these only to the algorithms that pack and unpack a part at a time.
  const Buffer *typed_in = nullptr, *typed_out = nullptr;

  bool is_typed() const { return typed_in != nullptr || typed_out != nullptr; }
  bool has_result() const { return out != nullptr || typed_out != nullptr; }
  Buffer get_input() const { return typed_in != nullptr ? *typed_in : Buffer::bytes(in, size); }
  Buffer get_output() const { return typed_out != nullptr ? *typed_out : Buffer::bytes(out, size); }
};

// Combines this rank's data with that of `peer`, with the lower rank's on the left.
inline void combine_in_rank_order(Collective& c, const Reduction& reduction, Byte* result, const Byte* local,
                                  int peer, const Byte* remote, Count size) {
  if (peer < c.get_rank()) std::swap(local, remote);
  c.combine(reduction, result, local, remote, size);
}

// A buffer's data as contiguous bytes: in the buffer itself if possible, and otherwise in scratch memory.
class PackedBuffer {
 public:
  PackedBuffer(Collective& c, const Buffer& buffer, bool must_copy = false)
      : c_(c),
        buffer_(buffer),
        is_in_place_(buffer.size() == 0 || (buffer.is_contiguous() && !must_copy)),
        scratch_(is_in_place_ ? Scratch() : c.allocate_scratch(buffer.size())) {}

  Byte* data() const {
    return is_in_place_ && buffer_.size() > 0 ? buffer_.get_first_byte() : scratch_.data();
  }
  Buffer get_bytes() const { return Buffer::bytes(data(), buffer_.size()); }

  void pack() const {
    if (!is_in_place_) c_.copy(get_bytes(), buffer_);
  }
  void unpack() const {
    if (!is_in_place_) c_.copy(buffer_, get_bytes());
  }

 private:
  Collective& c_;
  Buffer buffer_;
  bool is_in_place_;
  Scratch scratch_;
};

}  // namespace weft
