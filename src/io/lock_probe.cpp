#include "io/lock_probe.hpp"

#include <optional>

#include "base/system.hpp"
#include "collective/blocking.hpp"
#include "collective/propagate_error.hpp"

namespace weft::io {

void require_coherent_locks(CollectiveComm& comm, PosixFile& file, PosixFile::Lock::OnConflict on_conflict) {
  CollectiveError error;
  std::optional<PosixFile::Lock> lock;
  Range probe;
  if (comm.get_rank() == 0) {
    error.attempt([&] {
      // Far beyond any data, and random, so that it conflicts with neither accesses nor other probes.
      const Count offset = max_count / 2 + static_cast<Count>(get_random_uint64() % (max_count / 4));
      lock.emplace(file, file.is_writable() ? AccessKind::write : AccessKind::read, Range{offset, offset + 1},
                   on_conflict);
      probe = {offset, offset + 1};
    });
  }
  broadcast(comm, Buffer::of(probe), 0);
  error.attempt([&] {
    if (comm.get_rank() == 0 || probe.empty() || file.is_locked(probe)) return;
    fail(ErrorClass::unsupported_operation,
         "locks on \"{}\" do not exclude other nodes; mount NFS without nolock or local_lock, and Lustre "
         "with flock",
         file.get_path());
  });
  error.propagate_and_throw(comm);
}

}  // namespace weft::io
