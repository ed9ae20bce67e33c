// Copies between buffers that do not overlap.
#pragma once

#include <cstring>

#include "base/count.hpp"

namespace weft {

// For a size from `width` to twice that: two moves that overlap in the middle.
template <Count width>
[[gnu::always_inline]] inline void copy_ends(Byte* target, const Byte* source, Count size) {
  std::memcpy(target, source, width);
  std::memcpy(target + size - width, source + size - width, width);
}

inline constexpr Count short_copy_limit = 64;

[[gnu::always_inline]] inline void copy_short(Byte* target, const Byte* source, Count size) {
  if (size > 16) {
    size > 32 ? copy_ends<32>(target, source, size) : copy_ends<16>(target, source, size);
  } else if (size >= 4) {
    size >= 8 ? copy_ends<8>(target, source, size) : copy_ends<4>(target, source, size);
  } else if (size > 0) {
    target[size / 2] = source[size / 2];
    copy_ends<1>(target, source, size);
  }
}

// For more than short_copy_limit bytes, by the CopyMethod of the TuningProfile.
using CopyFunction = void (*)(Byte* target, const Byte* source, Count size);
extern CopyFunction copy_long;

// Copies to the start of a cache line without fetching the lines that it overwrites.
extern CopyFunction copy_nontemporal;

// Otherwise the first call of each selects it.
void select_copy_functions();

// Requests exclusive ownership of a cache line, without waiting for it.
inline void prefetch_for_write(const void* line) {
#ifdef __x86_64__
  asm volatile("prefetchw %0" : : "m"(*static_cast<const char*>(line)));  // the builtin needs -mprfchw
#else
  __builtin_prefetch(line, 1);
#endif
}

[[gnu::always_inline]] inline void copy_bytes(void* target, const void* source, Count size) {
  if (size <= short_copy_limit) {
    copy_short(static_cast<Byte*>(target), static_cast<const Byte*>(source), size);
  } else {
    copy_long(static_cast<Byte*>(target), static_cast<const Byte*>(source), size);
  }
}

}  // namespace weft
