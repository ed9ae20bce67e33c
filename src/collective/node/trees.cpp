// Barriers and small reductions in the combining tree of a shared buffer. If the fast path has
// published a slot, it has also arrived.
#include "collective/node/algorithms.hpp"
#include "collective/node/packing.hpp"
#include "collective/node/pipeline.hpp"
#include "collective/node/tree_merge.hpp"

namespace weft {
namespace {

struct ShmTreeBarrier : ShmAlgorithm {
  ShmTreeBarrier(Collective& c, ShmCollectiveBuffer& shm) : ShmAlgorithm{c, shm} {}

  SlotRequest get_request(Count) const { return {.size = 0, .total_size = 0, .reader = c.get_rank()}; }
  void write(Count, const Slot&) const {}
  void do_local_work(Count) const {
    if (!shm.is_prepublished()) arrive_at_barrier(shm);
  }
  WaitCondition test_result() const { return shm.test_all_arrived(); }
  void read(Count) const {}
};

struct ShmTreeReduce : ShmAlgorithm {
  ShmTreeReduce(Collective& c, ShmCollectiveBuffer& shm, const Operands& operands, int root)
      : ShmAlgorithm{c, shm},
        operands(operands),
        root(root),
        has_result(root == all_ranks || root == c.get_rank()) {}

  SlotRequest get_request(Count) const {
    return {.size = operands.size, .total_size = operands.size, .reader = c.get_rank()};
  }
  void write(Count, const Slot& slot) const { pack_to_slot(operands.get_input(), 0, slot, 0, operands.size); }

  void do_local_work(Count) const {
    if (!shm.is_prepublished()) arrive_with_operand(shm, operands.reduction, operands.size, root);
  }

  WaitCondition test_result() const { return has_result ? shm.test_all_arrived() : WaitCondition(); }

  void read(Count) const {
    if (!has_result) return;
    const Slot total = shm.read(c.size() - 1);
    if (total.total_size == operands.size) [[likely]]
      return unpack_from_slot(operands.get_output(), 0, total.payload, operands.size);
    const Count max_size = ~total.total_size;
    c.record_error(
        {operands.size < max_size ? ErrorClass::truncate : ErrorClass::count,
         format_text("this rank reduces {} bytes, but the ranks' sizes differ, and the largest is {}",
                     operands.size, max_size)});
  }

  const Operands& operands;
  int root;
  bool has_result;
};

}  // namespace

Schedule shm_tree_barrier(Collective& c, ShmCollectiveBuffer& shm) {
  return run_pipeline<ShmTreeBarrier>(c, shm);
}

Schedule shm_tree_reduce(Collective& c, ShmCollectiveBuffer& shm, const Operands& operands, int root) {
  return run_pipeline<ShmTreeReduce>(c, shm, operands, root);
}

}  // namespace weft
