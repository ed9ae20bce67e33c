// The entry points of mpi_f08 that take buffers, as descriptors.
#include "fortran/arguments.hpp"
#include "fortran/buffer_converter.hpp"
#include "fortran/kind_check.hpp"
#include "fortran/symbols.hpp"

#pragma GCC visibility push(default)
namespace weft::fortran {
extern "C" {

[[gnu::weak]] void mpi_sizeof_f08ts_(const Descriptor* x, int* size, int* ierror) {
  *size = static_cast<int>(x->declared_size);
  store_error(ierror, MPI_SUCCESS);
}
WEFT_ALIAS(mpi_sizeof_f08ts_, pmpi_sizeof_f08ts_);
}
}  // namespace weft::fortran
#pragma GCC visibility pop

#include "descriptor_entries.inc"
