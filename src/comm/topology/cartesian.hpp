// Grids of ranks, in row-major order.
#pragma once

#include <span>

#include "comm/topology/topology.hpp"

namespace weft {

class Cartesian final : public Topology {
 public:
  struct Dimension {
    int size;
    bool periodic;
  };

  // The number of ranks in such a grid. Throws unless it is from 1 to `available`.
  static int count_ranks(std::span<const int> sizes, int available);

  Cartesian(std::vector<Dimension> grid, int rank);

  std::vector<int> get_coordinates(int rank) const;
  int get_rank_at(std::span<const int> coordinates) const;

  // The rank that is `distance` along a dimension from this one, or no_process.
  int get_neighbor(int dimension, Count distance) const;

  const std::vector<Dimension> dimensions;

 private:
  int rank_;
  std::vector<int> strides_;
};

// These two are collective. Ranks keep their order, and those that do not fit get null.
Ref<Communicator> create_grid(Communicator& parent, std::span<const int> sizes,
                              std::span<const int> periodic);
Ref<Communicator> create_subgrid(Communicator& parent, const Cartesian& grid, std::span<const int> kept);

}  // namespace weft
