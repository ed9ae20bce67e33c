// Conversions between Fortran's handles, which are integers, and C's.
#pragma once

#include <cstdint>
#include <memory>

#include "mpi.h"

// These must follow mpi.h, which would otherwise declare no functions.
#include "abi.hpp"
#ifdef WEFT_ABI_OPENMPI
#include "predefined_handles.hpp"
#endif

namespace weft::fortran {

template <class Handle>
Handle to_handle(int number) {
  return api::abi::to_handle<Handle>(static_cast<std::uint32_t>(number));
}

template <class Handle>
int to_number(Handle handle) {
  return api::abi::to_fortran_number(handle);
}

enum class Direction { in, out, inout };

// The initial value of an output handle. No call stores it.
template <class Handle>
Handle get_unset_handle() {
  return reinterpret_cast<Handle>(UINTPTR_MAX);
}

// A handle that C takes by address. The variable is written only if the call changes the handle, because
// it may be a constant, as in MPI_Type_commit(MPI_INTEGER).
template <class Handle, Direction direction>
class HandleSlot {
 public:
  explicit HandleSlot(int* variable)
      : variable_(variable),
        initial_(direction == Direction::out ? get_unset_handle<Handle>() : to_handle<Handle>(*variable)),
        handle_(initial_) {}
  ~HandleSlot() {
    if (direction != Direction::in && handle_ != initial_) *variable_ = to_number(handle_);
  }
  operator Handle*() { return &handle_; }

 private:
  int* variable_;
  Handle initial_, handle_;
};

// An array of handles. C reports a negative `count`.
template <class Handle, Direction direction>
class HandleArray {
 public:
  [[gnu::noinline]] HandleArray(int* numbers, std::int64_t count) : numbers_(numbers), count_(count) {
    if (count > inline_capacity) {
      allocated_ = std::make_unique_for_overwrite<Handle[]>(count);
      handles_ = allocated_.get();
    }
    for (std::int64_t i = 0; i < count; ++i)
      handles_[i] = direction == Direction::out ? get_unset_handle<Handle>() : to_handle<Handle>(numbers[i]);
  }
  [[gnu::noinline]] ~HandleArray() {
    for (std::int64_t i = 0; direction != Direction::in && i < count_; ++i) {
      if (is_changed(i)) numbers_[i] = to_number(handles_[i]);
    }
  }
  operator Handle*() { return handles_; }

 private:
  static constexpr int inline_capacity = 128;

  bool is_changed(std::int64_t i) const {
    return handles_[i] !=
           (direction == Direction::out ? get_unset_handle<Handle>() : to_handle<Handle>(numbers_[i]));
  }

  int* numbers_;
  std::int64_t count_;
  Handle inline_[inline_capacity];
  std::unique_ptr<Handle[]> allocated_;
  Handle* handles_ = inline_;
};

}  // namespace weft::fortran
