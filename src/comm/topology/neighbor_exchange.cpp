#include "comm/topology/neighbor_exchange.hpp"

namespace weft {
namespace {

// A rank is its own neighbor on a periodic dimension of size one. Its blocks are matched as messages would
// be.
void copy_self_blocks(Collective& c, const Topology& topology, const BlockList& send_blocks,
                      const BlockList& receive_blocks) {
  const int source_count = static_cast<int>(topology.sources.size());
  for (int block = 0, step = 0; block < std::ssize(topology.destinations); ++block) {
    if (topology.destinations[block] != c.get_rank()) continue;
    while (step < source_count && topology.sources[topology.get_source_index(step)] != c.get_rank()) ++step;
    if (step == source_count) return;
    c.copy(receive_blocks[topology.get_source_index(step++)], send_blocks[block]);
  }
}

}  // namespace

Schedule neighbor_exchange(Collective& c, const Topology* topology, BlockList send_blocks,
                           BlockList receive_blocks) {
  int unmatched_self_edges = 0;
  for (int block = 0; block < std::ssize(topology->destinations); ++block) {
    const int destination = topology->destinations[block];
    if (destination == c.get_rank()) {
      ++unmatched_self_edges;
    } else if (destination != no_process) {
      c.send(destination, send_blocks[block]);
    }
  }
  for (int step = 0; step < std::ssize(topology->sources); ++step) {
    const int block = topology->get_source_index(step), source = topology->sources[block];
    if (source == c.get_rank()) {
      --unmatched_self_edges;
    } else if (source != no_process) {
      c.receive(source, receive_blocks[block]);
    }
  }
  if (unmatched_self_edges != 0)
    c.record_error(
        {ErrorClass::topology, "this rank is not among its own sources as often as among its destinations"});
  copy_self_blocks(c, *topology, send_blocks, receive_blocks);
  co_await c.complete_round();
}

}  // namespace weft
