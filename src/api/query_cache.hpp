// Programs query ranks and sizes in their inner loops, so recent results are cached and read without the
// lock.
#pragma once

#include <atomic>

#include "api/handles.hpp"

namespace weft::api {

// Only try_load() may be called without the lock.
class QueryCache {
 public:
  // Stores the cached value of `id` in `*pointer`. Returns false on a miss or a null pointer.
  [[gnu::always_inline]] bool try_load(Id id, int* pointer) const {
    const Entry entry = entries_[get_index(id)].load(std::memory_order_relaxed);
    if (entry.id != id || id == 0 || pointer == nullptr) return false;
    *pointer = entry.value;
    return true;
  }

  void store(Id id, int value) { entries_[get_index(id)].store({id, value}, std::memory_order_relaxed); }
  void invalidate(Id id) { entries_[get_index(id)].store({}, std::memory_order_relaxed); }
  void invalidate_all() {
    for (Id id = 0; id < capacity; ++id) invalidate(id);
  }

 private:
  static constexpr Id capacity = 64;

  // Predefined ids and the user's both count up from round numbers, so the two start at different indexes.
  static Id get_index(Id id) { return (id ^ id >> 26) % capacity; }

  struct alignas(8) Entry {
    Id id;
    int value;
  };

  std::atomic<Entry> entries_[capacity];
};

inline constinit QueryCache rank_cache, size_cache;

// Code that frees a communicator's handle calls one of these before it releases the lock.
inline void invalidate_query_caches(Id id) {
  rank_cache.invalidate(id);
  size_cache.invalidate(id);
}
inline void clear_query_caches() {
  rank_cache.invalidate_all();
  size_cache.invalidate_all();
}

}  // namespace weft::api
