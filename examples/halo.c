// Exchanges the halos of a periodic 3-D grid with subarray datatypes, checks every ghost cell, and prints the
// speed.
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>

enum { cells = 64, side = cells + 2, steps = 200 };  // each rank has cells^3, and one layer of ghosts

static double grid[side][side][side];
static int dims[3], coords[3];

// What the cell at a local index must hold: its global position, with the grid wrapped around.
static double get_expected_value(const int index[3], int step) {
  double position = 0;
  for (int axis = 0; axis < 3; ++axis) {
    const int length = dims[axis] * cells;
    position = position * length + (coords[axis] * cells + index[axis] - 1 + length) % length;
  }
  return position + step;
}

// Whole planes, ghosts included, so that exchanging one axis after another fills edges and corners too.
static MPI_Datatype create_plane_type(int axis, int index) {
  int sizes[3] = {side, side, side}, subsizes[3] = {side, side, side}, starts[3] = {0, 0, 0};
  subsizes[axis] = 1;
  starts[axis] = index;
  MPI_Datatype type;
  MPI_Type_create_subarray(3, sizes, subsizes, starts, MPI_ORDER_C, MPI_DOUBLE, &type);
  MPI_Type_commit(&type);
  return type;
}

static void fill_interior(int step) {
  int i[3];
  for (i[0] = 1; i[0] <= cells; ++i[0])
    for (i[1] = 1; i[1] <= cells; ++i[1])
      for (i[2] = 1; i[2] <= cells; ++i[2]) grid[i[0]][i[1]][i[2]] = get_expected_value(i, step);
}

static long count_mismatches(int step) {
  long mismatch_count = 0;
  int i[3];
  for (i[0] = 0; i[0] < side; ++i[0])
    for (i[1] = 0; i[1] < side; ++i[1])
      for (i[2] = 0; i[2] < side; ++i[2])
        mismatch_count += grid[i[0]][i[1]][i[2]] != get_expected_value(i, step);
  return mismatch_count;
}

int main(int argc, char** argv) {
  MPI_Init(&argc, &argv);
  int rank, ranks, periodic[3] = {1, 1, 1};
  MPI_Comm torus;
  MPI_Comm_size(MPI_COMM_WORLD, &ranks);
  MPI_Dims_create(ranks, 3, dims);
  MPI_Cart_create(MPI_COMM_WORLD, 3, dims, periodic, 1, &torus);
  MPI_Comm_rank(torus, &rank);
  MPI_Cart_coords(torus, rank, 3, coords);

  enum { low_ghost, low_face, high_face, high_ghost, planes };
  const int positions[planes] = {0, 1, cells, cells + 1};
  MPI_Datatype types[3][planes];
  int below[3], above[3];
  for (int axis = 0; axis < 3; ++axis) {
    MPI_Cart_shift(torus, axis, 1, &below[axis], &above[axis]);
    for (int p = 0; p < planes; ++p) types[axis][p] = create_plane_type(axis, positions[p]);
  }

  long mismatch_count = 0;
  double seconds = 0;
  for (int pass = 0; pass < 2; ++pass) {  // the first warms up
    fill_interior(pass);
    MPI_Barrier(torus);
    seconds = -MPI_Wtime();
    for (int step = 0; step < steps; ++step) {
      for (int axis = 0; axis < 3; ++axis) {
        const MPI_Datatype* type = types[axis];
        MPI_Sendrecv(grid, 1, type[high_face], above[axis], 0, grid, 1, type[low_ghost], below[axis], 0,
                     torus, MPI_STATUS_IGNORE);
        MPI_Sendrecv(grid, 1, type[low_face], below[axis], 1, grid, 1, type[high_ghost], above[axis], 1,
                     torus, MPI_STATUS_IGNORE);
      }
    }
    seconds += MPI_Wtime();
    mismatch_count += count_mismatches(pass);
  }
  MPI_Allreduce(MPI_IN_PLACE, &mismatch_count, 1, MPI_LONG, MPI_SUM, torus);
  MPI_Allreduce(MPI_IN_PLACE, &seconds, 1, MPI_DOUBLE, MPI_MAX, torus);

  if (rank == 0) {
    const double bytes = 6.0 * side * side * sizeof(double) * ranks;
    printf("%d ranks in a %d x %d x %d torus, %d^3 cells each\n", ranks, dims[0], dims[1], dims[2], cells);
    printf("%.1f microseconds per halo exchange, %.2f GB/s in all\n", seconds / steps * 1e6,
           bytes * steps / seconds / 1e9);
    if (mismatch_count == 0)
      puts("every cell is correct");
    else
      printf("%ld cells are WRONG\n", mismatch_count);
  }
  for (int axis = 0; axis < 3; ++axis)
    for (int p = 0; p < planes; ++p) MPI_Type_free(&types[axis][p]);
  MPI_Comm_free(&torus);
  MPI_Finalize();
  return mismatch_count == 0 ? EXIT_SUCCESS : EXIT_FAILURE;
}
