// Blocking collectives on plain values, for the library's own use.
#pragma once

#include <vector>

#include "collective/collective_comm.hpp"
#include "datatype/buffer.hpp"
#include "reduce/kernel.hpp"

namespace weft {

void barrier(CollectiveComm& comm);
void broadcast(CollectiveComm& comm, const Buffer& data, int root);

// In place: `all` has a block of equal size for each rank, and this rank's is filled in.
void allgather(CollectiveComm& comm, const Buffer& all);

Count allreduce_value(CollectiveComm& comm, Count value, Operator operator_kind);

// Returns every rank's value, in rank order.
template <class Trivial>
std::vector<Trivial> allgather_value(CollectiveComm& comm, const Trivial& value) {
  std::vector<Trivial> all(comm.size());
  all[comm.get_rank()] = value;
  allgather(comm, Buffer::of(all));
  return all;
}

}  // namespace weft
