// Lists of runs whose sizes differ.
#include <algorithm>

#include "base/simd.hpp"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "datatype/kernels/ragged.cpp"
#include <hwy/foreach_target.h>

#include "datatype/kernels/runs-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace weft::HWY_NAMESPACE {
namespace {

struct BranchingCopy {
  HWY_INLINE void operator()(Byte* to, const Byte* from, Count size) const { copy_run(to, from, size); }
};

#if WEFT_VECTORS
constexpr Count max_overrun_width = 128;

// Copies `width` bytes for each run, whose overrun the next runs overwrite.
template <Count width>
struct OverrunCopy {
  static constexpr Count max_write_size = width;
  HWY_INLINE void operator()(Byte* to, const Byte* from, Count size) const {
    if (width == max_overrun_width && size > width) return copy_long_run(to, from, size);
    copy_with_overrun<width>(to, from);
  }
};

// For predictable sizes, where a branch costs less than a store.
template <bool has_long_runs>
struct BranchingOverrunCopy {
  static constexpr Count max_write_size = 64;
  HWY_INLINE void operator()(Byte* to, const Byte* from, Count size) const {
    if (has_long_runs && size > 64)
      return size <= 96 ? copy_head_and_tail<64, 32>(to, from, size) : copy_long_run(to, from, size);
    copy_with_overrun<32>(to, from);
    if (size > 32) copy_with_overrun<32>(to + 32, from + 32);
  }
};

// The last runs are copied exactly, since their overrun would pass the end of `packed`.
template <class Copy>
void pack_with_overrun(const PlanNode& node, Byte* memory, Byte* packed, Count first, Count count) {
  const Count end = first + count;
  Count back = end;
  while (back > first && node.starts[end] - node.starts[back - 1] < Copy::max_write_size) --back;
  packed = move_runs<Direction::pack>(node, memory, packed, first, back - first, Copy());
  Runs<BranchingCopy>::move<Direction::pack>(node, memory, packed, back, end - back);
}

// Makes the moves of every width from `unit` to `max_width`, and those that are too wide for the run in
// scratch memory instead. Sizes are multiples of `unit`, so the two narrowest widths need only one move each.
template <Count unit, Count max_width>
struct BranchlessCopy {
  HWY_INLINE void operator()(Byte* to, const Byte* from, Count size) {
    if (size > 2 * max_width) [[unlikely]]
      return copy_long_run(to, from, size);
    copy_fixed<unit>(to + size - unit, from + size - unit);
    copy_or_discard<2 * unit>(distance(sink(), to), distance(zeros + max_width, from), size);
  }

  template <Count width>
  HWY_INLINE void copy_or_discard(Count to, Count from, Count size) {
    Count fits = (width - 1 - size) >> 63;
    hide_from_optimizer(fits);
    to &= fits, from &= fits;
    if constexpr (width == 2 * unit && width < max_width) {
      copy_fixed<width>(add_offset(sink(), to), add_offset(zeros + max_width, from));
    } else {
      copy_head_and_tail<width>(add_offset(sink(), to), add_offset(zeros + max_width, from), size);
    }
    if constexpr (width < max_width) copy_or_discard<2 * width>(to, from, size);
  }

  HWY_INLINE static Count distance(const Byte* from, const Byte* to) {
    Count bytes = static_cast<Count>(to_integer(to) - to_integer(from));
    hide_from_optimizer(bytes);
    return bytes;
  }
  HWY_INLINE Byte* sink() { return scratch + max_width; }

  alignas(cache_line_size) static constexpr Byte zeros[2 * max_width] = {};
  alignas(cache_line_size) Byte scratch[2 * max_width];
};

template <Count unit>
void use_branchless(PlanNode& node) {
  const char* name = "unbranched runs";
  if (node.max_run_size <= 16 && unit == 1) return set_kernels<Runs<BranchlessCopy<1, 8>>>(node, name);
  if (node.max_run_size <= 32) return set_kernels<Runs<BranchlessCopy<unit, 16>>>(node, name);
  if (node.max_run_size <= 64) return set_kernels<Runs<BranchlessCopy<unit, 32>>>(node, name);
  set_kernels<Runs<BranchlessCopy<unit, 64>>>(node, name);
}

KernelFunction select_overrun_kernel(Count max_run_size, bool is_predictable) {
  if (max_run_size <= 16) return pack_with_overrun<OverrunCopy<16>>;
  if (max_run_size <= 32) return pack_with_overrun<OverrunCopy<32>>;
  if (is_predictable)
    return max_run_size <= 64 ? pack_with_overrun<BranchingOverrunCopy<false>>
                              : pack_with_overrun<BranchingOverrunCopy<true>>;
  return max_run_size <= 64 ? pack_with_overrun<OverrunCopy<64>>
                            : pack_with_overrun<OverrunCopy<max_overrun_width>>;
}
#endif

void use_ragged(PlanNode& node) {
  set_kernels<Runs<BranchingCopy>>(node, "runs");
#if WEFT_VECTORS
  if (!has_many_short_runs(node)) return;
  const bool is_predictable = has_predictable_sizes(node);
  if (!is_predictable) {
    const Offset32 bits = node.size_bits;
    bits % 8 == 0   ? use_branchless<8>(node)
    : bits % 4 == 0 ? use_branchless<4>(node)
                    : use_branchless<1>(node);
  }
  if (packs_with_overrun(node)) {
    node.get_kernel(Direction::pack) = {"short runs",
                                        select_overrun_kernel(node.max_run_size, is_predictable)};
  }
#endif
}

}  // namespace
}  // namespace weft::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
void weft::use_ragged_kernels(PlanNode& node) { WEFT_DISPATCH(use_ragged)(node); }
#endif
