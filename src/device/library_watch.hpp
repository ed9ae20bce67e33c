// Detects, in one branch, that the process has loaded a shared library since the last check.
//
// The dynamic linker appends each library to its list of link maps, so the last map's l_next is null until
// another is loaded. A map is freed with its library, and keeping a user's library loaded would change what
// dlclose does. So the map that is watched belongs to an empty module, the sentinel, which is reloaded to
// move it to the end of the list.
#pragma once

#include <link.h>

#include <atomic>
#include <string>
#include <string_view>

namespace weft::device {

// Only may_be_loaded() may be called without the lock of the primary progress context.
class LibraryWatch {
 public:
  // Watches for a library whose file name starts with `prefix`.
  explicit constexpr LibraryWatch(std::string_view prefix) : prefix_(prefix) {}

  // False only if the library is not loaded.
  [[gnu::always_inline]] bool may_be_loaded() const {
    return __atomic_load_n(&watched_map_.load(std::memory_order_acquire)->l_next, __ATOMIC_RELAXED) !=
           nullptr;
  }

  bool is_loaded() { return is_found_ || !search_loaded_libraries().empty(); }

  // Returns the library's function `name`, or null. Once the library is found, it stays loaded, and
  // may_be_loaded() stays true. This may release the lock: see loader_lock.hpp.
  void* find_function(const char* name);

 private:
  void move_sentinel_to_end();
  std::string search_loaded_libraries();

  static link_map never_last_map_;

  std::atomic<const link_map*> watched_map_ = &never_last_map_;
  std::string_view prefix_;
  bool is_found_ = false;
  void* sentinel_ = nullptr;
  unsigned long long searched_load_count_ = 0;
  long miss_count_ = 0;
};

}  // namespace weft::device
