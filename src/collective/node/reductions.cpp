// Reductions in a shared buffer. Operands are combined directly from the slots.
#include "collective/node/algorithms.hpp"
#include "collective/node/operand_chunks.hpp"
#include "collective/node/pipeline.hpp"
#include "collective/pof2_mapping.hpp"

namespace weft {
namespace {

Count round_down(Count size, Count unit) {
  return std::has_single_bit<std::uint64_t>(unit) ? size & -unit : size / unit * unit;
}

// A slot's total size is that of its writer's operand.
struct ShmReduction : ShmAlgorithm {
  ShmReduction(const ShmAlgorithm& base, const Operands& operands, Count chunk_size)
      : ShmAlgorithm(base), operands(operands), chunk_size(chunk_size), chunks(operands, chunk_size) {}

  // Finds the sources' payloads. If their sizes differ, so may their step counts, and the ranks cannot
  // continue.
  [[gnu::always_inline]] bool read_slots(const Byte** payloads) const {
    for (int source = 0; source < end_source; ++source) {
      if (source == c.get_rank()) continue;
      const Slot slot = shm.read(source);
      payloads[source] = slot.payload;
      if (slot.total_size == operands.size) [[likely]]
        continue;
      if (std::max(slot.total_size, operands.size) > chunk_size) {
        // A rank may have published one step ahead. Ranks that all detect this are in step after both.
        shm.finish_step();
        shm.finish_step();
        throw create_size_error(c, source, slot.total_size, operands.size);
      }
      record_size_error(c, source, slot.total_size, operands.size);
      return false;
    }
    return true;
  }

  const Operands& operands;
  Count chunk_size;
  OperandChunks chunks;
};

// Each writer publishes its whole operand.
struct ShmFullReduction : ShmReduction {
  ShmFullReduction(const ShmAlgorithm& base, const Operands& operands, bool is_one_way)
      : ShmReduction(base, operands,
                     round_to_units(select_chunk_size(base.shm, operands.size, is_one_way), operands)),
        is_sole_writer(is_one_way && c.size() == 2) {
    step_count = get_step_count(operands.size, chunk_size);
  }

  static Count round_to_units(Count chunk_size, const Operands& operands) {
    const Count unit = operands.reduction.get_unit_size();
    return operands.size <= chunk_size ? chunk_size : std::max(round_down(chunk_size, unit), unit);
  }

  Count get_length(Count step) const { return get_chunk_length(step, operands.size, chunk_size); }
  const Byte* load_input(Count step) { return chunks.load_input(step, step * chunk_size, get_length(step)); }

  SlotRequest get_request(Count step) const {
    return {.size = get_length(step),
            .total_size = operands.size,
            .is_sole_writer = is_sole_writer,
            .reader = reader};
  }
  void write(Count step, const Slot& slot) {
    if (operands.has_result()) return copy_to_slot(slot, load_input(step), get_length(step));
    pack_to_slot(operands.get_input(), step * chunk_size, slot, 0, get_length(step));
  }

  bool is_sole_writer;
  int reader = all_ranks;
};

struct ShmReduce : ShmFullReduction {
  ShmReduce(Collective& c, ShmCollectiveBuffer& shm, const Operands& operands, int root)
      : ShmFullReduction(
            {c, shm, root != c.get_rank(), 0, root == all_ranks || root == c.get_rank() ? c.size() : 0},
            operands, root != all_ranks) {
    reader = root;
  }

  void read(Count step) {
    const Byte** payloads = shm.get_address_table();
    if (end_source == 0 || !read_slots(payloads)) return;
    payloads[c.get_rank()] = load_input(step);
    chunks.store_result(step, step * chunk_size, get_length(step), [&](Byte* result) {
      reduce_operands(operands.reduction, result, payloads, c.size(), get_length(step));
    });
  }
};

struct ShmScan : ShmFullReduction {
  ShmScan(Collective& c, ShmCollectiveBuffer& shm, const Operands& operands, bool is_inclusive)
      : ShmFullReduction({c, shm, c.get_rank() < c.size() - 1, 0, c.get_rank()}, operands, true),
        is_inclusive(is_inclusive) {}

  void read(Count step) {
    const Byte** payloads = shm.get_address_table();
    if (!operands.has_result() || !read_slots(payloads)) return;
    const Byte* own_operand = is_inclusive ? load_input(step) : nullptr;
    chunks.store_result(step, step * chunk_size, get_length(step), [&](Byte* result) {
      scan_operands(operands.reduction, result, payloads, c.get_rank(), own_operand, get_length(step));
    });
  }

  bool is_inclusive;
};

// A slot has a chunk of each other rank's block, and each rank combines its own block, whose result goes to
// `result_offset` in the output. In place, a step's result overwrites only operands that have been used.
struct ShmReduceScatter : ShmReduction {
  ShmReduceScatter(Collective& c, ShmCollectiveBuffer& shm, const Operands& operands,
                   const Partition& partition, Count result_offset)
      : ShmReduction({c, shm, true, 0, c.size()}, operands,
                     select_block_chunk_size(shm, operands, partition.compute_max_size(c.size()))),
        partition(partition),
        result_offset(result_offset) {
    step_count = get_step_count(partition.compute_max_size(c.size()), chunk_size);
  }

