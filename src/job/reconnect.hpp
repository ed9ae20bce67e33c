// A wrapper between the launcher and the program may close the descriptors that a rank inherits, as Python's
// subprocess does. These functions recover them.
#pragma once

#include <cstdint>

#include "base/text.hpp"
#include "job/local_socket.hpp"

namespace weft {

// Weft's mpiexec listens here. A process sends a ReconnectRequest and receives the job's shared memory, and
// the connection is then its PMI socket.
inline LocalAddress get_reconnect_address(std::uint64_t job) {
  return LocalAddress(format_text("weft-job-{}", job));
}

struct ReconnectRequest {
  std::uint64_t rank;
};

struct LauncherDescriptors {
  UniqueFd socket;
  UniqueFd memory;
};

LauncherDescriptors reconnect_to_mpiexec(std::uint64_t job, std::uint64_t rank);

// For other launchers: copies the socket PMI_FD from the wrapper, which needs the permission to trace it.
UniqueFd copy_socket_from_ancestor(int descriptor);

}  // namespace weft
