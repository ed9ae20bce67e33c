#include "collective/node/shm_setup.hpp"

#include <bit>

#include "base/settings.hpp"
#include "collective/flat/algorithms.hpp"
#include "collective/node/shm_collective_buffer.hpp"

namespace weft {

// After a failed allocation, the attempts back off exponentially.
bool should_create_shm_buffer(Collective& c) {
  const auto mode = static_cast<NodeMode>(settings::collective_nodes.value);
  if (c.get_queue().shm_buffer || mode == NodeMode::messages || c.size() > ShmCollectiveBuffer::max_ranks)
    return false;
  // Connections between all the ranks of a job would take more memory than a shared buffer.
  const bool is_world = &c.get_comm().get_context() == &c.get_progress().get_world_context();
  const bool is_immediate = mode == NodeMode::shared || (is_world && !c.persistent);
  const Count use_count = ++c.get_queue().missed_use_count;
  return std::has_single_bit<std::uint64_t>(use_count) &&
         (is_immediate || use_count >= TuningProfile::Collective::min_shm_use_count);
}

Schedule create_shm_buffer(Collective& c) {
  constexpr Count no_offset = -1;
  const Job& job = c.get_progress().get_job();
  Segment& segment = job.get_segment();
  ShmRegion::Shape shape = ShmCollectiveBuffer::get_shape(c.size());
  if (c.persistent) shape.resident = shape.zeroed;  // a communicator may have any number of these
  std::optional<ShmRegion> region =
      c.get_rank() == 0 ? ShmRegion::try_allocate(segment, shape, c.size()) : std::nullopt;
  Count offset = region ? region->offset() : no_offset;
  co_await binomial_broadcast(c, Buffer::of(offset), 0);
  if (offset == no_offset) co_return;
  Array<Doorbell*> doorbells(c.size());
  for (int rank = 0; rank < c.size(); ++rank) {
    const int job_rank = c.get_comm().get_group().get_peer_index(c.get_channel_rank(rank));
    doorbells[rank] =
        &segment.get_endpoint(job.get_local_rank(job_rank), c.get_progress().get_index()).doorbell;
  }
  c.get_queue().shm_buffer =
      make<ShmCollectiveBuffer>(region ? std::move(*region) : ShmRegion::join(segment, shape, offset),
                                c.get_rank(), std::move(doorbells));
}

}  // namespace weft
