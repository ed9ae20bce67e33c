// The loops over runs of one size: strided, gathered, or nested. Each takes a copy policy for one run, which
// is a small value, so that a kernel holds it in registers. A policy may overload move_four.
#if defined(WEFT_LOOPS_INL) == defined(HWY_TARGET_TOGGLE)
#ifdef WEFT_LOOPS_INL
#undef WEFT_LOOPS_INL
#else
#define WEFT_LOOPS_INL
#endif

#include "base/tuning.hpp"
#include "datatype/kernels/moves-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace weft::HWY_NAMESPACE {

// The last runs, for which a policy must not use move_four.
template <class Copy>
inline constexpr Count exact_tail_count = 0;
template <class Copy>
requires(Copy::exact_tail_count > 0) inline constexpr Count exact_tail_count<Copy> = Copy::exact_tail_count;

// For runs of more than 96 bytes, in vectors of `width` bytes.
template <Count width>
struct LongCopy {
  explicit LongCopy(Count bytes) : size(bytes) {}
  Count size;
};

template <Direction direction, class Copy>
HWY_INLINE void move_one(Copy copy, Byte* memory, Byte* packed) {
  copy(get_target<direction>(memory, packed), get_source<direction>(memory, packed));
}

template <Direction direction, class Copy, class Addresses>
HWY_INLINE void move_four(Copy copy, const Addresses& addresses, Byte* packed) {
#pragma GCC unroll 4
  for (Count i = 0; i < 4; ++i) move_one<direction>(copy, addresses[i], packed + i * copy.size);
}

template <Direction direction, class Copy, class Addresses>
HWY_INLINE void move_four_and_advance(Copy copy, Addresses& addresses, Byte*& packed) {
  move_four<direction>(copy, addresses, packed);
  addresses.advance(4);
  packed += 4 * copy.size;
  hide_from_optimizer(packed);
}

template <Direction direction, class Copy, class Addresses>
HWY_INLINE void move_items(Copy copy, Addresses addresses, Byte* packed, Count count) {
  for (; count >= 8 + exact_tail_count<Copy>; count -= 8) {
    move_four_and_advance<direction>(copy, addresses, packed);
    move_four_and_advance<direction>(copy, addresses, packed);
  }
  if (count >= 4 + exact_tail_count<Copy>) {
    move_four_and_advance<direction>(copy, addresses, packed);
    count -= 4;
  }
  for (; count > 0; --count, addresses.advance(1), packed += copy.size)
    move_one<direction>(copy, addresses[0], packed);
}

// The hardware prefetcher detects a run only after several cache lines, so the next run is prefetched.
template <Direction direction, Count width, class Addresses>
HWY_INLINE void move_items(LongCopy<width> copy, Addresses addresses, Byte* packed, Count count) {
  for (; count > 0; --count, addresses.advance(1), packed += copy.size) {
    const Byte* next = count > 1 ? addresses[1] : addresses[0];
    copy_long_run<width>(get_target<direction>(addresses[0], packed),
                         get_source<direction>(addresses[0], packed), copy.size,
                         [next](Count at) { __builtin_prefetch(next + at); });
  }
}

template <class Copy, class Addresses>
struct OneLevel {
  template <Direction direction>
  static void move(const PlanNode& node, Byte* memory, Byte* packed, Count first, Count count) {
    move_items<direction>(Copy(node.item.size), Addresses(node, memory, first), packed, count);
  }
};

// Moves the first `length` runs of each of `count` inner loops. With `is_exchanged`, `memory` is the packed
// stream of a transpose and `packed` is its matrix, which must have no gaps between its runs.
template <Direction direction, class Copy>
HWY_NOINLINE void move_rows(const PlanNode& node, Byte* memory, Byte* packed, Count count, Count length,
                            bool is_exchanged = false) {
  const PlanNode& inner = *node.item.node;
  const Copy copy(inner.item.size);
  const Count stride = is_exchanged ? inner.size : inner.stride,
              row_size = is_exchanged ? inner.stride : inner.size;
  for (const Count row_stride = node.stride; count > 0;
       --count, memory = add_offset(memory, row_stride), packed = add_offset(packed, row_size)) {
    move_items<direction>(copy, StridedAddresses(memory, stride), packed, length);
  }
}

template <class Copy>
struct TwoLevels {
  template <Direction direction>
  static void move(const PlanNode& node, Byte* memory, Byte* packed, Count first, Count count) {
    move_rows<direction, Copy>(node, memory + first * node.stride, packed, count, node.item.node->count);
  }
};

// A transpose, in patches that use up their cache lines before those are evicted.
template <class Copy>
struct Patches {
  template <Direction direction>
  static void move(const PlanNode& node, Byte* memory, Byte* packed, Count first, Count count) {
    const PlanNode& column = *node.item.node;
    // Strided stores are slower than strided loads, and unpacking a matrix is packing it with the sides
    // exchanged.
    const bool is_exchanged = direction == Direction::unpack && node.stride == column.item.size;
    using Tuning = TuningProfile::Datatypes;
    const Count stride = is_exchanged ? column.size : column.stride;
    Count width = Tuning::patch_width;
    Count height =
        stride % Tuning::short_patch_stride == 0 ? Tuning::short_patch_height : Tuning::patch_height;
    if (is_exchanged) std::swap(width, height);
    for (Count left = 0; left < count; left += width) {
      for (Count top = 0; top < column.count; top += height) {
        const Count column_count = std::min(width, count - left),
                    row_count = std::min(height, column.count - top);
        Byte* const corner = add_offset(memory, (first + left) * node.stride + top * column.stride);
        Byte* const stream = packed + left * column.size + top * column.item.size;
        is_exchanged ? move_rows<Direction::pack, Copy>(node, stream, corner, row_count, column_count, true)
                     : move_rows<direction, Copy>(node, corner, stream, column_count, row_count);
      }
    }
  }
};

template <class Copy, Direction direction>
Kernel select_kernel(const PlanNode& node) {
  if (node.kind == PlanNode::Kind::gather)
    return {"gather", OneLevel<Copy, GatherAddresses>::template move<direction>};
  if (node.item.is_run()) return {"strided", OneLevel<Copy, StridedAddresses>::template move<direction>};
  if (is_transpose(node)) return {"patches", Patches<Copy>::template move<direction>};
  return {"rows", TwoLevels<Copy>::template move<direction>};
}

template <class Copy>
void use_copy(PlanNode& node) {
  node.get_kernel(Direction::pack) = select_kernel<Copy, Direction::pack>(node);
  node.get_kernel(Direction::unpack) = select_kernel<Copy, Direction::unpack>(node);
}

inline const PlanNode& get_innermost_node(const PlanNode& node) {
  return *(node.item.is_run() ? &node : node.item.node.get());
}

}  // namespace weft::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
