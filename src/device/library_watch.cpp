#include "device/library_watch.hpp"

#include <dlfcn.h>

#include <cstring>
#include <string_view>

#include "base/module.hpp"
#include "base/tuning.hpp"
#include "device/loader_lock.hpp"

namespace weft::device {
namespace {

// Returns null if the installation has no modules, as for some statically linked programs, or has been
// removed.
void* load_sentinel() try {
  return dlopen((get_module_directory() + "/sentinel.so").c_str(), RTLD_LAZY | RTLD_LOCAL);
} catch (const Error&) {
  return nullptr;
}

}  // namespace

constinit link_map LibraryWatch::never_last_map_{0, nullptr, nullptr, &never_last_map_, nullptr};

void* LibraryWatch::find_function(const char* name) {
  // The search comes second, so that no library can be loaded unnoticed between the two.
  if (++miss_count_ == TuningProfile::Device::searches_per_sentinel_load) move_sentinel_to_end();
  const std::string path = search_loaded_libraries();
  if (path.empty()) return nullptr;
  is_found_ = true;
  watched_map_ = &never_last_map_;
  void* function = nullptr;
  run_unlocked([&] {
    if (void* library = dlopen(path.c_str(), RTLD_LAZY | RTLD_NOLOAD)) function = dlsym(library, name);
  });
  return function;
}

// No other thread enters this until miss_count_ is reset. Without a sentinel, every check needs a search.
void LibraryWatch::move_sentinel_to_end() {
  watched_map_ = &never_last_map_;
  link_map* map = nullptr;
  run_unlocked([&] {
    if (sentinel_ != nullptr) dlclose(sentinel_);
    sentinel_ = load_sentinel();
    if (sentinel_ != nullptr) dlinfo(sentinel_, RTLD_DI_LINKMAP, static_cast<void*>(&map));
  });
  if (map != nullptr && !is_found_) watched_map_ = map;
  miss_count_ = 0;
}

// Returns the library's path, or an empty string. It takes constant time if nothing was loaded since the last
// search that failed.
std::string LibraryWatch::search_loaded_libraries() {
  struct Search {
    const LibraryWatch& watch;
    unsigned long long load_count = 0;
    std::string path{};
  } search{*this};
  dl_iterate_phdr(
      [](dl_phdr_info* library, size_t, void* argument) {
        Search& state = *static_cast<Search*>(argument);
        state.load_count = library->dlpi_adds;
        if (state.load_count == state.watch.searched_load_count_) return 1;
        if (!std::string_view(basename(library->dlpi_name)).starts_with(state.watch.prefix_)) return 0;
        state.path = library->dlpi_name;
        return 1;
      },
      &search);
  if (search.path.empty()) searched_load_count_ = search.load_count;
  return std::move(search.path);
}

}  // namespace weft::device
