#include "fortran/mpich_sentinels.hpp"

namespace weft::fortran {

// The linker warns if a compiler aligns a common block more strictly than the library has.
constexpr int max_vector_alignment = 64;

alignas(max_vector_alignment) BufferSentinels mpipriv1_;
alignas(max_vector_alignment) ArraySentinels mpipriv2_;
alignas(max_vector_alignment) StringSentinels mpiprivc_;
alignas(max_vector_alignment) int mpif_unweighted, mpif_weights_empty, mpif_buffer_automatic;

alignas(max_vector_alignment) MPI_Status f08_status_ignore, f08_statuses_ignore;
int f08_bottom, f08_in_place, f08_buffer_automatic, f08_unweighted, f08_weights_empty, f08_errcodes_ignore;
char f08_argv_null, f08_argvs_null;

#ifdef WEFT_ABI_MPICH
namespace {

// C code that is called from Fortran compares statuses with these.
[[gnu::constructor]] void export_status_sentinels() {
  MPI_F_STATUS_IGNORE = reinterpret_cast<MPI_Fint*>(&mpipriv1_.status_ignore);
  MPI_F_STATUSES_IGNORE = reinterpret_cast<MPI_Fint*>(&mpipriv2_.statuses_ignore);
  MPI_F08_STATUS_IGNORE = reinterpret_cast<MPI_F08_status*>(&f08_status_ignore);
  MPI_F08_STATUSES_IGNORE = reinterpret_cast<MPI_F08_status*>(&f08_statuses_ignore);
}

}  // namespace
#endif

}  // namespace weft::fortran
