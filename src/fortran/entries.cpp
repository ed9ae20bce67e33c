// The entry points that take no descriptors: all of mpif.h and the mpi module, and much or all of mpi_f08.
#include "fortran/adapters.hpp"
#include "fortran/symbols.hpp"

// Generated for each ABI.
#include "entries.inc"
