// The shared file pointer: a view position that all ranks of a file update atomically.
#pragma once

#include <memory>

#include "collective/collective_comm.hpp"
#include "io/posix_file.hpp"

namespace weft::io {

class SharedPointer {
 public:
  // Collective. The pointer starts at 0. It is stored in the first of these that is available:
  //   - shared memory, if the ranks are on one node;
  //   - a hidden file in the directory of `file`, which is created on first use and accessed under a lock;
  //   - the memory of rank 0, which serves the other ranks only while it is in an MPI call.
  static std::unique_ptr<SharedPointer> create(CollectiveComm& comm, bool single_node, PosixFile& file);

  // Collective. Call after a barrier that follows the last use on every rank.
  virtual void close(CollectiveComm& /*comm*/) {}
  virtual ~SharedPointer() = default;

  // Returns the previous position.
  Count advance(Count bytes) { return fetch_and_update({.multiplier = 1, .addend = bytes}); }
  void set(Count position) { fetch_and_update({.multiplier = 0, .addend = position}); }

 protected:
  struct Update {
    Count multiplier, addend;

    // Saturates at max_count, where no access can start.
    Count apply(Count position) const {
      return addend > max_count - position * multiplier ? max_count : position * multiplier + addend;
    }
  };

  virtual Count fetch_and_update(Update update) = 0;
};

}  // namespace weft::io
