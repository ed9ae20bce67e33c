#include "datatype/planner.hpp"

#include <algorithm>
#include <optional>

#include "base/tuning.hpp"
#include "datatype/datatype.hpp"
#include "datatype/kernels/choose.hpp"
#include "datatype/kernels/lists.hpp"

namespace weft {
namespace {

PlanRef finish_node(Ref<PlanNode> node, Count offset) {
  choose_kernels(*node);
  return {offset, node->size, std::move(node)};
}

PlanRef with_offset(const PlanRef& plan, Count offset) { return {offset, plan.size, plan.node}; }

// Finds nested strides in a list of offsets: the longest regular prefix is the innermost loop.
template <class Offset>
std::optional<PlanRef> find_loops(Count total, Offset offset, const PlanRef& item) {
  struct Loop {
    Count count, stride;
  } loops[64];
  int depth = 0;
  for (Count period = 1; period < total; period *= loops[depth++].count) {
    const Count stride = offset(period) - offset(0);
    const auto continues = [&](Count at) { return offset(at) - offset(at - period) == stride; };
    Count span = 2 * period;
    while (span < total && continues(span)) span += period;
    if (total % span != 0) return std::nullopt;
    for (Count group = span; group < total; group += span) {
      for (Count at = group + period; at < group + span; at += period) {
        if (!continues(at)) return std::nullopt;
      }
    }
    loops[depth] = {span / period, stride};
  }
  PlanRef nest = with_offset(item, offset(0));
  for (int level = 0; level < depth; ++level) repeat_plan(nest, loops[level].count, loops[level].stride);
  return nest;
}

PlanRef plan_gather(Count origin, Count count, Array<Offset32> offsets, const PlanRef& item,
                    bool has_small_gaps) {
  Ref<PlanNode> node = make<PlanNode>(PlanNode::Kind::gather, count, count * item.size);
  node->offsets = std::move(offsets);
  node->item = with_offset(item, 0);
  node->runs = count * count_runs(item);
  node->has_small_gaps = has_small_gaps;
  return finish_node(std::move(node), origin);
}

// Takes the arrays.
PlanRef plan_separate_runs(Count origin, Count count, Array<Offset32>& offsets, Array<Offset32>& starts,
                           RunSummary summary) {
  const Count size = starts[count];
  if (summary.max_run_size * count == size) {
    const PlanRef run{0, summary.max_run_size, nullptr};
    std::optional<PlanRef> loops = find_loops(
        count, [&](Count i) { return origin + offsets[i]; }, run);
    return loops ? std::move(*loops)
                 : plan_gather(origin, count, std::move(offsets), run, summary.has_small_gaps);
  }
  Ref<PlanNode> node = make<PlanNode>(PlanNode::Kind::runs, count, size);
  node->runs = count;
  node->max_run_size = summary.max_run_size;
  node->size_bits = summary.size_bits;
  node->has_small_gaps = summary.has_small_gaps;
  node->offsets = std::move(offsets);
  node->starts = std::move(starts);
  return finish_node(std::move(node), origin);
}

// Merges adjacent runs. list(add) must call add(offset, size) at most `capacity` times, in packed order.
template <class List>
PlanRef plan_runs(Count origin, Count capacity, List list) {
  Array<Offset32> offsets(capacity), starts(capacity + 1);
  Count count = 0, size = 0, previous_end = -1;
  std::uint64_t gap_bits = 0;
  list([&, offset_of = offsets.data(), start_of = starts.data()](Count offset, Count length) {
    offset -= origin;
    offset_of[count] = static_cast<Offset32>(offset);
    start_of[count] = static_cast<Offset32>(size);
    const Count gap = offset - previous_end;
    count += gap != 0 ? 1 : 0;
    gap_bits |= gap;
    previous_end = offset + length;
    size += length;
  });
  starts[count] = static_cast<Offset32>(size);

  RunSummary summary{.has_small_gaps = gap_bits < min_page_size};
#pragma GCC unroll 4
  for (Count run = 0; run < count; ++run) {
    summary.size_bits |= starts[run + 1] - starts[run];
    summary.max_run_size = std::max(summary.max_run_size, starts[run + 1] - starts[run]);
  }
  return plan_separate_runs(origin, count, offsets, starts, summary);
}

// Collects plans in packed order, and merges adjacent runs.
class PartList {
 public:
  explicit PartList(Count capacity) : parts_(capacity) {}

  void add(PlanRef plan) {
    const Count start = std::exchange(size_, size_ + plan.size);
    if (count_ > 0 && plan.is_run()) {
      PlanRef& last = parts_[count_ - 1].plan;
      if (last.is_run() && last.offset + last.size == plan.offset) {
        last.size += plan.size;
        return;
      }
    }
    parts_[count_++] = {std::move(plan), start};
  }

  Count count() const { return count_; }
  const PlanRef& operator[](Count index) const { return parts_[index].plan; }

