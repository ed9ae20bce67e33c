// The info keys of windows.
#pragma once

#include "base/count.hpp"
#include "comm/info.hpp"

namespace weft::rma {

// Returns the known keys with their defaults, overridden by the valid values in `info`, which may be null.
Ref<Info> create_hints(const Info* info);

// The same for an existing window. The keys that determine its memory are ignored.
void update_hints(Info& hints, const Info* info);

// The value of mpi_minimum_memory_alignment, or 1 if it is absent. Throws if it is not a power of two.
Count get_alignment(const Info* info);

// Whether mpi_accumulate_granularity asks for accumulates that are fast for single words.
bool prefers_word_accumulates(const Info& hints);

}  // namespace weft::rma
