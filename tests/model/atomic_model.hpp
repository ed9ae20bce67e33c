// Runs Weft's own source under Relacy, which explores the interleavings and the stale loads that the C++
// memory model allows. Within namespace weft, code that follows this header finds the `std::atomic` below.
#pragma once

#include <algorithm>
#include <array>
#include <atomic>
#include <cstdint>
#include <cstring>
#include <optional>
#include <source_location>

// Its macros would break the standard headers, and the first ones Weft's source.
#include <relacy/relacy.hpp>
#undef new
#undef delete
#undef memory_order_relaxed
#undef memory_order_acquire
#undef memory_order_release
#undef memory_order_acq_rel
#undef memory_order_seq_cst

namespace model {

using Location = std::source_location;
using Order = std::optional<std::memory_order>;  // empty if the source names none

inline rl::debug_info to_debug_info(Location location = Location::current()) {
  return {location.function_name(), location.file_name(), location.line()};
}

// The operations for which the source names an order other than `relaxed`. One of them can be weakened.
class OrderedSites {
 public:
  rl::memory_order convert(Order order, Location location) {
    if (!order) return rl::mo_seq_cst;
    if (order == std::memory_order_relaxed || find_or_add(location) == weakened_index) return rl::mo_relaxed;
    return order == std::memory_order_acquire   ? rl::mo_acquire
           : order == std::memory_order_release ? rl::mo_release
           : order == std::memory_order_acq_rel ? rl::mo_acq_rel
                                                : rl::mo_seq_cst;
  }

  std::array<Location, 32> locations;  // Relacy would report an allocation as a leak
  int count = 0, weakened_index = -1;

 private:
  int find_or_add(Location location) {
    for (int index = 0; index < count; ++index) {
      if (locations[index].line() == location.line() &&
          std::strcmp(locations[index].file_name(), location.file_name()) == 0)
        return index;
    }
    locations.at(count) = location;
    return count++;
  }
};
inline OrderedSites ordered_sites;

// Thrown by an atomic operation that its thread does not live to execute.
struct ThreadStopped {};

// The atomic variables of one execution. Those that are not added are constants, which keeps the search
// small.
class Memory {
 public:
  using Variable = rl::atomic<std::uint64_t>;

  Memory() { instance = this; }

  // Its initial value is 0.
  void add(const void* address) {
    variables_.at(count_).store(0, rl::mo_relaxed, to_debug_info());
    addresses_[count_++] = address;
  }

  Variable* find(const void* address) {
    const auto index =
        std::find(addresses_.begin(), addresses_.begin() + count_, address) - addresses_.begin();
    return index < count_ ? &variables_[index] : nullptr;
  }

  // The same for an operation of the current thread.
  Variable* access(const void* address) {
    Variable* variable = find(address);
    if (variable != nullptr && rl::ctx().threadx_->index_ == stopping_thread && remaining_step_count-- == 0)
      throw ThreadStopped();
    return variable;
  }

  Variable& access_to_modify(const void* address) {
    Variable* variable = access(address);
    RL_ASSERT(variable != nullptr);
    return *variable;
  }

  static inline Memory* instance = nullptr;
  int stopping_thread = -1, remaining_step_count = 0;

 private:
  static constexpr int capacity = 12;

  std::array<Variable, capacity> variables_;
  std::array<const void*, capacity> addresses_{};
  int count_ = 0;
};

// It has the size of a std::atomic, so the layout of shared memory is unchanged.
template <class T>
class Atomic {
 public:
  T load(Order order = {}, Location location = Location::current()) const {
    const Memory::Variable* variable = Memory::instance->access(this);
    if (variable == nullptr) return constant_;
    return static_cast<T>(variable->load(ordered_sites.convert(order, location), to_debug_info(location)));
  }
  void store(T value, Order order = {}, Location location = Location::current()) {
    get_variable().store(value, ordered_sites.convert(order, location), to_debug_info(location));
  }
  T exchange(T value, Order order = {}, Location location = Location::current()) {
    return get_variable().exchange(value, ordered_sites.convert(order, location), to_debug_info(location));
  }
  T fetch_add(T value, Order order = {}, Location location = Location::current()) {
    return get_variable().fetch_add(value, ordered_sites.convert(order, location), to_debug_info(location));
  }
  T fetch_or(T value, Order order = {}, Location location = Location::current()) {
    return get_variable().fetch_or(value, ordered_sites.convert(order, location), to_debug_info(location));
  }
  bool compare_exchange_strong(T& expected, T desired, Order order, Location location = Location::current()) {
    std::uint64_t found = expected;
    const bool has_exchanged = get_variable().compare_exchange_strong(
        found, desired, ordered_sites.convert(order, location), to_debug_info(location));
    expected = static_cast<T>(found);
    return has_exchanged;
  }
  // A spurious failure only repeats the caller's loop.
  bool compare_exchange_weak(T& expected, T desired, Order order, Order /*failure_order*/,
                             Location location = Location::current()) {
    return compare_exchange_strong(expected, desired, order, location);
  }

 private:
  Memory::Variable& get_variable() { return Memory::instance->access_to_modify(this); }

  T constant_;
};

}  // namespace model

namespace weft::std {

using namespace ::std;

template <class T>
using atomic = model::Atomic<T>;  // NOLINT(readability-identifier-naming): it replaces the standard's

inline void atomic_thread_fence(memory_order order, model::Location location = model::Location::current()) {
  const rl::memory_order converted = model::ordered_sites.convert(order, location);
  if (converted != rl::mo_relaxed) rl::atomic_thread_fence(converted, model::to_debug_info(location));
}

}  // namespace weft::std
