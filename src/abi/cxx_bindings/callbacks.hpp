// The proxies through which libmpi calls a C++ program's callbacks, with objects in place of handles.
#pragma once

#include <cstring>
#include <mutex>
#include <set>
#include <type_traits>

#include "abi/cxx_bindings/classes.hpp"
#include "abi/cxx_bindings/hooks.hpp"

namespace weft::cxx {

template <class Object>
using Handle = decltype(Object::handle);

// Returns visit(object). The object for a communicator has the class of its kind, which a callback may test.
template <class Object, class Visit>
auto visit_object(Handle<Object> handle, Visit visit) {
  if constexpr (std::is_same_v<Object, MPI::Comm>) {
    int is_inter = 0, topology = MPI_UNDEFINED;
    const bool is_null = handle == MPI_COMM_NULL;  // NOLINT(bugprone-casting-through-void)
    if (!is_null) PMPI_Comm_test_inter(handle, &is_inter);
    if (is_inter != 0) return visit_object<MPI::Intercomm>(handle, visit);
    if (!is_null) PMPI_Topo_test(handle, &topology);
    if (topology == MPI_CART) return visit_object<MPI::Cartcomm>(handle, visit);
    if (topology == MPI_GRAPH) return visit_object<MPI::Graphcomm>(handle, visit);
    return visit_object<MPI::Intracomm>(handle, visit);
  } else {
    Object object(handle);
    return visit(object);
  }
}

// Returns a permanent copy of `record`, since MPI does not tell when it has finished with a keyval's or a
// data representation's extra state. Equal records share one copy.
template <class Record>
void* intern_record(const Record& record) {
  static_assert(std::has_unique_object_representations_v<Record>);
  using ByteOrder = decltype([](const Record& first, const Record& second) {
    return std::memcmp(&first, &second, sizeof(Record)) < 0;
  });
  static std::mutex mutex;
  static auto& records = *new std::set<Record, ByteOrder>;  // MPI_Finalize may run after static destructors
  const std::lock_guard guard(mutex);
  return const_cast<Record*>(&*records.insert(record).first);
}

// A keyval's callbacks. Each may be a C function, a C++ function, or absent.
template <class Object, class Value = void*>
struct KeyvalCallbacks {
  int (*c_copy)(Handle<Object>, int, void*, void*, void*, int*);
  int (*c_delete)(Handle<Object>, int, void*, void*);
  MPI::CopyFunction<Object, Value>* cxx_copy;
  MPI::DeleteFunction<Object>* cxx_delete;
  void* extra_state;

  // `create` is MPI_Comm_create_keyval or its like.
  template <class Create>
  int create_keyval(Create create, int& keyval) const {
    return create(copy_attribute, delete_attribute, &keyval, intern_record(*this));
  }

  static int copy_attribute(Handle<Object> handle, int keyval, void* record, void* in, void* out, int* flag) {
    const auto& self = *static_cast<const KeyvalCallbacks*>(record);
    if (self.c_copy != nullptr) return self.c_copy(handle, keyval, self.extra_state, in, out, flag);
    bool is_copied = false;
    const auto copy = [&](Object& object) {
      return self.cxx_copy(object, keyval, self.extra_state, in, out, is_copied);
    };
    const int code = self.cxx_copy != nullptr ? visit_object<Object>(handle, copy) : MPI_SUCCESS;
    *flag = is_copied;
    return code;
  }

  static int delete_attribute(Handle<Object> handle, int keyval, void* value, void* record) {
    const auto& self = *static_cast<const KeyvalCallbacks*>(record);
    if (self.c_delete != nullptr) return self.c_delete(handle, keyval, value, self.extra_state);
    if (self.cxx_delete == nullptr) return MPI_SUCCESS;
    return visit_object<Object>(
        handle, [&](Object& object) { return self.cxx_delete(object, keyval, value, self.extra_state); });
  }
};

// A generalized request's callbacks, allocated with new. Open MPI's inline Grequest::Start fixes this layout.
struct RequestCallbacks {
  void* extra_state;
  MPI::QueryFunction* query;
  MPI::FreeFunction* free;
  MPI::CancelFunction* cancel;

  static int query_request(void* record, MPI_Status* status);
  static int free_request(void* record);
  static int cancel_request(void* record, int complete);
};

OpProxy call_user_function;

}  // namespace weft::cxx
