// The constants that Fortran passes by address. The ABI's header lists the addresses that each may have.
//
// A program has its own copy of each variable, which the loader must be free to use in place of the
// library's.
#pragma once

#include <array>
#include <cstddef>
#include <tuple>

#include "mpi.h"

#ifdef WEFT_ABI_OPENMPI
#include "fortran/openmpi_sentinels.hpp"
#else
#include "fortran/mpich_sentinels.hpp"
#endif

namespace weft::fortran {

template <std::size_t count>
[[gnu::always_inline]] inline bool is_one_of(const void* address,
                                             const std::array<const void*, count>& list) {
  return std::apply([&](auto... sentinels) { return ((address == sentinels) || ...); }, list);
}

inline void* convert_buffer(void* buffer) {
  if (is_one_of(buffer, bottom)) return MPI_BOTTOM;
  if (is_one_of(buffer, in_place)) return MPI_IN_PLACE;
  return is_one_of(buffer, automatic_buffer) ? MPI_BUFFER_AUTOMATIC : buffer;
}

inline MPI_Status* convert_status(MPI_Status* status) {
  return is_one_of(status, ignored_statuses) ? MPI_STATUS_IGNORE : status;
}

inline int* convert_weights(int* weights) {
  if (is_one_of(weights, unweighted)) return MPI_UNWEIGHTED;
  return is_one_of(weights, empty_weights) ? MPI_WEIGHTS_EMPTY : weights;
}

inline int* convert_errcodes(int* codes) {
  return is_one_of(codes, ignored_errcodes) ? MPI_ERRCODES_IGNORE : codes;
}

}  // namespace weft::fortran
