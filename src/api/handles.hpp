// Handles, and the objects behind them.
//
// Every handle has a 32-bit form, its id. The ABI fixes the ids of predefined handles. Any other has its top
// two bits set, then four bits for its kind, then its slot and generation. A handle owns one reference.
#pragma once

#include "abi.hpp"
#include "api/progress.hpp"
#include "base/id_table.hpp"
#include "base/object.hpp"
#include "behaviour.hpp"

namespace weft {
class Communicator;
class Datatype;
class File;
class Group;
class Info;
class Keyval;
class Operation;
class Request;
class Session;
class Window;
}  // namespace weft

namespace weft::api {

class ErrorHandler;
class ProbedMessage;
class TypeHandle;

// The first four are in the order of ErrorScope::Kind.
enum class Kind : std::uint8_t {
  comm,
  win,
  file,
  session,
  group,
  datatype,
  op,
  request,
  info,
  errhandler,
  message,
  keyval
};

using Id = std::uint32_t;
inline constexpr Id first_user_id = 0xc0000000;
inline constexpr int id_bits = 26;

// The handles of the requests of secondary progress contexts. Each context has a table, which its lock
// guards. The ids use the kinds that are left over: their top four bits are set, and the next four index the
// context.
class SecondaryRequests {
 public:
  static constexpr Id prefix = 0xf0000000;

  static constexpr int get_context_index(Id id) {
    return id >= prefix ? static_cast<int>(id >> slot_bits) % max_endpoint_count : 0;
  }

  static const Object* find(Id id);
  static Id insert(const Object& request);
  static void erase(Id id);
  static void for_each(FunctionRef<void(const Object&)> visit);

 private:
  static constexpr int slot_bits = 24;
  struct alignas(2 * cache_line_size) Table : IdTable<const Object, Id, slot_bits, prefix> {};

  static Id get_table_id(Id id) { return id & ~(Id{max_endpoint_count - 1} << slot_bits); }

  static inline constinit NoDestructor<std::array<Table, max_endpoint_count>> tables_;
};

// Whether `id` has the form of a handle of this kind that is not predefined. It may have been freed.
constexpr bool has_kind(Id id, Kind kind) {
  return id >> id_bits == (first_user_id >> id_bits | static_cast<Id>(kind)) ||
         (kind == Kind::request && SecondaryRequests::get_context_index(id) != 0);
}

// Whether a freed handle of this kind stays valid while other objects refer to its object; see
// freed_handle.hpp.
constexpr bool can_outlive_free(Kind kind) { return kind == Kind::group || kind == Kind::errhandler; }

template <class T>
struct HandleTraits;
template <class T>
struct HandleTraits<const T> : HandleTraits<T> {};

#define WEFT_HANDLE(Class, Type, KIND, NULL_HANDLE) \
  template <>                                       \
  struct HandleTraits<Class> {                      \
    using Handle = Type;                            \
    static constexpr Kind kind = Kind::KIND;        \
    static Handle null() { return NULL_HANDLE; }    \
  }
WEFT_HANDLE(Communicator, MPI_Comm, comm, MPI_COMM_NULL);
WEFT_HANDLE(Window, MPI_Win, win, MPI_WIN_NULL);
WEFT_HANDLE(File, MPI_File, file, MPI_FILE_NULL);
WEFT_HANDLE(Session, MPI_Session, session, MPI_SESSION_NULL);
WEFT_HANDLE(Group, MPI_Group, group, MPI_GROUP_NULL);
WEFT_HANDLE(TypeHandle, MPI_Datatype, datatype, MPI_DATATYPE_NULL);
WEFT_HANDLE(Datatype, MPI_Datatype, datatype, MPI_DATATYPE_NULL);
WEFT_HANDLE(Operation, MPI_Op, op, MPI_OP_NULL);
WEFT_HANDLE(Request, MPI_Request, request, MPI_REQUEST_NULL);
WEFT_HANDLE(Info, MPI_Info, info, MPI_INFO_NULL);
WEFT_HANDLE(ErrorHandler, MPI_Errhandler, errhandler, MPI_ERRHANDLER_NULL);
WEFT_HANDLE(ProbedMessage, MPI_Message, message, MPI_MESSAGE_NULL);
WEFT_HANDLE(Keyval, int, keyval, MPI_KEYVAL_INVALID);
#undef WEFT_HANDLE

template <class T>
using Handle = typename HandleTraits<T>::Handle;

// A predefined object of these kinds is created by the first lookup of its id, which keeps a rank small.
inline constexpr Id all_predefined = first_user_id;  // binds every operation
template <Kind kind>
void bind_predefined(Id /*id*/) {}
template <>
void bind_predefined<Kind::datatype>(Id id);
template <>
void bind_predefined<Kind::errhandler>(Id id);
template <>
void bind_predefined<Kind::group>(Id id);
template <>
void bind_predefined<Kind::info>(Id id);
template <>
void bind_predefined<Kind::op>(Id id);

// By kind and slot. In one array, the pages of the unused kinds are never touched.
inline constinit const Object* predefined_objects[static_cast<int>(Kind::keyval) + 1][256] = {};

template <Kind kind>
class Registry {
 public:
  // Also acquires the object's progress context for the current call.
  [[gnu::always_inline]] static const Object* find(Id id) {
    if (is_secondary(id))
      return acquire_context(SecondaryRequests::get_context_index(id)) ? SecondaryRequests::find(id)
                                                                       : nullptr;
    const Object* object = find_in_primary(id);
    if (kind == Kind::comm && object != nullptr && object->context_index != 0) [[unlikely]]
      acquire_context(object->context_index);
    return object;
  }

