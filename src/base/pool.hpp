// Free lists of small blocks by size class, so that the fast path never calls the allocator.
#pragma once

#include <cstddef>
#include <cstring>
#include <new>

namespace weft {

// Not thread-safe: the lock of its owner protects it.
class Pool {
 public:
  void* allocate(std::size_t size) {
    if (size > max_block_size) return ::operator new(size);
    FreeBlock*& head = free_lists_[get_size_class(size)];
    FreeBlock* block = head;
    if (block == nullptr) [[unlikely]]
      return ::operator new(get_size_class(size) * granularity);
    head = block->next;
    return block;
  }

  // `size` is the allocated size, and not zero.
  void release(void* memory, std::size_t size) {
    if (!is_pooled(size)) return ::operator delete(memory);
    FreeBlock*& head = free_lists_[get_size_class(size)];
    head = new (memory) FreeBlock{head};
  }

  // Returns every free block to the allocator.
  void trim();
  // Leaves all further blocks to the allocator, which makes the pool thread-safe.
  void disable() {
    is_disabled_ = true;
    trim();
  }

 private:
  static constexpr std::size_t granularity = 32;
#ifdef __SANITIZE_ADDRESS__
  static constexpr std::size_t max_block_size = 0;  // recycling would hide use-after-free errors
#else
  static constexpr std::size_t max_block_size = 512;
#endif

  struct FreeBlock {
    FreeBlock* next;
  };

  bool is_pooled(std::size_t size) const {
    return size <= max_block_size && __builtin_expect(!is_disabled_, 1);
  }
  static constexpr std::size_t get_size_class(std::size_t size) {
    return (size + granularity - 1) / granularity;
  }

  bool is_disabled_ = false;
  FreeBlock* free_lists_[max_block_size / granularity + 1] = {};
};

// For objects that belong to no progress context, such as datatypes.
inline constinit Pool shared_pool;

// Derive from this to allocate with `new (pool) T`, or with `new T` from the shared pool. The address of the
// pool is stored after the object, where `delete` finds it.
struct Pooled {
  static void* operator new(std::size_t size, Pool& pool) {
    auto* memory = static_cast<char*>(pool.allocate(size + sizeof(Trailer)));
    const Trailer trailer{&pool};
    std::memcpy(memory + size, &trailer, sizeof trailer);
    return memory;
  }
  static void* operator new(std::size_t size) { return operator new(size, shared_pool); }

  static void operator delete(void* memory, std::size_t size) {
    Trailer trailer{};
    std::memcpy(&trailer, static_cast<char*>(memory) + size, sizeof trailer);
    trailer.owner->release(memory, size + sizeof trailer);
  }
  // Called if a constructor throws.
  static void operator delete(void* memory, Pool& /*pool*/) { ::operator delete(memory); }

 private:
  struct Trailer {
    Pool* owner;
  };
};

}  // namespace weft
