// Keeps a collective from waiting for a live rank that has given up.
//
// A rank whose call has failed may never enter its next collective, on any communicator. If the ranks that
// do enter it exchange nothing with the dead rank, none of them notices. So once a rank has had a failure,
// it revokes the collectives that it has not entered on each communicator that has a dead rank, then or
// later. A rank that receives such a revocation does the same. Until a call fails, a death revokes nothing.
#pragma once

#include "comm/communicator.hpp"

namespace weft {

// These two do nothing unless the job is fault tolerant and `progress` is under the primary lock.
void start_revoking_collectives(ProgressContext& progress);
// For a communicator that has just been bound, and may have a dead rank already.
void revoke_collectives_if_needed(Communicator& comm);
// For each start of the primary progress context.
void reset_collective_revoker();

// Covers the collectives that this rank has not entered, and all nonblocking ones.
Revocation get_revocation_of_later_collectives(const Communicator& comm);
Revocation get_revocation_of_all_collectives(const Communicator& comm);

}  // namespace weft
