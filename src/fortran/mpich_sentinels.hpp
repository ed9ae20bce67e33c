// MPICH's sentinels: the common blocks of sentinels.inc, and the variables of mpi_f08. The standard ABI
// leaves them to the implementation, and has the same.
#pragma once

#include <array>

#include "mpi.h"

namespace weft::fortran {

struct BufferSentinels {
  int bottom, in_place;
  MPI_Status status_ignore;
};
struct ArraySentinels {
  MPI_Status statuses_ignore;
  int errcodes_ignore;
};
struct StringSentinels {
  char argvs_null, argv_null;
};

#pragma GCC visibility push(default)
extern "C" {
extern BufferSentinels mpipriv1_;
extern ArraySentinels mpipriv2_;
extern StringSentinels mpiprivc_;
extern int mpif_unweighted __asm__("mpifcmb5_");
extern int mpif_weights_empty __asm__("mpifcmb9_");
extern int mpif_buffer_automatic __asm__("mpifcmba_");

extern int f08_bottom __asm__("MPIR_F08_MPI_BOTTOM");
extern int f08_in_place __asm__("MPIR_F08_MPI_IN_PLACE");
extern MPI_Status f08_status_ignore __asm__("MPIR_F08_MPI_STATUS_IGNORE_OBJ");
extern MPI_Status f08_statuses_ignore __asm__("MPIR_F08_MPI_STATUSES_IGNORE_OBJ");
extern int f08_buffer_automatic __asm__("__mpi_f08_link_constants_MOD_mpi_buffer_automatic");
extern int f08_unweighted __asm__("__mpi_f08_link_constants_MOD_mpi_unweighted");
extern int f08_weights_empty __asm__("__mpi_f08_link_constants_MOD_mpi_weights_empty");
extern int f08_errcodes_ignore __asm__("__mpi_f08_link_constants_MOD_mpi_errcodes_ignore");
extern char f08_argv_null __asm__("__mpi_f08_link_constants_MOD_mpi_argv_null");
extern char f08_argvs_null __asm__("__mpi_f08_link_constants_MOD_mpi_argvs_null");
}
#pragma GCC visibility pop

constexpr std::array<const void*, 2> bottom{&mpipriv1_.bottom, &f08_bottom};
constexpr std::array<const void*, 2> in_place{&mpipriv1_.in_place, &f08_in_place};
constexpr std::array<const void*, 2> automatic_buffer{&mpif_buffer_automatic, &f08_buffer_automatic};
constexpr std::array<const void*, 2> unweighted{&mpif_unweighted, &f08_unweighted};
constexpr std::array<const void*, 2> empty_weights{&mpif_weights_empty, &f08_weights_empty};
constexpr std::array<const void*, 2> ignored_errcodes{&mpipriv2_.errcodes_ignore, &f08_errcodes_ignore};
constexpr std::array<const void*, 4> ignored_statuses{&mpipriv1_.status_ignore, &mpipriv2_.statuses_ignore,
                                                      &f08_status_ignore, &f08_statuses_ignore};
constexpr std::array<const void*, 4> null_arguments{&mpiprivc_.argv_null, &mpiprivc_.argvs_null,
                                                    &f08_argv_null, &f08_argvs_null};

// What mpi_f08 returns when it detaches MPI_BUFFER_AUTOMATIC.
constexpr void* detached_automatic_buffer = &f08_buffer_automatic;

}  // namespace weft::fortran
