// This file is part of libmpi, where profilers in C expect these variables.
#include "fortran/openmpi_sentinels.hpp"

namespace weft::fortran {

int mpi_fortran_bottom_, mpi_fortran_in_place_, mpi_fortran_errcodes_ignore_;
int mpi_fortran_unweighted_, mpi_fortran_weights_empty_;
int mpi_fortran_status_ignore_[MPI_F_STATUS_SIZE], mpi_fortran_statuses_ignore_[MPI_F_STATUS_SIZE];
char mpi_fortran_argv_null_, mpi_fortran_argvs_null_;

namespace {

// C code that is called from Fortran compares statuses with these.
[[gnu::constructor]] void export_status_sentinels() {
  MPI_F_STATUS_IGNORE = mpi_fortran_status_ignore_;
  MPI_F_STATUSES_IGNORE = mpi_fortran_statuses_ignore_;
  MPI_F08_STATUS_IGNORE = reinterpret_cast<MPI_F08_status*>(mpi_fortran_status_ignore_);
  MPI_F08_STATUSES_IGNORE = reinterpret_cast<MPI_F08_status*>(mpi_fortran_statuses_ignore_);
}

}  // namespace
}  // namespace weft::fortran
