// Connected components and PageRank on the irregular exchange. Vertex v is owned by rank v % ranks.
#include <algorithm>
#include <cstdio>
#include <vector>
#include <weft/mpi.hpp>

namespace mpi = weft::mpi;

namespace {

using Vertex = std::int64_t;

// The same scattered edges whatever the number of ranks: none, one or two from each vertex.
std::vector<Vertex> get_targets(Vertex vertex, Vertex vertices) {
  std::vector<Vertex> targets(vertex * vertex % 7 / 2);
  for (Vertex edge = 0; Vertex & target : targets)
    target = (vertex * vertex * 31 + vertex * 17 + edge++ * 101) % vertices;
  return targets;
}

class Graph {
 public:
  Graph(const mpi::Communicator& comm, Vertex vertices) : comm_(comm), vertices_(vertices) {
    for (Vertex vertex = comm.rank(); vertex < vertices; vertex += comm.size())
      targets_.push_back(get_targets(vertex, vertices));
  }

  // Labels each local vertex with the least vertex of its component. Only labels that changed are sent.
  std::vector<Vertex> components() const {
    const std::vector<std::vector<Vertex>> neighbours = get_undirected_edges();
    std::vector<Vertex> labels(targets_.size());
    for (std::size_t i = 0; i < labels.size(); ++i) labels[i] = get_vertex(i);
    std::vector<bool> changed(labels.size(), true);
    while (true) {
      const auto received = send_along_edges(neighbours, changed, labels);
      if (received.total == 0) return labels;
      changed.assign(labels.size(), false);
      const auto& [vertices, candidates] = received.arrays;
      for (std::size_t item = 0; item < received.size(); ++item) {
        const std::size_t i = get_local_index(vertices[item]);
        if (candidates[item] >= labels[i]) continue;
        labels[i] = candidates[item];
        changed[i] = true;
      }
    }
  }

  // The rank of each local vertex. A vertex without edges shares its rank with all.
  std::vector<double> page_rank(int steps, double damping) const {
    const auto count = static_cast<double>(vertices_);
    std::vector<double> weights(targets_.size(), 1 / count);
    for (int step = 0; step < steps; ++step) {
      double dangling_weight = 0;
      for (std::size_t i = 0; i < weights.size(); ++i) {
        if (targets_[i].empty()) dangling_weight += weights[i];
        if (!targets_[i].empty()) weights[i] /= static_cast<double>(targets_[i].size());
      }
      const auto received = send_along_edges(targets_, std::vector<bool>(weights.size(), true), weights);
      weights.assign(weights.size(), (1 - damping + damping * mpi::sum(comm_, dangling_weight)) / count);
      const auto& [vertices, shares] = received.arrays;
      for (std::size_t item = 0; item < received.size(); ++item)
        weights[get_local_index(vertices[item])] += damping * shares[item];
    }
    return weights;
  }

  Vertex get_vertex(std::size_t slot) const {
    return static_cast<Vertex>(slot) * comm_.size() + comm_.rank();
  }

 private:
  std::size_t get_local_index(Vertex vertex) const { return static_cast<std::size_t>(vertex / comm_.size()); }

  // Each selected vertex sends its value along its edges.
  template <class T>
  mpi::Received<Vertex, T> send_along_edges(const std::vector<std::vector<Vertex>>& edges,
                                            const std::vector<bool>& selected,
                                            const std::vector<T>& values) const {
    std::vector<int> owners;
    std::vector<Vertex> vertices;
    std::vector<T> messages;
    for (std::size_t i = 0; i < edges.size(); ++i) {
      if (!selected[i]) continue;
      for (const Vertex target : edges[i]) {
        owners.push_back(static_cast<int>(target % comm_.size()));
        vertices.push_back(target);
        messages.push_back(values[i]);
      }
    }
    return mpi::exchange(comm_, owners, vertices, messages);
  }

  std::vector<std::vector<Vertex>> get_undirected_edges() const {
    std::vector<Vertex> names(targets_.size());
    for (std::size_t i = 0; i < names.size(); ++i) names[i] = get_vertex(i);
    const auto [heads, tails] =
        send_along_edges(targets_, std::vector<bool>(names.size(), true), names).arrays;
    std::vector<std::vector<Vertex>> neighbours = targets_;
    for (std::size_t edge = 0; edge < heads.size(); ++edge)
      neighbours[get_local_index(heads[edge])].push_back(tails[edge]);
    return neighbours;
  }

  mpi::Communicator comm_;
  Vertex vertices_;
  std::vector<std::vector<Vertex>> targets_;
};

}  // namespace

int main() {
  const mpi::Environment environment;
  const mpi::Communicator world;
  const Graph graph(world, 1000);
  const std::vector<Vertex> labels = graph.components();
  const std::vector<double> weights = graph.page_rank(20, 0.85);

  int roots = 0;
  for (std::size_t i = 0; i < labels.size(); ++i) roots += labels[i] == graph.get_vertex(i);
  const int components = mpi::sum(world, roots);
  const auto best = std::max_element(weights.begin(), weights.end());
  const auto top =
      mpi::arg_max(world, best != weights.end() ? *best : 0, graph.get_vertex(best - weights.begin()));
  if (world.rank() == 0)
    std::printf("%d components; vertex %d ranks first, at %.6f\n", components, static_cast<int>(top.index),
                top.value);
  return 0;
}
