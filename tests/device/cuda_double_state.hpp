// The contexts and the memory of the test double of the CUDA driver.
#pragma once

#include <fcntl.h>
#include <sys/mman.h>

#include <atomic>
#include <cstdint>
#include <map>
#include <mutex>
#include <optional>
#include <vector>

namespace cuda_double {

using Address = std::uintptr_t;

enum Result {
  success = 0,
  invalid_value = 1,
  out_of_memory = 2,
  not_initialized = 3,
  invalid_context = 201,
  invalid_handle = 400,
  not_found = 500,
  not_ready = 600,
  illegal_address = 700,
  misaligned_address = 716,
  launch_failed = 719,
};

enum class Kind { device, pool, imported, managed, pinned };

// Modules are represented by the id of their context, which a reset changes.
struct Context {
  int ordinal;
  Address id;
};

struct Allocation {
  Kind kind;
  Address base;
  size_t size;
  Context* context;
  size_t id;  // also its offset in the storage file

  bool is_on_device() const { return kind != Kind::managed && kind != Kind::pinned; }
};

constexpr size_t arena_size = size_t{16} << 30, granularity = 64 << 10;

inline std::recursive_mutex mutex;
inline Address arena = 0;  // the addresses, followed by the storage of those in device memory
inline int storage_file = -1;
inline size_t used_file_size = granularity;
inline std::atomic<size_t> max_device_allocation = SIZE_MAX;
inline std::map<Address, Allocation> allocations;
inline Context contexts[] = {{0, 1}, {1, 2}};
inline thread_local std::vector<Context*> context_stack;
inline std::atomic<int> event_count = 0;
inline std::atomic<int> operation_count = 0, failing_operation = -1, reduction_count = 0, open_count = 0;

inline Address get_storage(Address address, const Allocation& allocation) {
  return allocation.is_on_device() ? address + arena_size : address;
}

inline std::optional<Allocation> find_allocation(Address address, size_t size = 1) {
  const std::lock_guard guard(mutex);
  auto found = allocations.upper_bound(address);
  if (found == allocations.begin()) return {};
  --found;
  if (address - found->first + size > found->second.size) return {};
  return found->second;
}

inline bool map_storage(Address address, size_t size, int file, size_t file_offset) {
  return mmap(reinterpret_cast<void*>(address), size, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_FIXED, file,
              static_cast<off_t>(file_offset)) != MAP_FAILED;
}

// Like the driver, this reuses the lowest free addresses. The storage is never reused, so a stale mapping in
// another process does not show the new data. Allocations are separated by pages that fault.
inline Result allocate(Address* address, size_t size, Kind kind) {
  if (context_stack.empty()) return invalid_context;
  if (size == 0) return invalid_value;
  const std::lock_guard guard(mutex);
  if (kind == Kind::device && size > max_device_allocation) return out_of_memory;
  const auto get_reserved_size = [](size_t bytes) { return (bytes / granularity + 2) * granularity; };
  *address = arena;
  for (const auto& [base, allocation] : allocations) {
    if (base - *address >= get_reserved_size(size)) break;
    *address = base + get_reserved_size(allocation.size);
  }
  if (get_reserved_size(size) > arena + arena_size - *address) return out_of_memory;
  const Allocation& allocation =
      allocations[*address] = {kind, *address, size, context_stack.back(), used_file_size};
  used_file_size += get_reserved_size(size);
  return map_storage(get_storage(*address, allocation), size, storage_file, allocation.id) ? success
                                                                                           : out_of_memory;
}

inline void* reserve_addresses(Address address, size_t size) {
  return mmap(reinterpret_cast<void*>(address), size, PROT_NONE,
              MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE | (address != 0 ? MAP_FIXED : 0), -1, 0);
}

inline Result deallocate(Address address) {
  const std::lock_guard guard(mutex);
  const auto node = allocations.extract(address);
  if (node.empty()) return invalid_value;
  const Allocation& allocation = node.mapped();
  reserve_addresses(get_storage(address, allocation), allocation.size);
  fallocate(storage_file, FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE, static_cast<off_t>(allocation.id),
            static_cast<off_t>(allocation.size + granularity));
  return success;
}

inline Result create_handle(Address* handle) {
  if (context_stack.empty()) return invalid_context;
  *handle = context_stack.back()->id;
  return success;
}

inline bool is_valid_handle(Address handle) {
  return !context_stack.empty() && handle == context_stack.back()->id;
}

}  // namespace cuda_double
