#include "api/collective_call.hpp"

namespace weft::api {

bool tolerate_aliasing(Buffer sent, Buffer received) {
  if (&sent.get_type() == &received.get_type() || sent.size() != received.size() || !sent.is_contiguous() ||
      !received.is_contiguous())
    return false;
  report_tolerated("sendbuf and recvbuf are the same memory, without MPI_IN_PLACE");
  return true;
}

void reject_aliasing() {
  fail(ErrorClass::buffer, "sendbuf and recvbuf are the same memory, which needs MPI_IN_PLACE");
}

void CollectiveCall::return_completed_request(HandleSlot<Request> request, Communicator& comm) {
  start_and_return(request, comm.get_progress().make<InstantRequest>(comm.get_progress()), &comm);
}

BlockList BufferArgument::get_blocks(NumberArray counts, NumberArray displacements, Lazy<const Datatype> type,
                                     int rank_count) const {
  const Datatype& element = type.get();
  counts.require(rank_count);
  displacements.require(rank_count);
  if (rank_count > 0 && can_index_blocks(counts, displacements, element) && !device::may_be_in_use()) {
    Count max_count = 0;
    for (int rank = 0; rank < rank_count; ++rank) max_count = std::max(max_count, get_count_at(counts, rank));
    make_unclassified_buffer(address, max_count, element, name);
    return BlockList::create_indexed({address, 0, element}, rank_count,
                                     static_cast<const int*>(counts.get_raw()),
                                     static_cast<const int*>(displacements.get_raw()));
  }
  return BlockList::create_irregular(rank_count, [&](int rank) {
    const Count count = get_count_at(counts, rank);
    if (count == 0) return Buffer();
    // Only the block is classified, since `address` itself may lie outside the allocation.
    const Buffer block =
        make_unclassified_buffer(address, count, element, name).slice(displacements[rank], count);
    return device::may_be_in_use() ? make_buffer(block.get_address(), count, element, name) : block;
  });
}

BlockList BufferArgument::get_blocks(NumberArray counts, NumberArray byte_displacements,
                                     Array<const MPI_Datatype> types, int rank_count) const {
  const std::span<const MPI_Datatype> handles = types.first(rank_count);
  counts.require(rank_count);
  byte_displacements.require(rank_count);
  return BlockList::create_irregular(rank_count, [&](int rank) {
    const Count count = get_count_at(counts, rank);
    if (count == 0) return Buffer();  // programs pass MPI_DATATYPE_NULL for empty blocks
    return make_buffer(is_in_place() ? address : add_offset(address, byte_displacements[rank]), count,
                       get_object<const Datatype>(handles[rank], types.get_name()), name);
  });
}

}  // namespace weft::api
