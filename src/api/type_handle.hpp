// The object behind an MPI_Datatype, and the buffers that calls describe with it.
#pragma once

#include "api/arguments.hpp"
#include "comm/attributes.hpp"
#include "datatype/buffer.hpp"
#include "datatype/runs.hpp"
#include "device/classify.hpp"

namespace weft::api {

class TypeHandle final : public Object {
 public:
  explicit TypeHandle(TypeRef datatype) : type(std::move(datatype)) {}

  void commit() {
    type->get_plan();
    if (!committed) committed = true;  // other threads may be reading it
  }

  const TypeRef type;
  bool committed = false;
  bool permanent = false;  // predefined, or made by one of the calls whose types cannot be freed
  std::string name;
  Attributes attributes;
  Ref<const RunIndex> run_index;  // created by the first MPIX_Type_iov call
};

// The handle of a predefined type; null if this ABI has none.
TypeHandle* find_predefined_handle(PredefinedType basic_type);

// The one handle of a predefined, Fortran or value-index type, and a new, uncommitted one for any other.
Ref<TypeHandle> get_or_create_handle(const Datatype& type);

// The type of a freed handle, if a live type still contains it: other MPIs keep such handles valid. Throws
// for any other invalid handle.
[[gnu::cold]] TypeHandle& find_freed_type(MPI_Datatype handle, const char* name);

template <>
[[gnu::always_inline]] inline TypeHandle& get_object<TypeHandle>(MPI_Datatype handle, const char* name) {
  TypeHandle* found = find_object<TypeHandle>(handle);
  if (found == nullptr) [[unlikely]]
    return find_freed_type(handle, name);
  return *found;
}

// Parameters of the kind `committed` are converted by this.
template <>
[[gnu::always_inline]] inline const Datatype& get_object<const Datatype>(MPI_Datatype handle,
                                                                         const char* name) {
  const TypeHandle& found = get_object<TypeHandle>(handle, name);
  if (!found.committed) [[unlikely]]
    fail(ErrorClass::type, "{} is {:#x}, which has not been committed", name, found.handle);
  return *found.type;
}

// MPICH accepts MPI_DATATYPE_NULL with a count of 0, and programs rely on it.
[[gnu::always_inline]] inline MPI_Datatype substitute_null_type(Count count, MPI_Datatype handle) {
  if (handle == MPI_DATATYPE_NULL && count == 0) [[unlikely]]
    return MPI_BYTE;
  return handle;
}

// `name` is the parameter name of `address`. A null address is MPI_BOTTOM, which is valid only for a type
// with absolute addresses.
[[gnu::always_inline]] inline Buffer make_unclassified_buffer(const void* address, Count count,
                                                              const Datatype& type, const char* name) {
  const Buffer buffer(address, count, type);
  if ((buffer.get_first_byte() == nullptr || address == MPI_IN_PLACE) && buffer.size() > 0) [[unlikely]]
    fail(ErrorClass::buffer, "{}{}, but must hold {} bytes", name,
         address == MPI_IN_PLACE ? " is MPI_IN_PLACE" : " is a null pointer", buffer.size());
  return buffer;
}

[[gnu::cold]] const Datatype& classify_buffer(const void* address, Count count, const Datatype& type,
                                              const char* name);

// A buffer in device memory gets the device variant of `type`.
[[gnu::always_inline]] inline Buffer make_buffer(const void* address, Count count, const Datatype& type,
                                                 const char* name = "buf") {
  return make_unclassified_buffer(
      address, count, device::may_be_in_use() ? classify_buffer(address, count, type, name) : type, name);
}

inline Buffer make_byte_buffer(const void* address, Count size, const char* name) {
  return make_buffer(address, size, Datatype::get_predefined(PredefinedType::byte), name);
}

}  // namespace weft::api
