#pragma once

#include <algorithm>
#include <cstddef>
#include <cstring>
#include <memory>

namespace weft::mpi::detail {

// Memory that is reused from call to call, and is not cleared.
class ScratchBuffer {
 public:
  std::byte* data() const { return bytes_.get(); }

  void reserve(std::size_t size, std::size_t preserved_size) {
    if (size <= capacity_) return;
    size = std::max(size, 2 * capacity_);
    auto larger = std::make_unique_for_overwrite<std::byte[]>(size);
    if (preserved_size > 0) std::memcpy(larger.get(), bytes_.get(), preserved_size);
    bytes_ = std::move(larger);
    capacity_ = size;
  }

  void trim() {
    if (capacity_ > max_retained_size) *this = ScratchBuffer();
  }

 private:
  static constexpr std::size_t max_retained_size = std::size_t{16} << 20;

  std::unique_ptr<std::byte[]> bytes_;
  std::size_t capacity_ = 0;
};

}  // namespace weft::mpi::detail
