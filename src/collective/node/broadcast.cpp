// Barriers and broadcasts in a shared buffer.
#include "collective/node/algorithms.hpp"
#include "collective/node/packing.hpp"
#include "collective/node/pipeline.hpp"

namespace weft {
namespace {

struct ShmBarrier : ShmAlgorithm {
  ShmBarrier(Collective& c, ShmCollectiveBuffer& shm) : ShmAlgorithm{c, shm, true, 0, c.size()} {}

  SlotRequest get_request(Count) const { return {0, 0}; }
  void write(Count, const Slot&) const {}
  void read(Count) const {
    for (int distance = 1; distance < c.size(); ++distance) shm.read(c.get_rank_after(distance));
  }
};

// The root's size determines the steps, so the ranks stay in lockstep even if their own size is wrong.
struct ShmBroadcast : ShmAlgorithm {
  ShmBroadcast(Collective& c, ShmCollectiveBuffer& shm, const Buffer& data, int root)
      : ShmAlgorithm{c, shm, c.get_rank() == root, root, root + 1}, data(data) {
    if (is_writer) set_size(data.size());
  }

  void set_size(Count root_size) {
    size = root_size;
    chunk_size = select_chunk_size(shm, size, true);
    step_count = get_step_count(size, chunk_size);
  }

  SlotRequest get_request(Count step) const {
    return {.size = get_chunk_length(step, size, chunk_size), .total_size = size, .is_sole_writer = true};
  }
  void write(Count step, const Slot& slot) const {
    pack_to_slot(data, step * chunk_size, slot, 0, get_chunk_length(step, size, chunk_size));
  }
  void read(Count step) {
    if (is_writer) return;
    const Slot slot = shm.read(first_source);
    if (step == 0) set_size(slot.total_size);
    if (size != data.size()) record_size_error(c, first_source, size, data.size());
    unpack_from_slot(data, step * chunk_size, slot.payload, get_chunk_length(step, size, chunk_size));
  }

  const Buffer& data;
  Count size = 0, chunk_size = 0;
};

}  // namespace

Schedule shm_barrier(Collective& c, ShmCollectiveBuffer& shm) { return run_pipeline<ShmBarrier>(c, shm); }

Schedule shm_broadcast(Collective& c, ShmCollectiveBuffer& shm, const Buffer& data, int root) {
  return run_pipeline<ShmBroadcast>(c, shm, data, root);
}

}  // namespace weft
