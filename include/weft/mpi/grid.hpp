// Cartesian grids of ranks.
#pragma once

#include <weft/mpi/communicator.hpp>

namespace weft::mpi {

struct Axis {
  int extent = 0;  // 0 lets MPI choose
  bool periodic = false;
};

struct Shift {
  int source, destination;  // no_rank beyond a nonperiodic boundary
};

class Grid : public Communicator {
 public:
  // Collective. Ranks outside the grid get a null communicator.
  Grid(const Communicator& parent, const std::vector<Axis>& axes, bool reorder = false)
      : Grid(create(parent, axes, reorder)) {}

  int dimensions() const { return static_cast<int>(extents_.size()); }
  const std::vector<int>& extents() const { return extents_; }
  bool periodic(int axis) const { return periods_.at(static_cast<std::size_t>(axis)) != 0; }
  const std::vector<int>& coordinates() const { return coordinates_; }

  std::vector<int> coordinates(int rank) const {
    std::vector<int> found(extents_.size());
    detail::call(MPI_Cart_coords, native(), rank, dimensions(), found.data());
    return found;
  }

  int rank_at(const std::vector<int>& coordinates) const {
    detail::require_count("coordinates", std::ssize(coordinates), dimensions());
    int rank = no_rank;
    detail::call(MPI_Cart_rank, native(), coordinates.data(), &rank);
    return rank;
  }

  Shift shift(int axis, int distance = 1) const {
    Shift found{};
    detail::call(MPI_Cart_shift, native(), axis, distance, &found.source, &found.destination);
    return found;
  }

  // Collective. The grid of the ranks that differ from this one only along these axes.
  Grid sub(const std::vector<int>& axes) const {
    std::vector<int> retained(extents_.size());
    for (const int axis : axes) {
      if (axis < 0 || axis >= dimensions())
        detail::fail(MPI_ERR_DIMS, "axis is ", axis, ", but the grid has ", dimensions());
      retained[static_cast<std::size_t>(axis)] = 1;
    }
    return Grid(derive(MPI_Cart_sub, retained.data()));
  }

 private:
  explicit Grid(Communicator cartesian) : Communicator(std::move(cartesian)) {
    if (!*this) return;
    int count = 0;
    detail::call(MPI_Cartdim_get, native(), &count);
    extents_ = periods_ = coordinates_ = std::vector<int>(static_cast<std::size_t>(count));
    detail::call(MPI_Cart_get, native(), count, extents_.data(), periods_.data(), coordinates_.data());
  }

  static Communicator create(const Communicator& parent, const std::vector<Axis>& axes, bool reorder) {
    std::vector<int> extents, periods;
    bool open = false;
    for (const Axis& axis : axes) {
      extents.push_back(axis.extent);
      periods.push_back(axis.periodic);
      open |= axis.extent == 0;
    }
    const int count = detail::narrow<int>(std::ssize(axes));
    if (open) detail::call(MPI_Dims_create, parent.size(), count, extents.data());
    MPI_Comm created = MPI_COMM_NULL;
    detail::call(MPI_Cart_create, parent.native(), count, extents.data(), periods.data(), reorder, &created);
    return adopt(created);
  }

  std::vector<int> extents_, periods_, coordinates_;
};

}  // namespace weft::mpi
