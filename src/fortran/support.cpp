// What programs import besides the entry points: the predefined callbacks, and the entities of the peers'
// modules. generate/support.py gives these functions their exported names.
#include <cstddef>
#include <cstring>

#include "fortran/arguments.hpp"
#include "fortran/symbols.hpp"

namespace weft::fortran {

// gfortran's description of a derived type.
struct VirtualTable {
  int hash;
  std::size_t size;
  const VirtualTable* parent;
  const void* default_value;
  void (*copy)(const void* from, void* to);
  AnyProcedure* finalize_and_deallocate[2];
};

namespace {

template <class Integer>
void duplicate_attribute(const Integer* value_in, Integer* value_out, int* flag, int* ierror) {
  *value_out = *value_in;
  *flag = 1;
  *ierror = MPI_SUCCESS;
}

void store_size(int bytes, int* size, int* ierror) {
  *size = bytes;
  store_error(ierror, MPI_SUCCESS);
}

}  // namespace

extern "C" {

void weft_duplicate_integer(int*, int*, void*, int* value_in, int* value_out, int* flag, int* ierror) {
  duplicate_attribute(value_in, value_out, flag, ierror);
}
void weft_duplicate_address(int*, int*, void*, MPI_Aint* value_in, MPI_Aint* value_out, int* flag,
                            int* ierror) {
  duplicate_attribute(value_in, value_out, flag, ierror);
}
void weft_copy_nothing(int*, int*, void*, void*, void*, int* flag, int* ierror) {
  *flag = 0;
  *ierror = MPI_SUCCESS;
}
void weft_delete_nothing(int*, int*, void*, void*, int* ierror) { *ierror = MPI_SUCCESS; }

// Only its address matters.
void weft_convert_nothing() {}

// An opaque call, which is an optimization barrier for the Fortran compiler.
void weft_do_nothing() {}

int weft_are_equal(const int* a, const int* b) { return *a == *b ? 1 : 0; }
int weft_are_unequal(const int* a, const int* b) { return *a != *b ? 1 : 0; }
int weft_get_handle(int handle) { return handle; }

void weft_assign_status(void* to, const void* from) { std::memmove(to, from, sizeof(MPI_Status)); }
void weft_convert_status(const void* from, void* to, int* ierror) {
  weft_assign_status(to, from);
  store_error(ierror, MPI_SUCCESS);
}

// The specific procedures of MPI_Sizeof.
void weft_get_size_1(void*, int* size, int* ierror) { store_size(1, size, ierror); }
void weft_get_size_2(void*, int* size, int* ierror) { store_size(2, size, ierror); }
void weft_get_size_4(void*, int* size, int* ierror) { store_size(4, size, ierror); }
void weft_get_size_8(void*, int* size, int* ierror) { store_size(8, size, ierror); }
void weft_get_size_16(void*, int* size, int* ierror) { store_size(16, size, ierror); }
void weft_get_size_32(void*, int* size, int* ierror) { store_size(32, size, ierror); }
}

}  // namespace weft::fortran

#include "support.inc"
