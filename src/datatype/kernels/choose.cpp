#include "datatype/kernels/choose.hpp"

#include <algorithm>
#include <bit>
#include <cstdlib>

#include "base/copy.hpp"
#include "base/simd.hpp"
#include "base/tuning.hpp"
#include "datatype/kernels/families.hpp"

namespace weft {
namespace {

using Tuning = TuningProfile::Datatypes;

// Delegates each item or part to its own kernel.
struct Nested {
  template <Direction direction>
  static void move_plan(const PlanRef& plan, Byte* memory, Byte* packed) {
    if (!plan.is_run()) {
      plan.node->get_kernel(direction).move(*plan.node, memory, packed, 0, plan.node->count);
    } else if (direction == Direction::pack) {
      copy_bytes(packed, memory, plan.size);
    } else {
      copy_bytes(memory, packed, plan.size);
    }
  }

  template <Direction direction>
  static void move(const PlanNode& node, Byte* memory, Byte* packed, Count first, Count count) {
    const bool is_list = node.kind == PlanNode::Kind::sequence;
    for (Count i = first; i < first + count; ++i) {
      const PlanRef& plan = is_list ? node.parts[i].plan : node.item;
      const Count offset = is_list                             ? plan.offset
                           : node.kind == PlanNode::Kind::loop ? i * node.stride
                                                               : node.offsets[i];
      move_plan<direction>(plan, add_offset(memory, offset), packed);
      packed += plan.size;
    }
  }
};

// No hardware prefetcher follows a list, so a gather that exceeds the cache waits for each line in turn. This
// runs its kernel on batches, between prefetches.
template <Direction direction>
void move_prefetched(const PlanNode& node, Byte* memory, Byte* packed, Count first, Count count) {
  constexpr Count batch = Tuning::gather_prefetch_batch, distance = Tuning::gather_prefetch_distance;
  const KernelFunction move = node.get_kernel(direction).remainder;
  for (; count > batch && first + distance + batch <= node.count; first += batch, count -= batch) {
    const Offset32* offsets = &node.offsets[first + distance];
#pragma GCC unroll 8
    for (Count i = 0; i < batch; ++i) __builtin_prefetch(add_offset(memory, offsets[i]));
    move(node, memory, packed, first, batch);
    packed += batch * node.item.size;
  }
  move(node, memory, packed, first, count);
}

// Whether a gather has many runs that share few cache lines, as a sample of its offsets shows.
bool should_prefetch(const PlanNode& node) {
  if (node.count < Tuning::min_prefetched_gather_count || node.item.size > cache_line_size) return false;
  constexpr Count sample_count = 64;
  Count low = 0, high = 0;
  for (Count i = node.count - 1; i > 0; i -= node.count / sample_count)
    low = std::min<Count>(low, node.offsets[i]), high = std::max<Count>(high, node.offsets[i]);
  return high - low >= std::max(Tuning::min_prefetched_gather_span, node.count * cache_line_size / 2);
}

bool is_loop_of_loops(const PlanNode& node) {
  const PlanNode* inner = node.item.node.get();
  return node.kind == PlanNode::Kind::loop && inner->kind == PlanNode::Kind::loop && inner->item.is_run() &&
         (inner->count >= Tuning::min_inner_loop_count || node.count < Tuning::min_unrolled_item_count);
}

// The fewest columns that make whole cache lines.
Count get_columns_per_line(const PlanNode& node) { return divide_up(cache_line_size, std::abs(node.stride)); }

// Asks for the instruction set once, and calls into a family only if the node may suit it, since selection is
// a large part of committing a small type.
class KernelSelector {
 public:
  explicit KernelSelector(PlanNode& node) : node_(node) {}

  void choose_for_strided_runs() const {
    if (node_.count < Tuning::min_compressed_item_count || node_.stride < -Tuning::max_shuffled_stride ||
        node_.stride > Tuning::max_shuffled_stride)
      return choose_for_equal_runs(node_.item.size);
    const ItemRuns runs(node_.item);
    if (try_compress(runs)) return;
    choose_for_equal_runs(node_.item.size);
    add_shuffle(runs, 1);
  }

  void choose_for_gathered_runs() const {
    choose_for_equal_runs(node_.item.size);
    if (!should_prefetch(node_)) return;
    override_kernel(node_.get_kernel(Direction::pack), "prefetched gather", move_prefetched<Direction::pack>);
    override_kernel(node_.get_kernel(Direction::unpack), "prefetched gather",
                    move_prefetched<Direction::unpack>);
  }

