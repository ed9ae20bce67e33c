// Open MPI's sentinels, which its three bindings share.
#pragma once

#include <array>

#include "mpi.h"

namespace weft::fortran {

#pragma GCC visibility push(default)
extern "C" {
extern int mpi_fortran_bottom_, mpi_fortran_in_place_, mpi_fortran_errcodes_ignore_;
extern int mpi_fortran_unweighted_, mpi_fortran_weights_empty_;
extern int mpi_fortran_status_ignore_[MPI_F_STATUS_SIZE], mpi_fortran_statuses_ignore_[MPI_F_STATUS_SIZE];
extern char mpi_fortran_argv_null_, mpi_fortran_argvs_null_;
}
#pragma GCC visibility pop

constexpr std::array<const void*, 1> bottom{&mpi_fortran_bottom_};
constexpr std::array<const void*, 1> in_place{&mpi_fortran_in_place_};
constexpr std::array<const void*, 1> unweighted{&mpi_fortran_unweighted_};
constexpr std::array<const void*, 1> empty_weights{&mpi_fortran_weights_empty_};
constexpr std::array<const void*, 1> ignored_errcodes{&mpi_fortran_errcodes_ignore_};
constexpr std::array<const void*, 2> ignored_statuses{mpi_fortran_status_ignore_,
                                                      mpi_fortran_statuses_ignore_};
constexpr std::array<const void*, 2> null_arguments{&mpi_fortran_argv_null_, &mpi_fortran_argvs_null_};

// Open MPI's bindings predate MPI_BUFFER_AUTOMATIC.
constexpr std::array<const void*, 0> automatic_buffer{};
constexpr void* detached_automatic_buffer = nullptr;

}  // namespace weft::fortran
