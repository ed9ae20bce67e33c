// Helpers for the chapters of the tool interface. Its calls work whether or not MPI is initialized, and they
// return codes of their own without calling an error handler.
#pragma once

#include <new>

#include "api/entry.hpp"

namespace weft::api::tool {

// How many calls of MPI_T_init_thread have no matching MPI_T_finalize.
inline int init_count = 0;

// Frees the sessions and handles of performance variables.
void free_pvar_sessions();

struct MpitError {
  int code;
};

inline void require(bool condition, int code) {
  if (!condition) throw MpitError{code};
}

template <class Body>
int run_call(const Body& body) {
  const PrimaryLock lock("the tool interface");
  if (init_count == 0) return MPI_T_ERR_NOT_INITIALIZED;
  try {
    body();
    return MPI_SUCCESS;
  } catch (const MpitError& error_code) {
    return error_code.code;
  } catch (const std::bad_alloc&) {
    return MPI_T_ERR_MEMORY;
  } catch (const Error&) {
    return MPI_T_ERR_OUT_OF_HANDLES;  // only a table of ids throws these
  }
}

template <class T>
T& dereference(T* pointer) {
  require(pointer != nullptr, MPI_T_ERR_INVALID);
  return *pointer;
}

// Most output parameters may be null.
template <class T>
void store_optional(T* pointer, std::type_identity_t<T> value) {
  if (pointer != nullptr) *pointer = value;
}

inline void store_string(char* pointer, int* length, std::string_view text) {
  if (length == nullptr) return;
  if (pointer != nullptr && *length > 0) copy_string(pointer, text, *length);
  *length = static_cast<int>(text.size()) + 1;
}

template <class T>
T& get_item(std::span<T> items, int index) {
  require(index >= 0 && index < std::ssize(items), MPI_T_ERR_INVALID_INDEX);
  return items[index];
}

template <class T, class Predicate>
int find_index(std::span<T> items, Predicate predicate) {
  for (int index = 0; index < std::ssize(items); ++index) {
    if (predicate(items[index])) return index;
  }
  throw MpitError{MPI_T_ERR_INVALID_NAME};
}

// The handles of one kind, which are pointers in every ABI. `tag` distinguishes the kinds.
template <class Handle, class T, std::uint64_t tag, int invalid>
class HandleTable {
 public:
  Handle add(T& object) { return reinterpret_cast<Handle>(table_.insert(&object)); }
  T& get(Handle handle) const {
    T* found = table_.find(reinterpret_cast<std::uintptr_t>(handle));
    require(found != nullptr, invalid);
    return *found;
  }
  T& remove(Handle handle) {
    T& found = get(handle);
    table_.erase(reinterpret_cast<std::uintptr_t>(handle));
    return found;
  }

  // Calls visit(handle, object), which may remove it.
  template <class Visit>
  void for_each(Visit visit) const {
    table_.for_each([&](std::uint64_t id, T& object) { visit(reinterpret_cast<Handle>(id), object); });
  }

 private:
  IdTable<T, std::uint64_t, 32, tag << 32> table_;
};

}  // namespace weft::api::tool
