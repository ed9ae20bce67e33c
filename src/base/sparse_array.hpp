// An array of owning pointers, mostly null, whose memory follows the entries in use.
#pragma once

#include <algorithm>
#include <array>
#include <vector>

#include "base/object.hpp"

namespace weft {

// It has two levels, like a page table. Unused pages all point to one empty page, so a read has no branch.
template <class Pointer>
class SparseArray {
 public:
  explicit SparseArray(int size) { grow(size); }
  SparseArray(const SparseArray&) = delete;
  SparseArray& operator=(const SparseArray&) = delete;
  ~SparseArray() { clear(); }

  int size() const { return size_; }
  void grow(int size) {
    pages_.resize((size + page_size - 1) / page_size, &empty_page_.value);
    size_ = size;
  }

  auto* find(int index) const { return (*pages_[get_page(index)])[get_offset(index)].get(); }

  void set(int index, Pointer pointer) {
    Page*& page = pages_[get_page(index)];
    if (page == &empty_page_.value) page = new Page();
    (*page)[get_offset(index)] = std::move(pointer);
  }

  // Visits the objects in the order of their indexes. The visitor may set entries, but not grow the array.
  template <class Visit>
  void for_each(Visit visit) const {
    for (size_t page = 0; page < pages_.size(); ++page) {
      const size_t length = pages_[page] == &empty_page_.value ? 0 : size_ - page * page_size;
      for (size_t offset = 0; offset < std::min(length, page_size); ++offset) {
        if (const Pointer& pointer = (*pages_[page])[offset]) visit(*pointer);
      }
    }
  }

  // Resets every entry, and keeps the size.
  void clear() {
    for (Page*& page : pages_) {
      if (page != &empty_page_.value) delete std::exchange(page, &empty_page_.value);
    }
  }

 private:
  static constexpr size_t page_size = 128;
  using Page = std::array<Pointer, page_size>;

  static size_t get_page(int index) { return static_cast<unsigned>(index) / page_size; }
  static size_t get_offset(int index) { return static_cast<unsigned>(index) % page_size; }

  static inline constinit NoDestructor<Page> empty_page_;  // never written
  std::vector<Page*> pages_;
  int size_ = 0;
};

}  // namespace weft
