// The moves that kernels are made of. Highway includes this once for each instruction set.
#if defined(WEFT_MOVES_INL) == defined(HWY_TARGET_TOGGLE)
#ifdef WEFT_MOVES_INL
#undef WEFT_MOVES_INL
#else
#define WEFT_MOVES_INL
#endif

#include "base/simd.hpp"

#include <hwy/highway.h>

#include <algorithm>
#include <cstring>

#include "datatype/kernels/families.hpp"

// Whether this instruction set has real vectors. Only then does a kernel read gaps.
#undef WEFT_VECTORS
#define WEFT_VECTORS (HWY_TARGET != HWY_SCALAR)

HWY_BEFORE_NAMESPACE();
namespace weft::HWY_NAMESPACE {
namespace hn = hwy::HWY_NAMESPACE;

HWY_INLINE std::uintptr_t to_integer(const Byte* byte) { return reinterpret_cast<std::uintptr_t>(byte); }

// Keeps the compiler from rewriting the arithmetic that made `value`, or a loop into a call of memcpy.
template <class T>
HWY_INLINE void hide_from_optimizer(T& value) {
  asm("" : "+r"(value));
}

#if WEFT_VECTORS
using Vector128Tag = hn::CappedTag<std::uint8_t, 16>;
using VectorTag = hn::CappedTag<std::uint8_t, 32>;
inline constexpr Count vector_size = hn::MaxLanes(VectorTag());

template <class Tag>
HWY_INLINE hn::Vec<Tag> load(Tag tag, const Byte* from) {
  return hn::LoadU(tag, reinterpret_cast<const std::uint8_t*>(from));
}

template <class Tag>
HWY_INLINE void store(Tag tag, Byte* to, hn::Vec<Tag> value) {
  hn::StoreU(value, tag, reinterpret_cast<std::uint8_t*>(to));
}

// A load that includes gaps, which may belong to no object. The caller guarantees that their pages are
// mapped.
template <class Tag>
[[gnu::no_sanitize_address, gnu::no_sanitize_thread]] inline hn::Vec<Tag> load_with_gaps(Tag tag,
                                                                                         const Byte* from) {
  return load(tag, from);
}

// A whole vector, whose 16-byte blocks come from two addresses if it has two.
template <class Tag = VectorTag>
HWY_INLINE hn::Vec<Tag> load_blocks(const Byte* low, const Byte* high) {
  if constexpr (hn::MaxLanes(Tag()) == 16) {
    return load(Tag(), low);
  } else {
    return hn::Combine(Tag(), load(Vector128Tag(), high), load(Vector128Tag(), low));
  }
}

// Copies a shorter run and whatever follows it.
template <Count width>
HWY_INLINE void copy_with_overrun(Byte* to, const Byte* from) {
  const hn::CappedTag<std::uint8_t, std::min(width, vector_size)> tag;
#pragma GCC unroll 4
  for (Count at = 0; at < width; at += hn::MaxLanes(tag)) store(tag, to + at, load_with_gaps(tag, from + at));
}
#endif

template <Count width>
HWY_INLINE void copy_fixed(Byte* to, const Byte* from) {
#if WEFT_VECTORS
  if constexpr (width >= vector_size) {
    const hn::CappedTag<std::uint8_t, std::min(width, cache_line_size)> tag;
#pragma GCC unroll 8
    for (Count at = 0; at < width; at += hn::MaxLanes(tag)) store(tag, to + at, load(tag, from + at));
    return;
  }
#endif
  std::memcpy(to, from, width);
}

// For a size from `head` to `head + tail`.
template <Count head, Count tail = head>
HWY_INLINE void copy_head_and_tail(Byte* to, const Byte* from, Count size) {
  copy_fixed<head>(to, from);
  copy_fixed<tail>(to + size - tail, from + size - tail);
}

// For 64 bytes or more. All stores but the first and last are aligned. Calls each_line(at) along the way.
template <Count width = 32, class EachLine>
HWY_INLINE void copy_long_run(Byte* to, const Byte* from, Count size, EachLine each_line) {
  copy_fixed<width>(to, from);
  Count at = width - static_cast<Count>(to_integer(to) % width);
  for (; at <= size - 64; at += 64) {
    each_line(at);
    copy_fixed<64>(to + at, from + at);
    hide_from_optimizer(at);
  }
  if (width < 64 && at < size - width) copy_fixed<width>(to + at, from + at);
  copy_fixed<width>(to + size - width, from + size - width);
}

HWY_INLINE void copy_long_run(Byte* to, const Byte* from, Count size) {
  copy_long_run(to, from, size, [](Count) {});
}

HWY_INLINE void copy_run(Byte* to, const Byte* from, Count size) {
  if (size <= 32) {
    if (size > 16) return copy_head_and_tail<16>(to, from, size);
    if (size >= 8) return copy_head_and_tail<8>(to, from, size);
    if (size >= 4) return copy_head_and_tail<4>(to, from, size);
    to[size >> 1] = from[size >> 1];
    copy_head_and_tail<1>(to, from, size);
  } else if (size <= 48) {
    copy_head_and_tail<32, 16>(to, from, size);
  } else if (size <= 64) {
    copy_head_and_tail<32>(to, from, size);
  } else {
    copy_long_run(to, from, size);
  }
}

template <Direction direction>
HWY_INLINE Byte* get_target(Byte* memory, Byte* packed) {
  return direction == Direction::pack ? packed : memory;
}

template <Direction direction>
HWY_INLINE const Byte* get_source(Byte* memory, Byte* packed) {
  return direction == Direction::pack ? memory : packed;
}

// The addresses of the next items of a loop.
struct StridedAddresses {
  HWY_INLINE StridedAddresses(Byte* first, Count bytes)
      : next(first), stride(bytes), twice(2 * bytes), thrice(3 * bytes) {
    hide_from_optimizer(twice),
        hide_from_optimizer(thrice);  // or each address is made from the one before, a cycle later
  }
  HWY_INLINE StridedAddresses(const PlanNode& node, Byte* memory, Count first)
      : StridedAddresses(add_offset(memory, first * node.stride), node.stride) {}

  // Of the next four items.
  HWY_INLINE Byte* operator[](Count item) const {
    return add_offset(next, item == 0 ? 0 : item == 1 ? stride : item == 2 ? twice : thrice);
  }
  HWY_INLINE void advance(Count items) {
    next = add_offset(next, items * stride);
    hide_from_optimizer(next);
  }

  Byte* next;
  Count stride, twice, thrice;
};

// The same for a gather.
struct GatherAddresses {
  GatherAddresses(const PlanNode& node, Byte* memory, Count first)
      : origin(memory), next(node.offsets.data() + first) {}
  HWY_INLINE Byte* operator[](Count item) const { return origin + next[item]; }
  HWY_INLINE void advance(Count items) { next += items; }

  Byte* origin;
  const Offset32* next;
};

}  // namespace weft::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
