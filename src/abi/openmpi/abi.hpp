// How Open MPI's ABI spells handles and statuses.
//
// A predefined handle is the address of an object, which a program may have moved by copy relocation. So the
// object holds its own id, whose low byte is its Fortran number. Any other handle is an id with a tag bit.
#pragma once

#include <cstdint>
#include <type_traits>

#include "base/count.hpp"
#include "mpi_definitions.h"

namespace weft::api::abi {

inline constexpr std::uint32_t last_predefined_id = 0xffff;

// Tells the predefined handles of one kind apart.
constexpr std::uint8_t get_predefined_slot(std::uint32_t id) { return static_cast<std::uint8_t>(id); }

inline std::uint32_t to_id(int keyval) { return static_cast<std::uint32_t>(keyval); }
inline std::uint32_t to_id(const void* handle) {
  const auto bits = reinterpret_cast<std::uintptr_t>(handle);
  if (bits % 2 != 0) return static_cast<std::uint32_t>(bits / 2);
  return bits > last_predefined_id ? *static_cast<const std::uint32_t*>(handle) : 0;
}

// Null if there is none with this Fortran number.
template <class Handle>
Handle get_predefined_handle(std::uint8_t number);

template <class Handle>
Handle to_handle(std::uint32_t id) {
  if constexpr (std::is_pointer_v<Handle>) {
    if (id <= last_predefined_id) [[unlikely]]
      return get_predefined_handle<Handle>(get_predefined_slot(id));
    return reinterpret_cast<Handle>(std::uintptr_t{id} * 2 + 1);
  } else {
    return static_cast<Handle>(id);
  }
}

template <class Handle>
int to_fortran_number(Handle handle) {
  const std::uint32_t id = to_id(handle);
  return id <= last_predefined_id ? get_predefined_slot(id) : static_cast<int>(id);
}

inline Count get_size(const MPI_Status& status) { return status.weft_size; }
inline bool is_cancelled(const MPI_Status& status) { return status.weft_cancelled != 0; }
inline void store(MPI_Status& status, Count size, bool cancelled) {
  status.weft_cancelled = cancelled ? 1 : 0;
  status.weft_size = size;
}

}  // namespace weft::api::abi
