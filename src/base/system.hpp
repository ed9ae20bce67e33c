// Wrappers for clocks and other kernel services.
#pragma once

#include <cstdint>

#include "base/count.hpp"

namespace weft {

using Nanoseconds = std::int64_t;
inline constexpr Nanoseconds microsecond = 1000;
inline constexpr Nanoseconds millisecond = 1000 * microsecond;
inline constexpr Nanoseconds second = 1000 * millisecond;

// The monotonic clock.
Nanoseconds get_time_ns();

// The same clock at the resolution of the scheduler's tick, which is cheap enough to read in every poll.
Nanoseconds get_coarse_time_ns();

Count get_page_size();

// Including swap space.
Count get_host_memory_size();

// Returns the first 4 KiB of a file in /proc or /sys, or an empty string if it cannot be read.
std::string read_small_file(const std::string& path);

// Cryptographically secure, from the kernel's generator.
std::uint64_t get_random_uint64();

// The processor's spin-wait hint.
inline void cpu_relax() {
#if defined(__x86_64__)
  __builtin_ia32_pause();
#elif defined(__aarch64__)
  asm volatile("yield");
#endif
}

}  // namespace weft
