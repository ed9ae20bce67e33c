// How the MPICH ABI spells handles and statuses.
#pragma once

#include "abi/numbered_handles.hpp"
#include "base/count.hpp"
#include "mpi_definitions.h"

namespace weft::api::abi {

// Tells the predefined handles of one kind apart.
constexpr std::uint8_t get_predefined_slot(std::uint32_t id) {
  return static_cast<std::uint8_t>(id ^ id >> 24);
}

inline Count get_size(const MPI_Status& status) {
  return static_cast<std::uint32_t>(status.weft_size_low) |
         Count{static_cast<std::uint32_t>(status.weft_size_high_and_cancelled) >> 1} << 32;
}
inline bool is_cancelled(const MPI_Status& status) { return (status.weft_size_high_and_cancelled & 1) != 0; }
inline void store(MPI_Status& status, Count size, bool cancelled) {
  status.weft_size_low = static_cast<int>(size);
  status.weft_size_high_and_cancelled = static_cast<int>(size >> 32 << 1) | (cancelled ? 1 : 0);
}

}  // namespace weft::api::abi
