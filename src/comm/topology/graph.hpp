// Graphs of ranks: known whole to every rank, or distributed so that each knows only its own edges.
#pragma once

#include <climits>
#include <span>

#include "comm/topology/topology.hpp"

namespace weft {

class Graph final : public Topology {
 public:
  // The number of edges. Throws unless `ends` can be the index of a graph of up to `available` nodes.
  static int count_edges(std::span<const int> ends, int available);

  Graph(std::span<const int> node_ends, std::span<const int> all_edges, int rank);

  std::span<const int> get_neighbors(int rank) const;

  const std::vector<int> ends;  // where the edges of each node end
  const std::vector<int> edges;
};

class DistributedGraph final : public Topology {
 public:
  explicit DistributedGraph(bool has_weights) : Topology(Kind::distributed_graph), weighted(has_weights) {}

  const bool weighted;
  std::vector<int> source_weights, destination_weights;
};

// The limit on the edges that one rank specifies, and on its indegree and outdegree. MPI counts them in ints.
inline constexpr int max_edge_count = INT_MAX;

struct Edge {
  int source, destination, weight;
};

// Collective. Returns a duplicate of `parent` with the graph. Each edge is sent to both endpoints, where
// edges are ordered by the rank that specified them and then as it listed them.
Ref<Communicator> create_distributed_graph(Communicator& parent, std::span<const Edge> edges, bool weighted);

}  // namespace weft
