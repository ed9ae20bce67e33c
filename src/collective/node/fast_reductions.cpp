// The fast paths of the reductions, for contiguous data.
#include "collective/node/fast_step.hpp"
#include "collective/node/packing.hpp"
#include "collective/node/tree_merge.hpp"
#include "collective/pof2_mapping.hpp"
#include "collective/selection.hpp"

namespace weft {
namespace {

using Slot = FastStep::Slot;

// An empty reduction takes no step.
bool can_reduce_fast(const Buffer& in, const Buffer& out) {
  return in.size() > 0 && in.is_contiguous() && out.is_contiguous();
}

bool try_publish_operand(const FastStep& step, const Operands& operands, bool is_one_way, int reader) {
  return step.publish({operands.size, operands.size, is_one_way && step.size() == 2, reader},
                      [&](const Slot& slot) { copy_to_slot(slot, operands.in, operands.size); });
}

// Stores the payload of `source` in the address table.
bool try_read_operand(const FastStep& step, int source, Count size) {
  if (!step.wait_for_slot(source)) return false;
  const Slot slot = step.shm.read(source);
  step.shm.get_address_table()[source] = slot.payload;
  return slot.total_size == size;
}

bool try_read_operands(const FastStep& step, Count size) {
  return step.visit_other_ranks([&](int source) { return try_read_operand(step, source, size); });
}

bool try_reduce_in_tree(const FastStep& step, const Buffer& in, const Buffer& out, const Reduction& reduction,
                        int root) {
  if (!step.publish_and_arrive(
          in.size(), [&](const Slot& slot) { copy_to_slot(slot, in.get_first_byte(), in.size()); },
          [&] { arrive_with_operand(step.shm, reduction, in.size(), root); }))
    return false;
  if (root != step.get_rank() && root != all_ranks) return step.finish();
  if (!step.wait_for_tree()) return false;
  const Slot total = step.shm.read(step.size() - 1);
  if (total.total_size != in.size()) return false;
  copy_bytes(out.get_first_byte(), total.payload, in.size());
  return step.finish();
}

bool try_reduce(const FastStep& step, const Buffer& in, const Buffer& out, const Reduction& reduction,
                int root) {
  if (in.size() > FastStep::max_size || !can_reduce_fast(in, out)) return false;
  const Operands operands{in.get_first_byte(), out.get_first_byte(), in.size(), reduction};
  if (should_use_shm_tree(step, step.shm, operands.size, root))
    return try_reduce_in_tree(step, in, out, reduction, root);
  if (!can_reduce_in_shm(step, &step.shm, operands) || should_split_shm_reduce(step, operands, root))
    return false;
  if (root != step.get_rank() && !try_publish_operand(step, operands, root != all_ranks, root)) return false;
  if (root != step.get_rank() && root != all_ranks) return step.finish();
  if (!try_read_operands(step, operands.size)) return false;
  const Byte** payloads = step.shm.get_address_table();
  payloads[step.get_rank()] = operands.in;
  reduce_operands(reduction, operands.out, payloads, step.size(), operands.size);
  return step.finish();
}

bool try_scan(const FastStep& step, const Buffer& in, const Buffer& out, const Reduction& reduction,
              bool is_inclusive) {
  if (in.size() > FastStep::max_size || !can_reduce_fast(in, out)) return false;
  const Operands operands{in.get_first_byte(), out.get_first_byte(), in.size(), reduction};
  if (should_halve_scan(step, operands) || !should_scan_in_shm(step, &step.shm, operands)) return false;
  if (step.get_rank() < step.size() - 1 && !try_publish_operand(step, operands, true, all_ranks))
    return false;
  for (int source = 0; source < step.get_rank(); ++source) {
    if (!try_read_operand(step, source, operands.size)) return false;
  }
  scan_operands(reduction, operands.out, step.shm.get_address_table(), step.get_rank(),
                is_inclusive ? operands.in : nullptr, operands.size);
  return step.finish();
}

// In place, the result would overlap this rank's own operand.
bool try_reduce_scatter(const FastStep& step, const Buffer& in, const Buffer& out, const BlockList& blocks,
                        const Reduction& reduction) {
  if (in.get_address() == out.get_address() || !can_reduce_fast(in, out)) return false;
  const Operands operands{in.get_first_byte(), out.get_first_byte(), in.size(), reduction};
  const int rank = step.get_rank(), rank_count = step.size();
  const Count chunk_size = blocks.compute_max_size();
  if (chunk_size > step.shm.capacity() || chunk_size * (rank_count - 1) > step.shm.capacity() ||
      !can_reduce_in_shm(step, &step.shm, operands))
    return false;
  const auto write_blocks = [&](const Slot& slot) {
    const Byte* block = operands.in;
    for (int target = 0; target < rank_count; ++target) {
      const Count size = blocks.get_size(target);
      if (target != rank)
        copy_bytes(slot.payload + get_chunk_index(rank, target, rank_count) * chunk_size, block, size);
      block += size;
    }
  };
  if (!step.publish({chunk_size * (rank_count - 1), operands.size}, write_blocks) ||
      !try_read_operands(step, operands.size))
    return false;
  const Byte** payloads = step.shm.get_address_table();
  payloads[rank] = operands.in;
  for (int source = 0; source < rank_count; ++source) {
    if (source < rank) payloads[rank] += blocks.get_size(source);
    if (source != rank) payloads[source] += get_chunk_index(source, rank, rank_count) * chunk_size;
  }
  if (out.size() > 0) reduce_operands(reduction, operands.out, payloads, rank_count, out.size());
  return step.finish();
}

[[gnu::flatten]] bool run_scan(FastCollective& c, const Buffer& in, const Buffer& out,
                               const Reduction& reduction, bool is_inclusive) {
  return FastStep::run<try_scan>(c, in, out, reduction, is_inclusive);
}

}  // namespace

[[gnu::flatten]] bool try_reduce_fast(FastCollective& c, const Buffer& in, const Buffer& out,
                                      const Reduction& reduction, int root) {
  return FastStep::run<try_reduce>(c, in, out, reduction, root);
}

bool try_allreduce_fast(FastCollective& c, const Buffer& in, const Buffer& out, const Reduction& reduction) {
  return try_reduce_fast(c, in, out, reduction, all_ranks);
}

bool try_scan_fast(FastCollective& c, const Buffer& in, const Buffer& out, const Reduction& reduction) {
  return run_scan(c, in, out, reduction, true);
}

bool try_exscan_fast(FastCollective& c, const Buffer& in, const Buffer& out, const Reduction& reduction) {
  return run_scan(c, in, out, reduction, false);
}

[[gnu::flatten]] bool try_reduce_scatter_fast(FastCollective& c, const Buffer& in, const Buffer& out,
                                              const BlockList& blocks, const Reduction& reduction) {
  return FastStep::run<try_reduce_scatter>(c, in, out, blocks, reduction);
}

}  // namespace weft
