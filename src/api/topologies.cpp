#include <algorithm>

#include "api/communicators.hpp"
#include "base/check.hpp"
#include "comm/constructors.hpp"
#include "comm/groups.hpp"
#include "comm/topology/cartesian.hpp"
#include "comm/topology/dimensions.hpp"
#include "comm/topology/graph.hpp"

namespace weft::api {
namespace {

using Ints = Array<const int>;

template <class T>
const T& get_topology_as(const Communicator& comm, Topology::Kind kind, const char* kind_name) {
  if (!comm.topology || get_topology(comm).kind != kind)
    fail(ErrorClass::topology, "comm has no {} topology", kind_name);
  return static_cast<const T&>(get_topology(comm));
}
const Cartesian& get_cartesian(const Communicator& comm) {
  return get_topology_as<Cartesian>(comm, Topology::Kind::cartesian, "Cartesian");
}
const Graph& get_graph(const Communicator& comm) {
  return get_topology_as<Graph>(comm, Topology::Kind::graph, "graph");
}
const DistributedGraph& get_distributed_graph(const Communicator& comm) {
  return get_topology_as<DistributedGraph>(comm, Topology::Kind::distributed_graph, "distributed graph");
}

// Stores as many as fit.
void store(std::span<const int> values, Array<int> target, int capacity, const char* capacity_name) {
  const std::span<int> output =
      target.first(std::min<Count>(checked_length(capacity, capacity_name), std::ssize(values)));
  std::copy_n(values.begin(), output.size(), output.begin());
}

std::span<const int> checked_ranks(Ints ranks, Count length, int size) {
  const std::string name = format_text("one of {}", ranks.get_name());
  for (const int rank : ranks.first(length)) require_rank(rank, size, name.c_str());
  return ranks.first(length);
}

void Topo_test(const Communicator& comm, int& status) {
  constexpr int kinds[] = {MPI_CART, MPI_GRAPH, MPI_DIST_GRAPH};
  status = comm.topology ? kinds[static_cast<int>(get_topology(comm).kind)] : MPI_UNDEFINED;
}

// Cartesian grids

int checked_dimensions(int ndims) {
  if (ndims < 0) fail(ErrorClass::dims, "ndims is {}, which is negative", ndims);
  return ndims;
}

void Dims_create(int nnodes, int ndims, Array<int> dims) {
  choose_dimensions(nnodes, dims.first(checked_dimensions(ndims)), abi::behaviour.dimension_rule);
}

void Cart_create(Communicator& comm_old, int ndims, Ints dims, Ints periods, int, CommSlot comm_cart) {
  const std::span<const int> sizes = dims.first(checked_dimensions(ndims));
  comm_cart.set(inherit_from(
      comm_old, create_grid(require_intracomm(comm_old, "comm_old"), sizes, periods.first(ndims))));
}

void Cart_map(Communicator& comm, int ndims, Ints dims, Ints, int& newrank) {
  const std::span<const int> sizes = dims.first(checked_dimensions(ndims));
  const auto invalid = std::ranges::find_if(sizes, [](int size) { return size <= 0; });
  const bool is_empty = invalid != sizes.end() && *invalid == 0;
  if (is_empty) report_tolerated("MPI_Cart_map: dims has a size of 0");
  const int available = require_intracomm(comm).size();
  const int size = is_empty ? 0 : Cartesian::count_ranks(sizes, available);
  newrank = comm.get_rank() < size ? comm.get_rank() : MPI_UNDEFINED;
}

void Cart_sub(Communicator& comm, Ints remain_dims, CommSlot newcomm) {
  const Cartesian& grid = get_cartesian(comm);
  newcomm.set(inherit_from(comm, create_subgrid(comm, grid, remain_dims.first(std::ssize(grid.dimensions)))));
}

void Cartdim_get(const Communicator& comm, int& ndims) {
  ndims = static_cast<int>(get_cartesian(comm).dimensions.size());
}

void Cart_rank(const Communicator& comm, Ints coords, int& rank) {
  const Cartesian& grid = get_cartesian(comm);
  rank = grid.get_rank_at(coords.first(std::ssize(grid.dimensions)));
}

void Cart_coords(const Communicator& comm, int rank, int maxdims, Array<int> coords) {
  const Cartesian& grid = get_cartesian(comm);
  require_rank(rank, comm.size(), "rank");
  if (maxdims < std::ssize(grid.dimensions))
    fail(ErrorClass::arg, "maxdims is {}, but there are {} dimensions", maxdims, grid.dimensions.size());
  store(grid.get_coordinates(rank), coords, maxdims, "maxdims");
}

void Cart_get(const Communicator& comm, int maxdims, Array<int> dims, Array<int> periods, Array<int> coords) {
  const Cartesian& grid = get_cartesian(comm);
  const Count ndims = std::min<Count>(checked_length(maxdims, "maxdims"), std::ssize(grid.dimensions));
  if (ndims < std::ssize(grid.dimensions))
    report_tolerated("MPI_Cart_get: maxdims is {}, but there are {} dimensions", maxdims,
                     grid.dimensions.size());
  for (Count i = 0; i < ndims; ++i) {
    dims.first(ndims)[i] = grid.dimensions[i].size;
    periods.first(ndims)[i] = grid.dimensions[i].periodic ? 1 : 0;
  }
  store(grid.get_coordinates(comm.get_rank()), coords, maxdims, "maxdims");
}

void Cart_shift(const Communicator& comm, int direction, int disp, int& rank_source, int& rank_dest) {
  const Cartesian& grid = get_cartesian(comm);
  if (direction < 0 || direction >= std::ssize(grid.dimensions))
    fail(ErrorClass::arg, "direction is {}, but there are {} dimensions", direction, grid.dimensions.size());
  const auto shifted = [&](Count distance) {
    const int rank = grid.get_neighbor(direction, distance);
    return rank != no_process ? rank : MPI_PROC_NULL;
  };
  rank_source = shifted(-Count{disp});
  rank_dest = shifted(disp);
}

// Graphs

int count_edges(const Communicator& comm, int nnodes, Ints index) {
  return Graph::count_edges(index.first(checked_length(nnodes, "nnodes")), comm.size());
}

void Graph_create(Communicator& comm_old, int nnodes, Ints index, Ints edges, int, CommSlot comm_graph) {
  const int edge_count = count_edges(require_intracomm(comm_old, "comm_old"), nnodes, index);
  const std::span<const int> all_edges = checked_ranks(edges, edge_count, nnodes);
  const Ref<Communicator> comm = inherit_from(comm_old, create_from_first_ranks(comm_old, nnodes));
  if (comm) comm->topology = make<Graph>(index.first(nnodes), all_edges, comm->get_rank());
  comm_graph.set(comm);
}

void Graph_map(Communicator& comm, int nnodes, Ints index, Ints edges, int& newrank) {
  for (const int node : edges.first(count_edges(require_intracomm(comm), nnodes, index))) {
    if (node >= 0 && node < nnodes) continue;
    report_tolerated("MPI_Graph_map: one of edges is {}, but nnodes is {}", node, nnodes);
    break;
  }
  newrank = comm.get_rank() < nnodes ? comm.get_rank() : MPI_UNDEFINED;
}

void Graphdims_get(const Communicator& comm, int& nnodes, int& nedges) {
  nnodes = static_cast<int>(get_graph(comm).ends.size());
  nedges = static_cast<int>(get_graph(comm).edges.size());
}

void Graph_get(const Communicator& comm, int maxindex, int maxedges, Array<int> index, Array<int> edges) {
  store(get_graph(comm).ends, index, maxindex, "maxindex");
  store(get_graph(comm).edges, edges, maxedges, "maxedges");
}

std::span<const int> get_neighbors(const Communicator& comm, int rank) {
  const Graph& graph = get_graph(comm);
  require_rank(rank, comm.size(), "rank");
  return graph.get_neighbors(rank);
}

void Graph_neighbors_count(const Communicator& comm, int rank, int& nneighbors) {
  nneighbors = static_cast<int>(get_neighbors(comm, rank).size());
}

void Graph_neighbors(const Communicator& comm, int rank, int maxneighbors, Array<int> neighbors) {
  store(get_neighbors(comm, rank), neighbors, maxneighbors, "maxneighbors");
}

// Distributed graphs

// Empty for MPI_UNWEIGHTED.
std::vector<int> checked_weights(Ints weights, Count length) {
  if (weights.get_raw() == MPI_UNWEIGHTED) return {};
  if (weights.get_raw() == MPI_WEIGHTS_EMPTY && length > 0)
    fail(ErrorClass::arg, "{} is MPI_WEIGHTS_EMPTY, but must hold {} weights", weights.get_name(), length);
  const std::span<const int> values = weights.first(length);
  for (const int weight : values) {
    if (weight < 0) fail(ErrorClass::arg, "one of {} is {}, which is negative", weights.get_name(), weight);
  }
  return {values.begin(), values.end()};
}

// MPI_PROC_NULL is a neighbor with which nothing is exchanged.
std::vector<int> checked_neighbors(Ints ranks, int degree, int size) {
  const std::string name = format_text("one of {}", ranks.get_name());
  std::vector<int> neighbors;
  for (const int rank : ranks.first(degree)) {
    if (rank != MPI_PROC_NULL) require_rank(rank, size, name.c_str());
    neighbors.push_back(rank != MPI_PROC_NULL ? rank : no_process);
  }
  return neighbors;
}

void Dist_graph_create_adjacent(Communicator& comm_old, int indegree, Ints sources, Ints sourceweights,
                                int outdegree, Ints destinations, Ints destweights, const Info* info, int,
                                CommSlot comm_dist_graph) {
  const int size = require_intracomm(comm_old, "comm_old").size();
  const bool has_source_weights = sourceweights.get_raw() != MPI_UNWEIGHTED;
  const bool has_destination_weights = destweights.get_raw() != MPI_UNWEIGHTED;
  const bool weighted = (has_source_weights || has_destination_weights) &&
                        (has_source_weights || indegree == 0) && (has_destination_weights || outdegree == 0);
  const Ref<DistributedGraph> graph = make<DistributedGraph>(weighted);
  graph->sources = checked_neighbors(sources, checked_length(indegree, "indegree"), size);
  graph->destinations = checked_neighbors(destinations, checked_length(outdegree, "outdegree"), size);
  graph->source_weights = checked_weights(sourceweights, indegree);
  graph->destination_weights = checked_weights(destweights, outdegree);
  if (!weighted && !(graph->source_weights.empty() && graph->destination_weights.empty()))
    fail(ErrorClass::arg, "only one of sourceweights and destweights is MPI_UNWEIGHTED");
  if (has_source_weights != has_destination_weights)
    report_tolerated(
        "MPI_Dist_graph_create_adjacent: only one of sourceweights and destweights is MPI_UNWEIGHTED");
  const Ref<Communicator> comm = inherit_from(comm_old, comm_old.clone(), info);
  comm->topology = graph;
  comm_dist_graph.set(comm);
}

void Dist_graph_create(Communicator& comm_old, int n, Ints sources, Ints degrees, Ints destinations,
                       Ints weights, const Info* info, int, CommSlot comm_dist_graph) {
  const int size = require_intracomm(comm_old, "comm_old").size();
  const std::span<const int> origins = checked_ranks(sources, checked_length(n, "n"), size);
  Count total = 0;
  for (const int degree : degrees.first(n)) total += checked_length(degree, "one of degrees");
  if (total > max_edge_count)
    fail(ErrorClass::arg, "degrees adds up to {}, but the limit is {}", total, max_edge_count);
  const std::span<const int> targets = checked_ranks(destinations, total, size);
  const std::vector<int> edge_weights = checked_weights(weights, total);
  std::vector<Edge> edges;
  for (int i = 0; i < n; ++i) {
    for (int remaining = degrees.get_raw()[i]; remaining > 0; --remaining)
      edges.push_back(
          {origins[i], targets[edges.size()], edge_weights.empty() ? 0 : edge_weights[edges.size()]});
  }
  const bool weighted = weights.get_raw() != MPI_UNWEIGHTED;
  comm_dist_graph.set(inherit_from(comm_old, create_distributed_graph(comm_old, edges, weighted), info));
}

void Dist_graph_neighbors_count(const Communicator& comm, int& indegree, int& outdegree, int& weighted) {
  const DistributedGraph& graph = get_distributed_graph(comm);
  indegree = static_cast<int>(graph.sources.size());
  outdegree = static_cast<int>(graph.destinations.size());
  weighted = graph.weighted ? 1 : 0;
}

void store_neighbors(std::vector<int> neighbors, std::span<const int> neighbor_weights, int capacity,
                     const char* capacity_name, Array<int> ranks, Array<int> weights) {
  std::replace(neighbors.begin(), neighbors.end(), no_process, int{MPI_PROC_NULL});
  store(neighbors, ranks, capacity, capacity_name);
  if (weights.get_raw() != MPI_UNWEIGHTED && weights.get_raw() != MPI_WEIGHTS_EMPTY)
    store(neighbor_weights, weights, capacity, capacity_name);
}

void Dist_graph_neighbors(const Communicator& comm, int maxindegree, Array<int> sources,
                          Array<int> sourceweights, int maxoutdegree, Array<int> destinations,
                          Array<int> destweights) {
  const DistributedGraph& graph = get_distributed_graph(comm);
  store_neighbors(graph.sources, graph.source_weights, maxindegree, "maxindegree", sources, sourceweights);
  store_neighbors(graph.destinations, graph.destination_weights, maxoutdegree, "maxoutdegree", destinations,
                  destweights);
}

}  // namespace
}  // namespace weft::api

#include "entries/topologies.inc"