  template <class Predicate>
  bool all_of(Predicate predicate) const {
    return std::all_of(parts_.begin(), parts_.begin() + count_,
                       [&](const Part& part) { return predicate(part.plan); });
  }

  Count get_run_count() const {
    Count sum = 0;
    for (Count i = 0; i < count_; ++i) sum += count_runs(parts_[i].plan);
    return sum;
  }

  PlanRef to_sequence() && {
    const Count origin = parts_[0].plan.offset;
    for (Count i = 0; i < count_; ++i) parts_[i].plan.offset -= origin;
    Ref<PlanNode> node = make<PlanNode>(PlanNode::Kind::sequence, count_, size_);
    node->runs = get_run_count();
    node->parts = std::move(parts_);
    return finish_node(std::move(node), origin);
  }

 private:
  Array<Part> parts_;
  Count count_ = 0, size_ = 0;
};

// Whether the `runs` runs that the items merge into all have one length.
bool has_equal_groups(const Array<Offset32>& offsets, Count size, Count runs) {
  if (offsets.size() % runs != 0) return false;
  const Count group = offsets.size() / runs;
  for (Count i = group; i < offsets.size(); i += group) {
    if (offsets[i] == offsets[i - 1] + size) return false;
  }
  return true;
}

// Copies of `item`, each displaced by its position in units.
PlanRef plan_copies(Count count, const Count* positions, Count unit, const PlanRef& item,
                    bool fits_offset32) {
  const auto offset = [&](Count i) { return positions[i] * unit + item.offset; };
  if (std::optional<PlanRef> loops = find_loops(count, offset, item)) return std::move(*loops);
  if (!fits_offset32) {
    PartList parts(count);
    for (Count i = 0; i < count; ++i) parts.add(with_offset(item, offset(i)));
    return std::move(parts).to_sequence();
  }
  const Count origin = offset(0);
  const Count size = item.size;
  Array<Offset32> offsets(count);
  const GapSummary gaps = compute_offsets32(positions, unit, size, offsets);
  const Count separate_runs = count - gaps.empty;
  const bool should_merge = separate_runs * TuningProfile::Datatypes::min_merge_ratio <= count ||
                            (gaps.empty > 0 && has_equal_groups(offsets, size, separate_runs));
  if (!item.is_run() || !should_merge) {
    return plan_gather(origin, count, std::move(offsets), item, gaps.all_small);
  }
  return plan_runs(origin, separate_runs + 1, [&](const auto& add) {
    for (const Offset32 at : offsets) add(origin + at, size);
  });
}

// The block must hold data.
PlanRef plan_block(const Blocks& blocks, Count block) {
  const Datatype& type = blocks.get_type(block);
  PlanRef plan = type.get_plan();
  repeat_plan(plan, blocks.get_length(block), type.get_extent());
  return plan;
}

// A direct-mapped cache of block plans, so that a long list with few distinct lengths shares its nodes.
class BlockPlanCache {
 public:
  explicit BlockPlanCache(const Blocks& blocks)
      : blocks_(blocks), cache_(blocks.count < slot_count ? 0 : slot_count) {}

  PlanRef operator()(Count block) {
    const Datatype* type = &blocks_.get_type(block);
    const Count length = blocks_.get_length(block);
    if (cache_.empty() || length == 1 || type->is_dense()) return plan_block(blocks_, block);
    CacheEntry& entry = cache_[length % slot_count];
    if (entry.type != type || entry.length != length) entry = {type, length, plan_block(blocks_, block)};
    return entry.plan;
  }

 private:
  static constexpr Count slot_count = 64;
  struct CacheEntry {
    const Datatype* type = nullptr;
    Count length = 0;
    PlanRef plan{};
  };

