// A schedule's temporary memory.
#pragma once

#include "base/array.hpp"
#include "base/object.hpp"

namespace weft {

class Scratch {
 public:
  Scratch() = default;
  explicit Scratch(Count size) : host_memory_(size), data_(host_memory_.data()), size_(size) {}
  // For device memory, which lasts as long as `owner`.
  Scratch(Ref<Object> owner, Byte* data, Count size) : owner_(std::move(owner)), data_(data), size_(size) {}

  Byte* data() const { return data_; }
  Count size() const { return size_; }
  bool empty() const { return size_ == 0; }

 private:
  Array<Byte> host_memory_;
  Ref<Object> owner_;
  Byte* data_ = nullptr;
  Count size_ = 0;
};

}  // namespace weft
