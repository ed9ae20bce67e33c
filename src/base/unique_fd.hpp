// Owners of file descriptors and memory mappings.
#pragma once

#include <utility>

#include "base/count.hpp"

namespace weft {

// Occupies each of the descriptors 0, 1 and 2 that is closed, so that no library can receive its number and
// with it the program's input or output. Reads and writes still fail with EBADF, and exec closes it again.
void reserve_standard_descriptors();

class UniqueFd {
 public:
  UniqueFd() = default;
  // Takes ownership of `descriptor`, which may be -1. If it is 0, 1 or 2, the program has closed that
  // standard stream, and the descriptor moves to a higher number.
  explicit UniqueFd(int descriptor);
  UniqueFd(UniqueFd&& other) noexcept : descriptor_(other.detach()) {}
  UniqueFd& operator=(UniqueFd other) noexcept {
    std::swap(descriptor_, other.descriptor_);
    return *this;
  }
  ~UniqueFd();

  int get() const { return descriptor_; }
  explicit operator bool() const { return descriptor_ >= 0; }
  int detach() { return std::exchange(descriptor_, -1); }

 private:
  int descriptor_ = -1;
};

// A shared, writable mapping of part of a file.
class Mapping {
 public:
  Mapping() = default;
  Mapping(int descriptor, Count offset, Count size);
  Mapping(Mapping&& other) noexcept
      : data_(std::exchange(other.data_, nullptr)), size_(std::exchange(other.size_, 0)) {}
  Mapping& operator=(Mapping other) noexcept {
    std::swap(data_, other.data_);
    std::swap(size_, other.size_);
    return *this;
  }
  ~Mapping();

  Byte* data() const { return data_; }
  Count size() const { return size_; }
  template <class T>
  T* as() const {
    return reinterpret_cast<T*>(data_);
  }

 private:
  Byte* data_ = nullptr;
  Count size_ = 0;
};

}  // namespace weft
