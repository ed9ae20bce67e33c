// Payload buffers in shared memory whose ownership moves back and forth between two ranks.
//
// A rank that has read a payload holds its cache lines. If it writes its next payload to the same buffer, the
// lines need not be invalidated in the other core first, as those of a ring's own buffer must. So a buffer
// belongs to the rank that last received it. With one-way traffic the reader ends up with all of them, and
// the writer falls back to the ring's buffer.
#pragma once

#include <algorithm>
#include <cstdint>

#include "base/tuning.hpp"

namespace weft {

// The buffers that one rank of a pair holds. Each of the pair's two rings contributes an array of them.
class BufferExchangePool {
 public:
  struct BufferArray {
    Byte* start = nullptr;
    Count buffer_size = 0;
  };

  void add_local(BufferArray array, int count) {
    arrays_[local] = array;
    std::copy_backward(stack_, stack_ + held_count_,
                       stack_ + held_count_ + count);  // cached ones stay on top
    for (int index = 0; index < count; ++index) stack_[index] = static_cast<std::uint8_t>(index << 1 | local);
    held_count_ += count;
  }
  void set_remote(BufferArray array) { arrays_[remote] = array; }

  bool empty() const { return held_count_ == 0; }
  bool has_buffer_for(Count length) const {
    return length >= TuningProfile::Shm::min_exchanged_payload && !empty() &&
           length <= arrays_[get_top() & 1].buffer_size;
  }
  Byte* get_next_buffer() const { return get_address(get_top()); }

  // Removes the next buffer, and returns the id by which the other rank knows it.
  int pop() { return stack_[--held_count_] ^ 1; }

  // For a buffer that has been received.
  Byte* get_address(int id) const {
    const BufferArray& array = arrays_[id & 1];
    return array.start + (id >> 1) * array.buffer_size;
  }
  void push(int id) { stack_[held_count_++] = static_cast<std::uint8_t>(id); }

 private:
  enum { local, remote };  // the lowest bit of an id

  int get_top() const { return stack_[held_count_ - 1]; }

  BufferArray arrays_[2];
  int held_count_ = 0;
  std::uint8_t stack_[2 * TuningProfile::Shm::get_exchange_buffer_count(2)] = {};
};

}  // namespace weft
