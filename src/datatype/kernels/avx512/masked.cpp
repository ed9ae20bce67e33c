// Runs that one masked load and store move exactly, and long runs in whole cache lines.
#define WEFT_AVX512_ONLY
#include "base/simd.hpp"

#include "datatype/kernels/families.hpp"

#ifdef __x86_64__
#include "datatype/kernels/loops-inl.hpp"
#include "datatype/kernels/runs-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace weft::HWY_NAMESPACE {
namespace {

// Highway has no masked store of unaligned bytes in all its versions. A byte that is masked out cannot fault.
template <Count width>
HWY_INLINE void copy_masked(Byte* to, const Byte* from, Count size) {
  const std::uint64_t mask = _bzhi_u64(~0ULL, size);
  if constexpr (width == 16) {
    _mm_mask_storeu_epi8(to, mask, _mm_maskz_loadu_epi8(mask, from));
  } else if constexpr (width == 32) {
    _mm256_mask_storeu_epi8(to, mask, _mm256_maskz_loadu_epi8(mask, from));
  } else {
    _mm512_mask_storeu_epi8(to, mask, _mm512_maskz_loadu_epi8(mask, from));
  }
}

template <Count width>
struct MaskedCopy {
  explicit MaskedCopy(Count bytes) : size(bytes) {}
  HWY_INLINE void operator()(Byte* to, const Byte* from) const { copy_masked<width>(to, from, size); }
  Count size;
};

// A masked store of 64 bytes nearly always straddles two cache lines, which costs more than two plain moves.
bool try_use_masked(PlanNode& node) {
  const Count size = get_innermost_node(node).item.size;
  if (size > 96) {
    use_copy<LongCopy<64>>(node);
  } else if (size < 32 && (size & (size - 1)) != 0) {
    size < 16 ? use_copy<MaskedCopy<16>>(node) : use_copy<MaskedCopy<32>>(node);
  } else {
    return false;
  }
  return true;
}

template <Count width>
struct MaskedRunCopy {
  HWY_INLINE void operator()(Byte* to, const Byte* from, Count size) const {
    copy_masked<width>(to, from, size);
  }
};

// Runs of up to two vectors take no branch.
struct LongMaskedRunCopy {
  HWY_INLINE void operator()(Byte* to, const Byte* from, Count size) const {
    if (size > 128) return copy_long_run<64>(to, from, size, [](Count) {});
    const Count head_size = std::min<Count>(size, 64);
    copy_masked<64>(to, from, head_size);
    copy_masked<64>(to + head_size, from + head_size, size - head_size);
  }
};

// For sizes that the processor can predict, or that are too large for a misprediction to matter.
struct BranchingRunCopy {
  HWY_INLINE void operator()(Byte* to, const Byte* from, Count size) const {
    if (size <= 64) return copy_run(to, from, size);
    if (size <= 96) return copy_head_and_tail<64, 32>(to, from, size);
    if (size <= 128) return copy_head_and_tail<64>(to, from, size);
    copy_long_run<64>(to, from, size, [](Count) {});
  }
};

// A pack that overruns has no masks to compute, and stays.
template <class Copy>
void use_for_runs(PlanNode& node, const char* name = "masked runs") {
  const Kernel pack_kernel = node.get_kernel(Direction::pack);
  set_kernels<Runs<Copy>>(node, name);
  if (packs_with_overrun(node)) node.get_kernel(Direction::pack) = pack_kernel;
}

bool try_add_masked_runs(PlanNode& node) {
  if (!has_many_short_runs(node) || (node.max_run_size > 32 && has_predictable_sizes(node))) {
    if (node.max_run_size <= 96) return false;
    use_for_runs<BranchingRunCopy>(node, "runs");
  } else if (node.max_run_size <= 16) {
    use_for_runs<MaskedRunCopy<16>>(node);
  } else if (node.max_run_size <= 32) {
    use_for_runs<MaskedRunCopy<32>>(node);
  } else {
    node.max_run_size <= 64 ? use_for_runs<MaskedRunCopy<64>>(node) : use_for_runs<LongMaskedRunCopy>(node);
  }
  return true;
}

}  // namespace
}  // namespace weft::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

bool weft::try_use_masked_kernels(PlanNode& node) { return HWY_NAMESPACE::try_use_masked(node); }
bool weft::try_add_masked_run_kernels(PlanNode& node) { return HWY_NAMESPACE::try_add_masked_runs(node); }
#else
bool weft::try_use_masked_kernels(PlanNode&) { return false; }
bool weft::try_add_masked_run_kernels(PlanNode&) { return false; }
#endif
