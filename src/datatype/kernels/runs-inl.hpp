// The loop over runs whose sizes differ.
#if defined(WEFT_RUNS_INL) == defined(HWY_TARGET_TOGGLE)
#ifdef WEFT_RUNS_INL
#undef WEFT_RUNS_INL
#else
#define WEFT_RUNS_INL
#endif

#include "base/tuning.hpp"
#include "datatype/kernels/moves-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace weft::HWY_NAMESPACE {

// Calls copy(to, from, size) for each run, and returns the end of their packed bytes.
template <Direction direction, class Copy>
HWY_INLINE Byte* move_runs(const PlanNode& node, Byte* memory, Byte* packed, Count first, Count count,
                           Copy copy) {
  const Offset32* offset = node.offsets.data() + first;
  const Offset32* start = node.starts.data() + first;
  for (const Offset32* end = offset + count; offset != end; ++offset, ++start) {
    const Count size = start[1] - start[0];
    Byte* address = memory + *offset;
    copy(get_target<direction>(address, packed), get_source<direction>(address, packed), size);
    packed += size;
  }
  return packed;
}

template <class Copy>
struct Runs {
  template <Direction direction>
  HWY_NOINLINE static void move(const PlanNode& node, Byte* memory, Byte* packed, Count first, Count count) {
    Copy copy;
    move_runs<direction, Copy&>(node, memory, packed, first, count, copy);
  }
};

inline bool has_predictable_sizes(const PlanNode& node) {
  return node.count <= TuningProfile::Datatypes::max_predictable_runs;
}

inline bool has_many_short_runs(const PlanNode& node) {
  return node.count >= TuningProfile::Datatypes::min_vectorized_run_count &&
         node.size <= TuningProfile::Datatypes::max_vectorized_mean_run_size * node.count;
}

// Whether each run is packed with whatever follows it, which the next runs overwrite.
inline bool packs_with_overrun(const PlanNode& node) {
  return has_many_short_runs(node) && node.has_small_gaps;
}

}  // namespace weft::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
