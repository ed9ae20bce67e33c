// The standard ABI stands for no implementation, so it follows the standard.
#pragma once

#include "abi/behaviour_record.hpp"

namespace weft::api::abi {

inline constexpr Behaviour behaviour = {};

}  // namespace weft::api::abi
