// An array whose size is fixed at construction. It allocates from the pool and default-initializes its
// elements.
#pragma once

#include <utility>

#include "base/count.hpp"
#include "base/pool.hpp"

namespace weft {

template <class T>
class Array {
 public:
  Array() = default;
  explicit Array(Count size) : size_(size) {
    if (size == 0) return;
    data_ = static_cast<T*>(shared_pool.allocate(checked_multiply(size, sizeof(T))));
    for (T& item : *this) new (&item) T;
  }
  Array(Array&& other) noexcept
      : data_(std::exchange(other.data_, nullptr)), size_(std::exchange(other.size_, 0)) {}
  Array& operator=(Array other) noexcept {
    std::swap(data_, other.data_);
    std::swap(size_, other.size_);
    return *this;
  }
  ~Array() {
    if (data_ == nullptr) return;
    for (T& item : *this) item.~T();
    shared_pool.release(data_, size_ * sizeof(T));
  }

  Count size() const { return size_; }
  bool empty() const { return size_ == 0; }
  T* data() const { return data_; }
  T* begin() const { return data_; }
  T* end() const { return data_ + size_; }
  T& operator[](Count index) const { return data_[index]; }

 private:
  T* data_ = nullptr;
  Count size_ = 0;
};

}  // namespace weft
