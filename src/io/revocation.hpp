// Ends the communication on a file's private communicator, on all ranks, after a process is lost.
//
// A collective that loses a process may fail on some ranks and succeed on others. A file operation is a
// sequence of collectives that depends on their results, so the ranks that continue would wait for ever for
// those that have returned. Each rank that returns therefore revokes the communicator.
#pragma once

#include "comm/fault/fault_state.hpp"

namespace weft::io {

// Call this in a handler around a collective operation.
[[noreturn]] inline void revoke_and_rethrow(Communicator& comm) {
  if (is_caused_by_fault(get_current_error(), comm)) FaultState::get(comm).revoke({});
  throw;
}

}  // namespace weft::io
