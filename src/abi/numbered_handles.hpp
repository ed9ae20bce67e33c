// For the ABIs in which a handle, be it an int or a pointer, is its own 32-bit id and its own Fortran number.
#pragma once

#include <cstdint>
#include <type_traits>

namespace weft::api::abi {

inline std::uint32_t to_id(int handle) { return static_cast<std::uint32_t>(handle); }
inline std::uint32_t to_id(const void* handle) {
  const auto bits = reinterpret_cast<std::uintptr_t>(handle);
  return bits >> 32 == 0 ? static_cast<std::uint32_t>(bits) : 0;
}

template <class Handle>
Handle to_handle(std::uint32_t id) {
  if constexpr (std::is_pointer_v<Handle>) {
    return reinterpret_cast<Handle>(std::uintptr_t{id});
  } else {
    return static_cast<Handle>(id);
  }
}

template <class Handle>
int to_fortran_number(Handle handle) {
  return static_cast<int>(to_id(handle));
}

}  // namespace weft::api::abi
