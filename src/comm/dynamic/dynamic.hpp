// Intercommunicators between jobs. All are collective over `comm`, and the root's error is every rank's.
#pragma once

#include "base/function_ref.hpp"
#include "comm/communicator.hpp"

namespace weft {

// Only the root calls the function that gives its arguments.
// Returns null if the programs do not use MPI.
Ref<Communicator> spawn(Communicator& comm, int root,
                        FunctionRef<std::vector<Launcher::Program>()> get_programs);

// The other half of spawn, for the new job.
Ref<Communicator> connect_to_parent(Communicator& world);

// Between this process and the one at the other end of a connected stream socket, which stays the caller's.
Ref<Communicator> join_by_socket(ProgressContext& progress, int socket);

// Collective. Returns when this process has nothing left to send to the others, so that either side may exit
// first.
void disconnect(Communicator& comm);

}  // namespace weft
