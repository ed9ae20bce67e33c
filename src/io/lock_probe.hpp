// Detects file systems whose locks exclude only the processes of one node.
#pragma once

#include "collective/collective_comm.hpp"
#include "io/posix_file.hpp"

namespace weft::io {

// Collective. Throws on all ranks unless a lock that rank 0 takes on `file` is visible to all other ranks.
// Success of fcntl does not show that: it also succeeds with NFS's nolock and Lustre's localflock.
void require_coherent_locks(CollectiveComm& comm, PosixFile& file, PosixFile::Lock::OnConflict on_conflict);

}  // namespace weft::io
