// Virtual topologies: the neighbors of each rank.
#pragma once

#include <vector>

#include "comm/communicator.hpp"

namespace weft {

// Immutable once a communicator has it.
class Topology : public Object {
 public:
  enum class Kind { cartesian, graph, distributed_graph };

  // Send to the destinations in order, and post the receives for sources[get_source_index(0)], then 1, and so
  // on. Several messages between the same two ranks then arrive in the right blocks: on a periodic dimension
  // of size one or two, what is sent downwards must arrive as from above.
  int get_source_index(int step) const { return kind == Kind::cartesian ? step ^ 1 : step; }

  const Kind kind;

  // Of this rank, in the order of the blocks of a neighborhood collective. Past the edge of a Cartesian
  // grid they are no_process.
  std::vector<int> sources, destinations;

 protected:
  explicit Topology(Kind topology_kind) : kind(topology_kind) {}
};

// Throws if it has none.
inline const Topology& get_topology(const Communicator& comm) {
  if (!comm.topology) fail(ErrorClass::topology, "comm has no topology");
  return *comm.topology;
}

}  // namespace weft
