#include "comm/topology/cartesian.hpp"

#include "comm/constructors.hpp"

namespace weft {
namespace {

// The coordinate itself, wrapped if the dimension is periodic; negative if it is off the grid.
Count wrap_coordinate(Cartesian::Dimension dimension, Count coordinate) {
  if (!dimension.periodic) return coordinate < dimension.size ? coordinate : -1;
  return (coordinate % dimension.size + dimension.size) % dimension.size;
}

Ref<Communicator> set_grid(Ref<Communicator> comm, std::vector<Cartesian::Dimension> dimensions) {
  if (comm) comm->topology = make<Cartesian>(std::move(dimensions), comm->get_rank());
  return comm;
}

}  // namespace

int Cartesian::count_ranks(std::span<const int> sizes, int available) {
  Count size = 1;
  for (size_t i = 0; i < sizes.size(); ++i) {
    if (sizes[i] <= 0) fail(ErrorClass::dims, "dims[{}] is {}, which is not positive", i, sizes[i]);
    size *= sizes[i];
    if (size > available)
      fail(ErrorClass::arg, "dims needs at least {} ranks, but the communicator has {}", size, available);
  }
  return static_cast<int>(size);
}

Cartesian::Cartesian(std::vector<Dimension> grid, int rank)
    : Topology(Kind::cartesian), dimensions(std::move(grid)), rank_(rank), strides_(dimensions.size(), 1) {
  const auto count = static_cast<int>(dimensions.size());
  for (int i = count - 1; i > 0; --i) strides_[i - 1] = strides_[i] * dimensions[i].size;
  for (int i = 0; i < count; ++i) sources.insert(sources.end(), {get_neighbor(i, -1), get_neighbor(i, 1)});
  destinations = sources;
}

std::vector<int> Cartesian::get_coordinates(int rank) const {
  std::vector<int> coordinates(dimensions.size());
  for (size_t i = 0; i < dimensions.size(); ++i) coordinates[i] = rank / strides_[i] % dimensions[i].size;
  return coordinates;
}

int Cartesian::get_rank_at(std::span<const int> coordinates) const {
  Count rank = 0;
  for (size_t i = 0; i < dimensions.size(); ++i) {
    const Count coordinate = wrap_coordinate(dimensions[i], coordinates[i]);
    if (coordinate < 0) {
      fail(ErrorClass::arg, "coords[{}] is {}, but that dimension is not periodic and has the size {}", i,
           coordinates[i], dimensions[i].size);
    }
    rank += coordinate * strides_[i];
  }
  return static_cast<int>(rank);
}

int Cartesian::get_neighbor(int dimension, Count distance) const {
  const int coordinate = rank_ / strides_[dimension] % dimensions[dimension].size;
  const Count shifted = wrap_coordinate(dimensions[dimension], coordinate + distance);
  return shifted < 0 ? no_process : static_cast<int>(rank_ + (shifted - coordinate) * strides_[dimension]);
}

Ref<Communicator> create_grid(Communicator& parent, std::span<const int> sizes,
                              std::span<const int> periodic) {
  const int size = Cartesian::count_ranks(sizes, parent.size());
  std::vector<Cartesian::Dimension> dimensions(sizes.size());
  for (size_t i = 0; i < sizes.size(); ++i) dimensions[i] = {sizes[i], periodic[i] != 0};
  return set_grid(create_from_first_ranks(parent, size), std::move(dimensions));
}

Ref<Communicator> create_subgrid(Communicator& parent, const Cartesian& grid,
                                 std::span<const int> remain_dims) {
  std::vector<int> origin = grid.get_coordinates(parent.get_rank());
  std::vector<Cartesian::Dimension> dimensions;
  for (size_t i = 0; i < origin.size(); ++i) {
    if (remain_dims[i] == 0) continue;
    dimensions.push_back(grid.dimensions[i]);
    origin[i] = 0;
  }
  return set_grid(split(parent, grid.get_rank_at(origin), 0), std::move(dimensions));
}

}  // namespace weft
