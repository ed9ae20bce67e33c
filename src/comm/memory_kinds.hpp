// The memory allocation kinds: which kinds of memory a program may pass to MPI.
#pragma once

#include <string>

#include "comm/communicator.hpp"

namespace weft {

inline constexpr std::string_view memory_kinds_key = "mpi_memory_alloc_kinds";

// The value of `mpiexec -memory-alloc-kinds`, or null.
const char* find_launch_memory_kinds();

// Returns the default kinds, and then the supported ones among those that `info` requests. If `info` is null
// or lacks the key, the request is that of mpiexec.
std::string select_memory_kinds(const Info* info);

// The kinds of the communicator's session, or of the world model.
std::string get_memory_kinds(const Communicator& comm);

}  // namespace weft
