// Accumulates on integer words, by the network's atomic operations.
//
// Those do not exclude a processor's. So if a target uses them, every origin does for every aligned word,
// even the target itself. Elements of other types, which MPI does not require to be atomic with those, never
// do.
#pragma once

#include "base/function_ref.hpp"
#include "rma/accumulate.hpp"
#include "rma/rdma_channel.hpp"

namespace weft::rma {

// Whether the elements are integers of 4 or 8 bytes.
bool is_integer_word(PredefinedType element_type, Count element_size);

// Executes the accumulate on a contiguous range of the target by another method, and waits for its local
// completion.
using UnalignedAccumulate = FunctionRef<void(Count offset, Count size, const Byte* operands, Byte* result)>;

// For the first `size` bytes of three buffers of any layout. The address of `target` is an offset. Returns a
// request for the local completion, or null if the operation is locally complete.
Ref<Request> accumulate_by_network(RdmaChannel& channel, const AccumulateOp& op, const Buffer& target,
                                   const Buffer& operands, const Buffer* result, Count size,
                                   UnalignedAccumulate accumulate_unaligned);

}  // namespace weft::rma
