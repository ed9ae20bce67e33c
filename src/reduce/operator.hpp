// The predefined operations. Device kernels include this file too.
#pragma once

#include <cstdint>

namespace weft {

enum class Operator : std::uint8_t {
  sum,
  prod,
  max,
  min,
  land,
  lor,
  lxor,
  band,
  bor,
  bxor,
  maxloc,
  minloc,
  replace,  // returns the right operand
  no_op,    // returns the left operand
  user,
};

}  // namespace weft
