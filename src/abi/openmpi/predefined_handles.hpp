// Defines get_predefined_handle, for libmpi and for the Fortran library, which inlines it.
#pragma once

#include <array>
#include <cstdint>
#include <type_traits>

#include "abi.hpp"

namespace weft::api::abi {

// The objects of one kind, by Fortran number.
template <class Handle>
constexpr std::array<void*, 256> predefined_objects = [] {
  std::array<void*, 256> objects{};
#define OBJECT(Type, symbol, NUMBER) \
  if (std::is_same_v<Handle, Type>) objects[NUMBER] = &(symbol);
#include "objects.inc"
#undef OBJECT
  return objects;
}();

template <class Handle>
Handle get_predefined_handle(std::uint8_t number) {
  return static_cast<Handle>(predefined_objects<Handle>[number]);
}

}  // namespace weft::api::abi