  const Blocks& blocks_;
  Array<CacheEntry> cache_;
};

bool are_all_blocks_equal(const Blocks& blocks) {
  if (blocks.lengths == nullptr) return true;
  for (Count i = 1; i < blocks.count; ++i) {
    if (blocks.get_length(i) != blocks.get_length(0) || &blocks.get_type(i) != &blocks.get_type(0))
      return false;
  }
  return true;
}

// The fast path for the most common long list: an indexed type of a dense child, with a gap after each block.
std::optional<PlanRef> try_plan_separate_blocks(const Blocks& blocks) {
  Array<Offset32> offsets(blocks.count), starts(blocks.count + 1);
  const std::optional<RunSummary> summary =
      compute_separate_runs(blocks, blocks.common_type->size(), offsets, starts);
  if (!summary) return std::nullopt;
  return plan_separate_runs(blocks.get_displacement(0), blocks.count, offsets, starts, *summary);
}

PlanRef plan_merged_blocks(const Blocks& blocks) {
  const Count first =
      std::find_if(blocks.lengths, blocks.lengths + blocks.count, [](Count length) { return length > 0; }) -
      blocks.lengths;
  return plan_runs(blocks.get_displacement(first), blocks.count, [=](const auto& add) {
    const Count size = blocks.common_type->size();
    for (Count i = first; i < blocks.count; ++i) {
      if (blocks.lengths[i] > 0) add(blocks.positions[i] * blocks.unit, blocks.lengths[i] * size);
    }
  });
}

PlanRef plan_dense_blocks(const Blocks& blocks) {
  std::optional<PlanRef> separate = try_plan_separate_blocks(blocks);
  PlanRef plan = separate ? std::move(*separate) : plan_merged_blocks(blocks);
  plan.offset += blocks.common_type->get_plan().offset;
  return plan;
}

bool is_dense_run(const Datatype& type) { return type.get_plan().is_run() && type.is_dense(); }

// The fast path for the most common struct, in which each member is one run.
bool has_dense_members(const Blocks& blocks) {
  for (Count i = 0; i < blocks.count; ++i) {
    if (blocks.lengths[i] == 0 || blocks.types[i]->size() == 0 || !is_dense_run(*blocks.types[i]))
      return false;
  }
  return true;
}

PlanRef plan_dense_members(const Blocks& blocks) {
  const auto get_offset = [&](Count i) {
    return blocks.positions[i] + blocks.types[i]->get_layout().true_lb;
  };
  return plan_runs(get_offset(0), blocks.count, [&](const auto& add) {
    for (Count i = 0; i < blocks.count; ++i) add(get_offset(i), blocks.lengths[i] * blocks.types[i]->size());
  });
}

PlanRef plan_parts(PartList& parts, bool fits_offset32) {
  if (parts.all_of([&](const PlanRef& part) { return has_same_shape(part, parts[0]); })) {
    const Array<Count> offsets(parts.count());
    for (Count i = 0; i < parts.count(); ++i) offsets[i] = parts[i].offset;
    return plan_copies(parts.count(), offsets.data(), 1, with_offset(parts[0], 0), fits_offset32);
  }
  if (!fits_offset32 ||
      !parts.all_of([](const PlanRef& part) { return count_runs(part) <= short_list_max_runs; })) {
    return std::move(parts).to_sequence();
  }
  return plan_runs(parts[0].offset, parts.get_run_count(), [&](const auto& add) {
    for (Count i = 0; i < parts.count(); ++i) for_each_run(parts[i], parts[i].offset, add);
  });
}

PlanRef plan_mixed_blocks(const Blocks& blocks, bool fits_offset32) {
  PartList parts(blocks.count);
  BlockPlanCache get_block_plan(blocks);
  for (Count i = 0; i < blocks.count; ++i) {
    if (blocks.get_length(i) == 0 || blocks.get_type(i).size() == 0) continue;
    PlanRef block = get_block_plan(i);
    block.offset += blocks.get_displacement(i);
    parts.add(std::move(block));
  }
  return plan_parts(parts, fits_offset32);
}

bool can_use_offset32(Count size, Count true_extent) {
  return std::max(size, true_extent) <= std::numeric_limits<Offset32>::max();
}

}  // namespace

void wrap_in_loop(PlanRef& plan, Count count, Count stride) {
  auto* node = new PlanNode(PlanNode::Kind::loop, count, count * plan.size);
  const PlanNode* inner = plan.node.get();
  Count inner_span = 0;
  if (inner != nullptr && inner->kind == PlanNode::Kind::loop &&
      !__builtin_mul_overflow(inner->count, inner->stride, &inner_span) && inner_span == stride) {
    node->count *= inner->count;
    node->stride = inner->stride;
    node->item = inner->item;
  } else {
    node->stride = stride;
    node->item.size = plan.size;
    std::swap(node->item.node, plan.node);
  }
  node->runs = node->count * count_runs(node->item);
  plan.size = node->size;
  plan.node = node;
  choose_kernels(*node);
}

PlanRef plan_pair(PlanRef first, PlanRef second, Count true_extent) {
  const bool fits_offset32 = can_use_offset32(first.size + second.size, true_extent);
  PartList parts(2);
  parts.add(std::move(first));
  parts.add(std::move(second));
  return plan_parts(parts, fits_offset32);
}

[[gnu::noinline]] PlanRef plan_blocks(const Blocks& blocks, const Layout& layout) {
  if (blocks.count == 1) {
    PlanRef only = plan_block(blocks, 0);
    only.offset += blocks.get_displacement(0);
    return only;
  }
  const bool fits_offset32 = can_use_offset32(layout.size, layout.get_true_extent());
  if (are_all_blocks_equal(blocks)) {
    return plan_copies(blocks.count, blocks.positions, blocks.unit, plan_block(blocks, 0), fits_offset32);
  }
  const Datatype* common = blocks.common_type;
  if (fits_offset32 && common != nullptr && is_dense_run(*common)) return plan_dense_blocks(blocks);
  if (fits_offset32 && common == nullptr && has_dense_members(blocks)) return plan_dense_members(blocks);
  return plan_mixed_blocks(blocks, fits_offset32);
}

}  // namespace weft
