// Memory for MPI_Alloc_mem that lies in the job's segment, so that the other ranks of the host can map it.
// Any thread may call these functions.
#pragma once

#include <optional>
#include <span>

#include "job/segment.hpp"

namespace weft::shared_heap {

// Returns page-aligned memory that need not be zeroed, or null if the caller is to use private memory.
Byte* try_allocate(Segment& segment, Count size);

// Returns false if `base` is not from try_allocate().
bool try_free(Byte* base);

// The offset of `memory` in `segment`, if all of it is in one block of this heap.
std::optional<Count> find_offset(const Segment& segment, std::span<const Byte> memory);

// Freed blocks are cached, and keep their segment alive until this is called.
void clear_cache();

}  // namespace weft::shared_heap
