// Converters from Fortran arguments to C arguments. Each is a temporary in the call of the C function. The
// destructor of an output converter stores the result.
//
// Statuses and logicals are the same in both languages.
#pragma once

#include <cstddef>
#include <string>

#include "fortran/buffer_hooks.hpp"
#include "fortran/deferred_free.hpp"
#include "fortran/handles.hpp"
#include "fortran/sentinels.hpp"

namespace weft::fortran {

using AnyProcedure = void();

// In mpi_f08, ierror is optional.
inline void store_error(int* ierror, int code) {
  if (ierror != nullptr) *ierror = code;
}

[[gnu::cold, gnu::noinline]] inline int reject_promoted_datatype(const char* call, HandleKind kind,
                                                                 int scope) {
  return MPIR_Fortran_reject_datatype(
      call, kind, scope,
      "an option such as -fdefault-real-8 has changed the size of the REAL or DOUBLE PRECISION kind of this "
      "datatype: use one with an explicit size, such as MPI_REAL8");
}

// mpif.h has no interfaces with which to check buffers. So if the program's default kind for a datatype such
// as MPI_REAL is not the library's, mpif.h adds 1 to the top byte of that constant.
inline bool is_promoted(const int* types, int count = 1) {
  for (int i = 0; i < count; ++i)
    if (types[i] >> 24 == (to_number(MPI_REAL) >> 24) + 1) return true;
  return false;
}

enum class Blanks { trailing, leading_and_trailing };

std::string trim_blanks(const char* characters, size_t length, Blanks blanks);

class InString {
 public:
  InString(const char* characters, size_t length, Blanks blanks);
  ~InString();
  operator const char*() const { return text_.c_str(); }

 private:
  std::string text_;
};

// Truncates the result or pads it with blanks. The variable is unchanged if C writes no result.
class OutString {
 public:
  OutString(char* characters, size_t length);
  ~OutString();
  operator char*() { return text_.data(); }

 private:
  char* characters_;
  size_t length_;
  std::string text_;
};

// An array of strings, terminated by a blank string or counted by another argument.
struct Strings {
  const char* characters;
  size_t length;  // of each

  std::string operator[](size_t i) const {
    return trim_blanks(characters + i * length, length, Blanks::leading_and_trailing);
  }
};

// A Fortran integer for which C has a `Value`.
template <class Value>
class Slot {
 public:
  operator Value*() { return &value_; }

 protected:
  Slot(int* variable, Value value) : variable_(variable), value_(value) {}

  int* variable_;
  Value value_;
};

// The length of a string, for which C counts the null terminator.
struct LengthSlot : Slot<int> {
  explicit LengthSlot(int* variable)
      : Slot(variable, *variable > 0 && *variable < __INT_MAX__ ? *variable + 1 : *variable) {}
  ~LengthSlot() { *variable_ = value_ > 0 ? value_ - 1 : value_; }
};

// Differences between addresses remain correct when they are truncated to an int.
struct NarrowSlot : Slot<MPI_Aint> {
  explicit NarrowSlot(int* variable) : Slot(variable, 0) {}
  ~NarrowSlot() { *variable_ = static_cast<int>(value_); }
};

struct IndexSlot : Slot<int> {
  explicit IndexSlot(int* variable) : Slot(variable, MPI_UNDEFINED) {}
  ~IndexSlot() { *variable_ = value_ == MPI_UNDEFINED ? value_ : value_ + 1; }
};

class IndexList {
 public:
  IndexList(int* indices, int* count) : indices_(indices), count_(count) { *count = MPI_UNDEFINED; }
  ~IndexList() {
    for (int i = 0; i < *count_; ++i) ++indices_[i];
  }
  operator int*() const { return indices_; }

 private:
  int* indices_;
  const int* count_;
};

// The address of a detached buffer, which only mpi_f08 returns.
class DetachedSlot {
 public:
  explicit DetachedSlot(void* variable) : variable_(static_cast<void**>(variable)) {}
  ~DetachedSlot() { *variable_ = address_ == MPI_BUFFER_AUTOMATIC ? detached_automatic_buffer : address_; }
  operator void*() { return &address_; }

 private:
  void** variable_;
  void* address_ = nullptr;
};

}  // namespace weft::fortran
