// Reductions that combine each node's operands before any cross the network.
#include <array>

#include "collective/hierarchical/algorithms.hpp"
#include "collective/hierarchical/segments.hpp"
#include "datatype/cursor.hpp"

namespace weft {
namespace {

// Ranks with different sizes would run different numbers of segments. This fails the collective on all.
Schedule compare_sizes(Collective& c, Count size, bool& are_equal) {
  std::array<Count, 2> bounds{size, -size};
  Byte* const data = add_offset(bounds.data(), 0);
  const Operands operands{data, data, sizeof bounds, {Operator::max, PredefinedType::int64}};
  co_await hierarchical_reduce(c, operands, all_ranks, operands.size);
  are_equal = c.has_invalid_data() || bounds[0] == -bounds[1];
  if (!are_equal)
    c.record_error({size < bounds[0] ? ErrorClass::truncate : ErrorClass::count,
                    format_text("this rank reduces {} bytes, but the ranks' sizes range from {} to {}", size,
                                -bounds[1], bounds[0])});
}

}  // namespace

// Each phase combines in an order that does not depend on the size, so the segments do not affect the result.
Schedule hierarchical_reduce(Collective& c, Operands operands, int root, Count segment_size) {
  const Segmentation segments{operands.size, segment_size};
  bool are_sizes_equal = true;
  if (segments.get_count() > 1) co_await compare_sizes(c, operands.size, are_sizes_equal);
  if (!are_sizes_equal) co_return;

  const NodeHierarchy& hierarchy = get_hierarchy(c);
  const int root_node = root == all_ranks ? all_ranks : hierarchy.get_node(root);
  const bool is_staged = operands.is_typed() || (is_leader(c) && operands.out == nullptr);
  const Scratch staging = c.allocate_scratch(is_staged ? segments.get_staging_size() : 0);
  // Typed data is reduced in place there. May return null on a rank that neither leads nor gets the result.
  const auto get_sum = [&](Count segment) -> Byte* {
    if (operands.out != nullptr) return add_offset(operands.out, segments.get_offset(segment));
    return staging.empty() ? nullptr : add_offset(staging.data(), segments.get_staging_offset(segment));
  };
  Cursor input(operands.get_input()), output(operands.get_output());
  const auto before = [&](Count segment) -> Schedule {
    if (operands.is_typed()) input.pack(get_sum(segment), segments.get_size(segment));
    const Operands part{
        operands.is_typed() ? get_sum(segment) : add_offset(operands.in, segments.get_offset(segment)),
        is_leader(c) ? get_sum(segment) : nullptr, segments.get_size(segment), operands.reduction};
    const Collective::SubgroupScope scope(c, hierarchy.get_node_subgroup());
    co_await reduce_packed(c, part, 0);
  };
  const auto across = [&](Collective& leaders, Count segment) {
    Byte* const sum = get_sum(segment);
    return reduce_packed(leaders, {sum, sum, segments.get_size(segment), operands.reduction}, root_node);
  };
  const auto after = [&](Count segment) -> Schedule {
    const Buffer sum = Buffer::bytes(get_sum(segment), segments.get_size(segment));
    if (root == all_ranks) {
      const Collective::SubgroupScope scope(c, hierarchy.get_node_subgroup());
      co_await broadcast(c, sum, 0);
    } else {
      co_await transfer_between(c, sum, hierarchy.get_leader(root_node), root);
    }
    if (operands.typed_out != nullptr) output.unpack(sum.get_address(), sum.size());
  };
  co_await run_segments(c, segments.get_count(), before, across, after);
}

Schedule hierarchical_reduce_scatter(Collective& c, Operands operands, Partition partition,
                                     int segment_count) {
  bool are_sizes_equal = true;
  if (segment_count > 1) co_await compare_sizes(c, operands.size, are_sizes_equal);
  if (!are_sizes_equal) co_return;

  const NodeHierarchy& hierarchy = get_hierarchy(c);
  const auto get_block_size = [&](int rank) { return partition.get_size(rank); };
  SlicedSegments segments(c, get_block_size, segment_count, operands.reduction.get_unit_size());
  // A leader's packed buffer holds its node's sum of the segment, and then the result for its node.
  const auto get_node_result = [&](const SlicedSegments::Active& active) {
    return add_offset(active.packed.data(), active.offsets.size());
  };
  const auto before = [&](Count segment) -> Schedule {
    SlicedSegments::Active& active = segments.activate(segment);
    const Count size = active.offsets.size();
    if (is_leader(c))
      active.packed =
          c.allocate_scratch(size + active.offsets.get_node_partition().get_size(hierarchy.get_local_node()));
    const Scratch reordered =
        c.allocate_scratch(segment_count == 1 && hierarchy.is_in_rank_order() ? 0 : size);
    for (int index = 0; !reordered.empty() && index < c.size(); ++index) {
      const int rank = hierarchy.get_rank_at(index);
      const Buffer slice = active.offsets.get_block_partition().slice(reordered.data(), index);
      c.copy(slice.get_address(),
             add_offset(operands.in, partition.get_offset(rank) + segments.get_slice_offset(rank, segment)),
             slice.size());
    }
    const Operands part{reordered.empty() ? operands.in : reordered.data(), active.packed.data(), size,
                        operands.reduction};
    const Collective::SubgroupScope scope(c, hierarchy.get_node_subgroup());
    co_await reduce_packed(c, part, 0);
  };
  const auto across = [&](Collective& leaders, Count segment) {
    const SlicedSegments::Active& active = segments[segment];
    return reduce_scatter_packed(
        leaders, {active.packed.data(), get_node_result(active), active.offsets.size(), operands.reduction},
        active.offsets.get_node_partition());
  };
  const auto after = [&](Count segment) -> Schedule {
    const BlockList slices = segments[segment].offsets.get_local_blocks(get_node_result(segments[segment]));
    const Buffer result =
        Buffer::bytes(add_offset(operands.out, segments.get_slice_offset(c.get_rank(), segment)),
                      segments.get_slice_size(c.get_rank(), segment));
    const Collective::SubgroupScope scope(c, hierarchy.get_node_subgroup());
    co_await scatterv(c, slices, result, 0);
  };
  co_await run_segments(c, segment_count, before, across, after);
}

// A leader combines the total of the lower nodes with its operand, and each node then scans by itself.
Schedule hierarchical_scan(Collective& c, Operands operands, bool is_inclusive) {
  const Count size = operands.size;
  const bool has_prefix = is_leader(c) && c.get_rank() > 0;
  const Scratch sum = c.allocate_scratch(is_leader(c) ? size : 0),
                prefix = c.allocate_scratch(has_prefix ? size : 0);
  co_await run_within_node(c, [&] {
    return reduce_packed(c, {operands.in, sum.data(), size, operands.reduction}, 0);
  });
  co_await run_among_leaders(c, [&] {
    return scan_packed(c, {sum.data(), prefix.data(), size, operands.reduction}, false);
  });
  if (has_prefix) {
    c.combine(operands.reduction, sum.data(), prefix.data(), operands.in, size);
    operands.in = sum.data();
    if (!is_inclusive) c.copy(std::exchange(operands.out, nullptr), prefix.data(), size);
  }
  co_await run_within_node(c, [&] { return scan_packed(c, operands, is_inclusive); });
}

}  // namespace weft
