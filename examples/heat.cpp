// Heat spreads through a square plate with cold edges. Each rank has a tile, and exchanges halos as views.
#include <cstdio>
#include <vector>
#include <weft/mpi.hpp>

namespace mpi = weft::mpi;

namespace {

struct Cell {
  int row, column;
  double temperature;
};

double get_initial_temperature(int row, int column) { return (row * 7 + column * 3) % 11; }

// Returns on rank 0 the cells of a plate of side x side, after some steps.
std::vector<Cell> solve(const mpi::Communicator& comm, int side, int steps) {
  const mpi::Grid grid(comm, {mpi::Axis{}, mpi::Axis{}});
  int first[2], size[2];
  for (int axis = 0; axis < 2; ++axis) {
    first[axis] = side * grid.coordinates()[axis] / grid.extents()[axis];
    size[axis] = side * (grid.coordinates()[axis] + 1) / grid.extents()[axis] - first[axis];
  }
  std::vector<double> storage(2 * (size[0] + 2) * (size[1] + 2));
  auto current = mpi::view(storage.data(), size[0] + 2, size[1] + 2);
  auto next = mpi::view(storage.data() + storage.size() / 2, size[0] + 2, size[1] + 2);
  const auto for_each_cell = [&](auto visit) {
    for (int i = 1; i <= size[0]; ++i)
      for (int j = 1; j <= size[1]; ++j) visit(i, j);
  };
  for_each_cell(
      [&](int i, int j) { current(i, j) = get_initial_temperature(first[0] + i - 1, first[1] + j - 1); });

  for (int step = 0; step < steps; ++step) {
    std::vector<mpi::Request> halos;
    for (int axis = 0; axis < 2; ++axis) {
      const auto [lower, upper] = grid.shift(axis);
      const auto band = current.slice(1 - axis, 1, size[1 - axis] + 1);  // without the corners
      halos.push_back(grid.irecv(lower, axis, band.layer(axis, 0)));
      halos.push_back(grid.irecv(upper, axis, band.layer(axis, size[axis] + 1)));
      halos.push_back(grid.isend(lower, axis, band.layer(axis, 1)));
      halos.push_back(grid.isend(upper, axis, band.layer(axis, size[axis])));
    }
    mpi::wait_all(halos);
    for_each_cell([&](int i, int j) {
      next(i, j) = 0.2 * (current(i, j) + current(i - 1, j) + current(i + 1, j) + current(i, j - 1) +
                          current(i, j + 1));
    });
    std::swap(current, next);
  }

  std::vector<Cell> cells;
  for_each_cell([&](int i, int j) { cells.push_back({first[0] + i - 1, first[1] + j - 1, current(i, j)}); });
  return mpi::gatherv(comm, cells).values;
}

}  // namespace

int main() {
  const mpi::Environment environment;
  double heat = 0;
  for (const Cell& cell : solve(mpi::world(), 64, 50)) heat += cell.temperature;
  if (mpi::world().rank() == 0) std::printf("the plate holds %.3f units of heat\n", heat);
  return 0;
}