  // For a call that has acquired the context already, or that only reads what is immutable.
  [[gnu::always_inline]] static const Object* find_unacquired(Id id) {
    return is_secondary(id) ? SecondaryRequests::find(id) : find_in_primary(id);
  }

  static void bind(Id id, const Object& object) {
    object.retain();
    object.handle = id;
    get_predefined_slot(id) = &object;
  }
  static void unbind(Id id) { std::exchange(get_predefined_slot(id), nullptr)->release(); }

  // Returns the object's handle, which the user must then free once more.
  [[gnu::always_inline]] static Id share(const Object& object) {
    if (object.handle == 0) {
      object.handle =
          is_secondary(object) ? SecondaryRequests::insert(object) : user_handles_->insert(&object);
      object.retain();
    }
    ++object.handle_uses;
    return object.handle;
  }

  // Ends one use. Predefined handles are never freed.
  [[gnu::always_inline]] static void release(const Object& object) {
    if (object.handle < first_user_id || --object.handle_uses > 0) return;
    const Id id = std::exchange(object.handle, 0);
    is_secondary(object) ? SecondaryRequests::erase(id) : user_handles_->erase(id);
    object.release();
  }

  // Calls visit(object) for each handle that is not predefined.
  template <class Visit>
  static void for_each(Visit visit) {
    user_handles_->for_each([&](Id, const Object& object) { visit(object); });
    if (kind == Kind::request) SecondaryRequests::for_each(visit);
  }

  static void release_all() {
    for_each([](const Object& object) {
      object.handle_uses = 1;
      release(object);
    });
  }

 private:
  static const Object*& get_predefined_slot(Id id) {
    return predefined_objects[static_cast<int>(kind)][abi::get_predefined_slot(id)];
  }

  [[gnu::always_inline]] static const Object* find_in_primary(Id id) {
    if (id >= first_user_id) return user_handles_->find(id);
    const Object* object = get_predefined_slot(id);
    return object != nullptr && object->handle == id ? object : find_after_binding(id);
  }

  static bool is_secondary(Id id) {
    return __builtin_expect(kind == Kind::request && id >= SecondaryRequests::prefix, 0);
  }
  static bool is_secondary(const Object& object) {
    return __builtin_expect(kind == Kind::request && object.context_index != 0, 0);
  }

  [[gnu::noinline]] static const Object* find_after_binding(Id id) {
    bind_predefined<kind>(id);
    const Object* object = get_predefined_slot(id);
    return object != nullptr && object->handle == id ? object : nullptr;
  }

  static inline NoDestructor<
      IdTable<const Object, Id, id_bits, first_user_id | static_cast<Id>(kind) << id_bits>>
      user_handles_;
};

template <class T>
using RegistryOf = Registry<HandleTraits<T>::kind>;

const char* get_kind_name(Kind kind);
[[noreturn, gnu::cold]] void fail_handle(Kind kind, const char* name, Id id, bool null);

[[gnu::cold]] void report_use_after_free(const char* name, Id id);

// Null unless the handle is valid.
template <class T>
[[gnu::always_inline]] inline T* find_object(Handle<T> handle) {
  return const_cast<T*>(static_cast<const T*>(RegistryOf<T>::find(abi::to_id(handle))));
}

// `name` is the argument's, for the message if the handle is null, stale or of another kind.
template <class T>
[[gnu::always_inline]] inline T& get_object(Handle<T> handle, const char* name) {
  T* found = find_object<T>(handle);
  if (found == nullptr) [[unlikely]]
    fail_handle(HandleTraits<T>::kind, name, abi::to_id(handle), handle == HandleTraits<T>::null());
  if constexpr (can_outlive_free(HandleTraits<T>::kind)) {
    if (found->handle_uses == 0 && found->handle >= first_user_id) [[unlikely]]
      report_use_after_free(name, found->handle);
  }
  return *found;
}

template <class T>
[[gnu::always_inline]] inline T* get_object_or_null(Handle<T> handle, const char* name) {
  return handle == HandleTraits<T>::null() ? nullptr : &get_object<T>(handle, name);
}

template <class T>
void bind(Handle<T> handle, const T& object) {
  RegistryOf<T>::bind(abi::to_id(handle), object);
}

// A handle that the user must free; the null handle for no object.
template <class T>
[[gnu::always_inline]] inline Handle<T> share(const T* object) {
  return object != nullptr ? abi::to_handle<Handle<T>>(RegistryOf<T>::share(*object))
                           : HandleTraits<T>::null();
}

// The handle that the user has for an object, to pass to a callback; the null handle if it has been freed.
template <class T>
Handle<T> get_handle(const Object& object) {
  return object.handle != 0 ? abi::to_handle<Handle<T>>(object.handle) : HandleTraits<T>::null();
}

inline bool is_predefined(const Object& object) {
  return object.handle != 0 && object.handle < first_user_id;
}

}  // namespace weft::api
