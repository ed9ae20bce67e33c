// The types that entry points convert C arguments to. Each stores its parameter's name, for error messages.
#pragma once

#include <span>
#include <vector>

#include "api/handles.hpp"

namespace weft::api {

template <class T>
[[gnu::always_inline]] inline T* require_non_null(T* pointer, const char* name) {
  if (pointer == nullptr) [[unlikely]]
    fail(ErrorClass::arg, "{} is a null pointer", name);
  return pointer;
}

[[gnu::always_inline]] inline Count checked_count(Count count, const char* name) {
  if (count < 0) [[unlikely]]
    fail(ErrorClass::count, "{} is {}, which is negative", name, count);
  return count;
}

template <class Status>
Status& require_status(Status* status, const char* name) {
  if (status == MPI_STATUS_IGNORE) fail(ErrorClass::arg, "{} is MPI_STATUS_IGNORE", name);
  return *require_non_null(status, name);
}

class LazyCount {
 public:
  LazyCount(Count count, const char* name) : count_(count), name_(name) {}
  Count get() const { return checked_count(count_, name_); }

 private:
  Count count_;
  const char* name_;
};

template <class T>
class Lazy {
 public:
  Lazy(Handle<T> handle, const char* name) : handle_(handle), name_(name) {}
  T& get() const { return get_object<T>(handle_, name_); }
  T* get_or_null() const { return get_object_or_null<T>(handle_, name_); }
  Handle<T> get_raw() const { return handle_; }

 private:
  Handle<T> handle_;
  const char* name_;
};

// A handle in the user's memory, which the call may read and replace.
template <class T>
class HandleSlot {
 public:
  HandleSlot(Handle<T>* pointer, const char* name) : pointer_(require_non_null(pointer, name)), name_(name) {}

  T& get() const { return get_object<T>(*pointer_, name_); }
  T* get_or_null() const { return get_object_or_null<T>(*pointer_, name_); }
  Handle<T>& get_raw() const { return *pointer_; }

  // Stores a new use of the object's handle, or the null handle.
  void set(const T* object) const { *pointer_ = share<T>(object); }
  void set(const Ref<T>& object) const { set(object.get()); }

  // Ends this use of the handle, whose object is `object`, and stores the null handle.
  void release(const T& object) const {
    *pointer_ = HandleTraits<T>::null();
    RegistryOf<T>::release(object);
  }

 private:
  Handle<T>* pointer_;
  const char* name_;
};

// An int or a 64-bit number in the user's memory.
class NumberSlot {
 public:
  NumberSlot(int* pointer, const char* name) : narrow_(require_non_null(pointer, name)), name_(name) {}
  NumberSlot(long* pointer, const char* name) : wide_(require_non_null(pointer, name)), name_(name) {}
  NumberSlot(long long* pointer, const char* name) : wide_(require_non_null(pointer, name)), name_(name) {}

  Count get() const { return narrow_ != nullptr ? *narrow_ : *static_cast<Wide*>(wide_); }
  bool can_hold(Count value) const { return narrow_ == nullptr || value == static_cast<int>(value); }

  void set(Count value) const {
    if (!can_hold(value))
      fail(ErrorClass::value_too_large, "{} would be {}, which does not fit an int", name_, value);
    if (narrow_ != nullptr) {
      *narrow_ = static_cast<int>(value);
    } else {
      *static_cast<Wide*>(wide_) = value;
    }
  }
  void set_or_undefined(Count value) const { set(can_hold(value) ? value : MPI_UNDEFINED); }

 private:
  using Wide [[gnu::may_alias]] = Count;

  int* narrow_ = nullptr;
  void* wide_ = nullptr;
  const char* name_;
};

// An array whose length only the body knows. It may be null if none of it is used.
template <class T>
class Array {
 public:
  Array(T* data, const char* name) : data_(data), name_(name) {}

  std::span<T> first(Count length) const {
    if (length <= 0) return {};
    return {require_non_null(data_, name_), static_cast<size_t>(length)};
  }
  T* get_raw() const { return data_; }
  const char* get_name() const { return name_; }

 private:
  T* data_;
  const char* name_;
};

// An array of ints or of 64-bit numbers.
class NumberArray {
 public:
  template <class Integer>
  NumberArray(const Integer* data, const char* name)
      : data_(data), wide_(sizeof(Integer) == sizeof(Count)), name_(name) {}

  // Call this before reading any of the first `length`.
  void require(Count length) const {
    if (length > 0) require_non_null(data_, name_);
  }
  Count operator[](Count i) const {
    return wide_ ? static_cast<const Wide*>(data_)[i] : static_cast<const int*>(data_)[i];
  }

  std::vector<Count> first(Count length) const {
    if (length <= 0) return {};
    require(length);
    if (wide_) return {static_cast<const Count*>(data_), static_cast<const Count*>(data_) + length};
    return {static_cast<const int*>(data_), static_cast<const int*>(data_) + length};
  }

  const void* get_raw() const { return data_; }
  bool is_wide() const { return wide_; }
  const char* get_name() const { return name_; }

 private:
  using Wide [[gnu::may_alias]] = Count;

  const void* data_;
  bool wide_;
  const char* name_;
};

// Copies `text`, truncated to fit `capacity` with its null terminator, and returns the length copied.
inline int copy_string(char* target, std::string_view text, Count capacity) {
  const size_t length = text.copy(target, capacity - 1);
  target[length] = '\0';
  return static_cast<int>(length);
}

}  // namespace weft::api
