// Shared ownership for everything that a handle or an operation in flight can keep alive.
#pragma once

#include <atomic>
#include <concepts>
#include <cstddef>
#include <cstdint>
#include <utility>

#include "base/pool.hpp"
#include "base/thread_mode.hpp"

namespace weft {

// The reference count is atomic only while threads are concurrent, and never for a confined object.
class Object : public Pooled {
 public:
  // For an object that only the holder of one progress context's lock uses.
  struct ConfinedTo {
    int context_index;
  };

  Object()
      : sharing_(thread_mode.load(std::memory_order_relaxed) == ThreadMode::serial ? Sharing::confined
                                                                                   : Sharing::shared) {}
  explicit Object(ConfinedTo owner) : context_index(static_cast<std::uint8_t>(owner.context_index)) {}
  Object(const Object&) = delete;
  Object& operator=(const Object&) = delete;
  virtual ~Object() = default;

  void retain() const {
    if (sharing_ != Sharing::confined) [[unlikely]]
      return sharing_ == Sharing::permanent ? void() : retain_shared();
    ++reference_count_;
  }
  void release() const {
    if (sharing_ != Sharing::confined) [[unlikely]]
      return sharing_ == Sharing::permanent ? void() : release_shared();
    if (--reference_count_ == 0) delete this;
  }
  bool is_owned() const { return get_reference_count() > 0; }  // false during construction
  bool is_shared() const { return get_reference_count() > 1; }
  // Stops counting the references to an object that is never freed, so that threads do not contend for it.
  void make_permanent() const { sharing_ = Sharing::permanent; }

  // The 32-bit form of the user's handle, or 0, and the number of user references to it. For the API layer
  // only.
  mutable std::uint32_t handle = 0;
  mutable std::uint32_t handle_uses = 0;
  const std::uint8_t context_index = 0;

 private:
  enum class Sharing : std::uint8_t { confined, shared, permanent };

  std::uint32_t get_reference_count() const { return std::atomic_ref(reference_count_).load(); }

  [[gnu::noinline]] void retain_shared() const {
    is_concurrent() ? std::atomic_ref(reference_count_).fetch_add(1, std::memory_order_relaxed)
                    : ++reference_count_;
  }
  [[gnu::noinline]] void release_shared() const {
    const std::uint32_t count = is_concurrent() ? --std::atomic_ref(reference_count_) : --reference_count_;
    if (count == 0) delete this;
  }

  mutable Sharing sharing_ = Sharing::confined;
  mutable std::uint32_t reference_count_ = 0;
};

// An intrusive shared pointer. It can be copied and destroyed where T is only declared, so an object can own
// one of a higher layer.
template <class T>
class Ref {
 public:
  constexpr Ref() = default;
  constexpr Ref(std::nullptr_t) {}
  Ref(T* object) : object_(object) {
    if (object_ != nullptr) object_->retain();
  }
  Ref(const Ref& other) : object_(other.object_) {
    if (object_ != nullptr) object_->retain();
  }
  Ref(Ref&& other) noexcept : object_(std::exchange(other.object_, nullptr)) {}
  template <class Derived>
  requires std::convertible_to<Derived*, T*> Ref(Ref<Derived> other) : object_(other.detach()) {}
  Ref& operator=(Ref other) noexcept {
    std::swap(object_, other.object_);
    return *this;
  }
  ~Ref() {
    if (object_ != nullptr) object_->release();
  }

  T* get() const { return static_cast<T*>(const_cast<Object*>(object_)); }
  T* operator->() const { return get(); }
  T& operator*() const { return *get(); }
  explicit operator bool() const { return object_ != nullptr; }
  friend bool operator==(const Ref&, const Ref&) = default;

  // Transfers this reference to the caller, who must release it.
  T* detach() {
    T* object = get();
    object_ = nullptr;
    return object;
  }

 private:
  const Object* object_ = nullptr;
};

template <class T, class... Arguments>
Ref<T> make(Arguments&&... arguments) {
  return Ref<T>(new T(std::forward<Arguments>(arguments)...));
}

// For a global that a program may still use while it exits, from a handler or from another thread.
template <class T>
union NoDestructor {
  constexpr NoDestructor() : value() {}
  ~NoDestructor() {}
  T* operator->() { return &value; }
  T value;
};

namespace api {
class ErrorHandler;
}

// An object that errors are raised on: a communicator, window, file or session.
class ErrorScope : public Object {
 public:
  enum class Kind : std::uint8_t { communicator, window, file, session };

  explicit ErrorScope(Kind kind, int owner_index = 0) : Object(ConfinedTo{owner_index}), scope_kind(kind) {}

  const Kind scope_kind;
  Ref<api::ErrorHandler> error_handler;  // null for the default of the object's kind
};

}  // namespace weft
