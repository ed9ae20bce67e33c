// A Jacobi solver that survives the loss of ranks. Run it with `mpiexec --with-ft ulfm`, and kill some.
//
// The ranks share the cells of a rod whose ends are held at 0 and 1. At intervals, all take a copy of the
// whole state as a checkpoint. After a failure, the survivors divide the rod again, and repeat from the
// checkpoint.
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>

#include <mpi-ext.h>

enum { cell_count = 1000, steps_per_checkpoint = 50 };

// Elements 0 and cell_count + 1 are the ends.
typedef struct {
  double cells[cell_count + 2];
} Rod;

static void relax(Rod* rod, int begin, int end) {
  double left = rod->cells[begin - 1];
  for (int i = begin; i < end; ++i) {
    const double previous = rod->cells[i];
    rod->cells[i] = (left + rod->cells[i + 1]) / 2;
    left = previous;
  }
}

static int get_first_cell(int rank, int rank_count) { return 1 + cell_count * rank / rank_count; }

// Advances the rod to the next checkpoint. Returns the first error, and the rod is then unusable.
static int advance(Rod* rod, MPI_Comm comm) {
  int rank = 0, rank_count = 0, code = MPI_SUCCESS;
  MPI_Comm_rank(comm, &rank);
  MPI_Comm_size(comm, &rank_count);
  const int begin = get_first_cell(rank, rank_count), end = get_first_cell(rank + 1, rank_count);
  const int left = rank > 0 ? rank - 1 : MPI_PROC_NULL,
            right = rank + 1 < rank_count ? rank + 1 : MPI_PROC_NULL;
  double* cells = rod->cells;
  for (int step = 0; step < steps_per_checkpoint && code == MPI_SUCCESS; ++step) {
    code = MPI_Sendrecv(&cells[begin], 1, MPI_DOUBLE, left, 0, &cells[end], 1, MPI_DOUBLE, right, 0, comm,
                        MPI_STATUS_IGNORE);
    if (code != MPI_SUCCESS) break;
    code = MPI_Sendrecv(&cells[end - 1], 1, MPI_DOUBLE, right, 0, &cells[begin - 1], 1, MPI_DOUBLE, left, 0,
                        comm, MPI_STATUS_IGNORE);
    relax(rod, begin, end);
  }
  if (code != MPI_SUCCESS) return code;

  int counts[cell_count], offsets[cell_count];
  for (int other = 0; other < rank_count; ++other) {
    offsets[other] = get_first_cell(other, rank_count);
    counts[other] = get_first_cell(other + 1, rank_count) - offsets[other];
  }
  return MPI_Allgatherv(MPI_IN_PLACE, 0, MPI_DOUBLE, cells, counts, offsets, MPI_DOUBLE, comm);
}

// An error reaches only some ranks. Revoking releases the others, and the agreement gives all the same
// outcome.
static int try_advance(Rod* rod, MPI_Comm comm) {
  int has_succeeded = advance(rod, comm) == MPI_SUCCESS;
  if (!has_succeeded) MPIX_Comm_revoke(comm);
  return MPIX_Comm_agree(comm, &has_succeeded) == MPI_SUCCESS && has_succeeded;
}

int main(int argc, char** argv) {
  const int checkpoint_count = argc > 1 ? (int)strtol(argv[1], NULL, 10) : 20000;
  static Rod checkpoint = {.cells[cell_count + 1] = 1}, serial = {.cells[cell_count + 1] = 1};
  MPI_Comm comm = MPI_COMM_WORLD;
  int rank_count = 0;
  MPI_Init(&argc, &argv);
  MPI_Comm_set_errhandler(comm, MPI_ERRORS_RETURN);
  MPI_Comm_size(comm, &rank_count);
  if (rank_count > cell_count) MPI_Abort(comm, 1);
  printf("started\n");

  for (int finished_count = 0; finished_count < checkpoint_count;) {
    Rod rod = checkpoint;
    if (try_advance(&rod, comm)) {
      checkpoint = rod;
      ++finished_count;
      continue;
    }
    MPI_Comm survivors;
    MPIX_Comm_shrink(comm, &survivors);
    if (comm != MPI_COMM_WORLD) MPI_Comm_free(&comm);
    comm = survivors;
  }

  for (int step = 0; step < checkpoint_count * steps_per_checkpoint; ++step)
    relax(&serial, 1, cell_count + 1);
  int mismatch_count = 0;
  for (int i = 1; i <= cell_count; ++i) mismatch_count += checkpoint.cells[i] != serial.cells[i];
  MPI_Comm_size(comm, &rank_count);
  printf("%d ranks finished, and %d cells differ from the serial result\n", rank_count, mismatch_count);
  if (comm != MPI_COMM_WORLD) MPI_Comm_free(&comm);
  MPI_Finalize();
  return mismatch_count != 0;
}
