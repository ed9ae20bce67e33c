// Describes the data of a remote read or write as segments, each contiguous on both sides.
#pragma once

#include "datatype/cursor.hpp"
#include "transport/remote_memory.hpp"

namespace weft {

// Bounds the list of runs in an RTS, and the registrations of one transfer.
inline constexpr Count max_run_count = 256;

// The memory of the packed bytes [begin, end) of `data`, which must be host memory. The list is empty if
// there are more than max_run_count runs, or several whose mean size is below `min_run_size`.
std::vector<LocalRun> find_long_runs(const Cursor& data, Count begin, Count end, Count min_run_size);

// Pairs all bytes of `local` with the first ones of `remote`. The list is empty if `remote` has too few.
std::vector<TransferSegment> create_segments(std::span<const LocalRun> local,
                                             std::span<const RemoteRun> remote);

}  // namespace weft
