// How the standard ABI spells handles and statuses.
#pragma once

#include <cstring>

#include "abi/numbered_handles.hpp"
#include "base/count.hpp"
#include "mpi_definitions.h"

namespace weft::api::abi {

// Tells the predefined handles of one kind apart.
constexpr std::uint8_t get_predefined_slot(std::uint32_t id) { return static_cast<std::uint8_t>(id); }

inline Count get_size(const MPI_Status& status) {
  Count size = 0;
  std::memcpy(&size, &status.MPI_internal[1], sizeof size);
  return size;
}
inline bool is_cancelled(const MPI_Status& status) { return status.MPI_internal[0] != 0; }
inline void store(MPI_Status& status, Count size, bool cancelled) {
  status.MPI_internal[0] = cancelled ? 1 : 0;
  std::memcpy(&status.MPI_internal[1], &size, sizeof size);
}

}  // namespace weft::api::abi
