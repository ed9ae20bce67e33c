#pragma once

#include "base/error.hpp"

namespace weft::io {

// The class of each error in a view's datatypes, on which implementations disagree.
struct ViewErrorClasses {
  ErrorClass partial_filetype = ErrorClass::type;  // its size is not a multiple of the etype's
  ErrorClass negative_displacement = ErrorClass::type;
  ErrorClass decreasing_displacement = ErrorClass::type;
  ErrorClass partial_buffer = ErrorClass::type;  // an access's size is not a multiple of the etype's
};

}  // namespace weft::io
