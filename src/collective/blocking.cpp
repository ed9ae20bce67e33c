#include "collective/blocking.hpp"

#include "collective/algorithms.hpp"

namespace weft {

void barrier(CollectiveComm& comm) {
  if (FastCollective::try_run(comm, true, try_barrier_fast)) return;
  Collective::run_blocking(comm, [](Collective& c) { return barrier(c); });
}

void broadcast(CollectiveComm& comm, const Buffer& data, int root) {
  if (FastCollective::try_run(comm, true,
                              [&](FastCollective& c) { return try_broadcast_fast(c, data, root); }))
    return;
  Collective::run_blocking(comm, [&](Collective& c) { return broadcast(c, data, root); });
}

void allgather(CollectiveComm& comm, const Buffer& all) {
  if (FastCollective::try_run(comm, true, [&](FastCollective& c) { return try_allgather_fast(c, all); }))
    return;
  Collective::run_blocking(comm, [&](Collective& c) { return allgather(c, all); });
}

Count allreduce_value(CollectiveComm& comm, Count value, Operator operator_kind) {
  const Buffer data = Buffer::of(value);
  const Reduction reduction(operator_kind, PredefinedType::int64);
  if (!FastCollective::try_run(
          comm, true, [&](FastCollective& c) { return try_allreduce_fast(c, data, data, reduction); }))
    Collective::run_blocking(comm, [&](Collective& c) { return allreduce(c, data, data, reduction); });
  return value;
}

}  // namespace weft
