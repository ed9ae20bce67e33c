#include "transport/fabric/registration_cache.hpp"

#include <pthread.h>
#include <unistd.h>

#include <atomic>
#include <utility>

#include "base/tuning.hpp"

namespace weft::fabric {
namespace {

using Tuning = TuningProfile::Fabric;

// Before Linux 5.12, a write after a fork moves the parent to a copy of a pinned page.
std::atomic<unsigned> fork_count = 0;

}  // namespace

RegistrationCache::RegistrationCache() : seen_fork_count_(fork_count) {
  [[maybe_unused]] static const int registration = pthread_atfork(
      nullptr, [] { ++fork_count; }, nullptr);
}

bool RegistrationCache::try_add_stable_memory(LocalRun memory) {
  const auto next = stable_sizes_.lower_bound(memory.data() + memory.size());
  if (memory.empty() ||
      (next != stable_sizes_.begin() && std::prev(next)->first + std::prev(next)->second > memory.data()))
    return false;
  stable_sizes_.emplace_hint(next, memory.data(), std::ssize(memory));
  stable_size_ += std::ssize(memory);
  return true;
}

void RegistrationCache::remove_stable_memory(const Byte* base) {
  const auto range = stable_sizes_.extract(base);
  if (!range) return;
  stable_size_ -= range.mapped();
  erase(entries_.lower_bound({base, 0}), entries_.lower_bound({base + range.mapped(), 0}));
}

SharedRegistration RegistrationCache::find(LocalRun memory, std::uint64_t access) {
  if (const unsigned count = fork_count; std::exchange(seen_fork_count_, count) != count) clear();
  const auto entry = entries_.find({memory.data(), access});
  return entry != entries_.end() && entry->second.size >= std::ssize(memory) ? entry->second.registration
                                                                             : nullptr;
}

void RegistrationCache::insert(LocalRun memory, std::uint64_t access,
                               const SharedRegistration& registration) {
  auto range = stable_sizes_.upper_bound(memory.data());
  if (range == stable_sizes_.begin()) return;
  --range;
  if (range->first + range->second < memory.data() + memory.size()) return;
  const Key key(memory.data(), access);
  erase(entries_.lower_bound(key), entries_.upper_bound(key));
  if (std::ssize(entries_) == Tuning::max_cached_registration_count ||
      cached_size_ + std::ssize(memory) > Tuning::max_registration_overlap * stable_size_)
    clear();
  entries_.emplace(key, Entry{std::ssize(memory), registration});
  cached_size_ += std::ssize(memory);
}

bool RegistrationCache::clear() {
  const bool had_entries = !entries_.empty();
  erase(entries_.begin(), entries_.end());
  return had_entries;
}

void RegistrationCache::erase(Entries::iterator begin, Entries::iterator end) {
  for (; begin != end; begin = entries_.erase(begin)) cached_size_ -= begin->second.size;
}

// A later libfabric that was built without kdreg2 turns its cache off. An earlier one would ignore the name,
// and use memhooks.
bool has_kernel_cache_monitor(std::uint32_t library_version, const std::filesystem::path& device) {
  return library_version >= FI_VERSION(2, 1) && access(device.c_str(), R_OK | W_OK) == 0;
}

}  // namespace weft::fabric