  static Count select_block_chunk_size(const ShmCollectiveBuffer& shm, const Operands& operands,
                                       Count max_block_size) {
    const Count chunk_count = shm.get_rank_count() - 1;
    if (max_block_size * chunk_count <= shm.capacity()) return max_block_size;
    return round_down(shm.capacity() / chunk_count, operands.reduction.get_unit_size());
  }

  Count get_offset(int rank, Count step) const { return partition.get_offset(rank) + step * chunk_size; }
  Count get_length(int rank, Count step) const {
    return get_chunk_length(step, partition.get_size(rank), chunk_size);
  }

  SlotRequest get_request(Count) const { return {(c.size() - 1) * chunk_size, operands.size}; }
  void write(Count step, const Slot& slot) const {
    const Buffer input = operands.get_input();
    for (int distance = 1; distance < c.size(); ++distance) {
      const int rank = c.get_rank_after(distance);
      pack_to_slot(input, get_offset(rank, step), slot, (distance - 1) * chunk_size, get_length(rank, step));
    }
  }
  void read(Count step) {
    const Byte** payloads = shm.get_address_table();
    const int rank = c.get_rank();
    const Count length = get_length(rank, step);
    if (!read_slots(payloads) || length == 0) return;
    for (int source = 0; source < c.size(); ++source)
      payloads[source] = source == rank
                             ? chunks.load_input(step, get_offset(rank, step), length)
                             : payloads[source] + get_chunk_index(source, rank, c.size()) * chunk_size;
    chunks.store_result(step, result_offset + step * chunk_size, length, [&](Byte* result) {
      reduce_operands(operands.reduction, result, payloads, c.size(), length);
    });
  }

  const Partition& partition;
  Count result_offset;
};

// Follows a ShmReduceScatter. Unlike those of a gather, its blocks need not be whole elements of the type.
struct ShmGatherResult : ShmAlgorithm {
  ShmGatherResult(Collective& c, ShmCollectiveBuffer& shm, const Buffer& output, const Partition& partition,
                  Count result_offset, int root)
      : ShmAlgorithm{c, shm, root != c.get_rank(), 0,
                     root == all_ranks || root == c.get_rank() ? c.size() : 0},
        output(output),
        partition(partition),
        result_offset(result_offset),
        block_size(partition.get_size(c.get_rank())),
        chunk_size(select_chunk_size(shm, partition.get_size(0), root != all_ranks)),
        root(root) {
    step_count = get_step_count(partition.get_size(0), chunk_size);
  }

  SlotRequest get_request(Count step) const {
    return {.size = get_chunk_length(step, block_size, chunk_size),
            .total_size = block_size,
            .is_sole_writer = end_source == 0 && c.size() == 2,
            .reader = root};
  }
  void write(Count step, const Slot& slot) const {
    pack_to_slot(output, result_offset + step * chunk_size, slot, 0,
                 get_chunk_length(step, block_size, chunk_size));
  }
  void read(Count step) const {
    for (int distance = 1; distance < end_source; ++distance) {
      const int source = c.get_rank_after(distance);
      const Slot slot = shm.read(source);
      unpack_from_slot(output, partition.get_offset(source) + step * chunk_size, slot.payload,
                       get_chunk_length(step, slot.total_size, chunk_size));
    }
  }

  Buffer output;
  const Partition& partition;
  Count result_offset, block_size, chunk_size;
  int root;
};

}  // namespace

Schedule shm_reduce(Collective& c, ShmCollectiveBuffer& shm, const Operands& operands, int root) {
  return run_pipeline<ShmReduce>(c, shm, operands, root);
}

Schedule shm_reduce_scatter(Collective& c, ShmCollectiveBuffer& shm, const Operands& operands,
                            const Partition& partition) {
  return run_pipeline<ShmReduceScatter>(c, shm, operands, partition, 0);
}

Schedule shm_reduce_scatter_gather(Collective& c, ShmCollectiveBuffer& shm, Operands operands, int root) {
  const Partition partition(operands.size, c.size(), operands.reduction.get_unit_size());
  const Scratch scratch(operands.has_result() ? 0 : partition.get_size(c.get_rank()));
  const Count result_offset = operands.has_result() ? partition.get_offset(c.get_rank()) : 0;
  if (!operands.has_result()) operands.out = scratch.data();
  co_await run_pipeline<ShmReduceScatter>(c, shm, operands, partition, result_offset);
  co_await run_pipeline<ShmGatherResult>(c, shm, operands.get_output(), partition, result_offset, root);
}

Schedule shm_scan(Collective& c, ShmCollectiveBuffer& shm, const Operands& operands, bool is_inclusive) {
  return run_pipeline<ShmScan>(c, shm, operands, is_inclusive);
}

}  // namespace weft