  [[gnu::noinline]] void choose_for_nested_items() const {
    if (is_loop_of_loops(node_)) return is_transpose(node_) ? choose_for_transpose() : choose_for_rows();
    const PlanNode& item = *node_.item.node;
    const bool should_unroll = item.kind == PlanNode::Kind::runs || item.runs <= short_list_max_runs ||
                               node_.count >= Tuning::min_unrolled_item_count;
    if (should_unroll && item.runs <= ItemRuns::capacity) {
      const ItemRuns runs(node_.item);
      if (try_compress(runs)) return;
      if (const Count moves_per_item = use_record_kernels(node_, runs))
        return add_shuffle(runs, moves_per_item);
    }
    if (item.preferred_chunk_size > 1 && item.size % item.preferred_chunk_size == 0)
      node_.preferred_chunk_size = item.preferred_chunk_size;
    node_.band_size = item.band_size;
    set_kernels<Nested>(node_, "nested");
  }

  void choose_for_runs() const {
    use_ragged_kernels(node_);
    if (has_avx512_) try_add_masked_run_kernels(node_);
  }

 private:
  void choose_for_equal_runs(Count run_size) const {
    if (!has_avx512_ || (run_size <= 32 && std::has_single_bit<std::uint64_t>(run_size)) ||
        !try_use_masked_kernels(node_))
      use_fixed_width_kernels(node_);
  }

  bool try_compress(const ItemRuns& runs) const {
    return has_avx512_ && node_.count >= Tuning::min_compressed_item_count &&
           try_use_compress_kernels(node_, runs);
  }

  void add_shuffle(const ItemRuns& runs, Count moves_per_item) const {
    if (node_.kind == PlanNode::Kind::loop && node_.count >= Tuning::min_shuffle_item_count)
      add_shuffle_kernel(node_, runs, moves_per_item);
  }

  void choose_for_transpose() const {
    choose_for_equal_runs(node_.item.node->item.size);
    add_tile_kernels(node_);
    const Count columns_per_line = get_columns_per_line(node_);
    const auto get_band_size = [&](Count line_count) {
      return std::min(node_.count, line_count * columns_per_line) * node_.item.size;
    };
    // Rows that share cache sets move half as fast one line at a time.
    node_.preferred_chunk_size =
        get_band_size(node_.item.node->stride % Tuning::conflicting_stride == 0 ? 2 : 1);
    if (node_.item.size > Tuning::max_bounce_size) return;
    Count line_count = Tuning::staged_lines_per_row;
    while (line_count > 1 && get_band_size(line_count) > Tuning::cached_staging_size) line_count /= 2;
    node_.band_size =
        std::min(get_band_size(line_count), Tuning::max_bounce_size / node_.item.size * node_.item.size);
  }

  void choose_for_rows() const {
    const PlanNode& row = *node_.item.node;
    if (has_compress_kernels(row)) {
      if (row.count >= Tuning::min_shuffle_item_count) return set_kernels<Nested>(node_, "nested");
      if (row.count <= ItemRuns::capacity && try_compress(ItemRuns(node_.item))) return;
    }
    choose_for_equal_runs(row.item.size);
    if (row.get_kernel(Direction::pack).remainder != nullptr)  // the rows have a vector kernel
      node_.get_kernel(Direction::pack) = {"nested", Nested::move<Direction::pack>};
  }

  PlanNode& node_;
  const bool has_avx512_ = get_instruction_set() >= Isa::avx512;
};

}  // namespace

bool is_transpose(const PlanNode& node) {
  const Count down = node.item.node->stride;
  const auto is_near = [](Count stride) { return stride > -cache_line_size && stride < cache_line_size; };
  return node.stride != 0 && is_near(node.stride) &&
         (!is_near(down) || std::abs(down) > std::abs(node.stride));
}

void choose_kernels(PlanNode& node) {
  if (node.kind == PlanNode::Kind::sequence) return set_kernels<Nested>(node, "nested");
  const KernelSelector selector(node);
  if (node.kind == PlanNode::Kind::runs) return selector.choose_for_runs();
  if (!node.item.is_run()) return selector.choose_for_nested_items();
  node.kind == PlanNode::Kind::loop ? selector.choose_for_strided_runs()
                                    : selector.choose_for_gathered_runs();
}

}  // namespace weft
