// The handle that a reduction function or an error handler gets by address.
#pragma once

#include "abi.hpp"

namespace weft::api {

enum class Language { c, fortran };

template <class Handle>
class CallbackHandle {
 public:
  explicit CallbackHandle(Handle handle) : handle_(handle) {}

  // For Fortran, the result points to an integer.
  Handle* get_address(Language language) {
    if (language == Language::c) return &handle_;
    number_ = abi::to_fortran_number(handle_);
    return reinterpret_cast<Handle*>(&number_);
  }

 private:
  Handle handle_;
  int number_ = 0;
};

}  // namespace weft::api
