#include "api/type_handle.hpp"

#include <map>
#include <set>

#include "base/check.hpp"
#include "datatype/fields.hpp"

namespace weft::api {
namespace {

NoDestructor<std::vector<Ref<TypeHandle>>> unnamed_handles;

bool is_same_unnamed_type(const Description& a, const Description& b) {
  if (a.combiner != b.combiner) return false;
  if (a.combiner == Combiner::value_index)
    return a.value_index.value == b.value_index.value && a.value_index.index == b.value_index.index;
  return a.fortran.precision == b.fortran.precision && a.fortran.range == b.fortran.range;
}

// MPI_Type_free leaves the handle's id in the type, which costs correct programs one store.
const Datatype* find_child_with_id(Id id) {
  std::vector<const Datatype*> pending;
  std::set<const Datatype*> visited;
  RegistryOf<TypeHandle>::for_each(
      [&](const Object& handle) { pending.push_back(static_cast<const TypeHandle&>(handle).type.get()); });
  while (!pending.empty()) {
    const Datatype* type = pending.back();
    pending.pop_back();
    if (type->handle == id) return type;
    for_each_child(type->get_description(), [&](const Datatype& child) {
      if (visited.insert(&child).second) pending.push_back(&child);
    });
  }
  return nullptr;
}

}  // namespace

TypeHandle& find_freed_type(MPI_Datatype handle, const char* name) {
  static NoDestructor<std::map<Id, Ref<TypeHandle>>> recovered;  // so that each id is searched for once
  require_primary_lock();
  const Id id = abi::to_id(handle);
  if (!recovered->contains(id)) {
    const Datatype* type = id >= first_user_id ? find_child_with_id(id) : nullptr;
    if (type == nullptr) fail_handle(Kind::datatype, name, id, handle == MPI_DATATYPE_NULL);
    report_tolerated("{} is {:#x}, a datatype that has been freed but is part of another", name, id);
    (recovered.value[id] = make<TypeHandle>(type))->commit();
  }
  return *recovered.value[id];
}

const Datatype& classify_buffer(const void* address, Count count, const Datatype& type, const char* name) {
  require_primary_lock();
  return device::classify_buffer(address, count, type, name);
}

namespace {

// Returns the first pair of a predefined type and its handle that satisfies `predicate`.
std::optional<std::pair<PredefinedType, MPI_Datatype>> search_predefined(
    FunctionRef<bool(PredefinedType, MPI_Datatype)> predicate) {
  const std::pair<PredefinedType, MPI_Datatype> table[] = {
      {PredefinedType::byte, MPI_BYTE},
      {PredefinedType::packed, MPI_PACKED},
      {PredefinedType::char_, MPI_CHAR},
      {PredefinedType::wchar, MPI_WCHAR},
      {PredefinedType::signed_char, MPI_SIGNED_CHAR},
      {PredefinedType::unsigned_char, MPI_UNSIGNED_CHAR},
      {PredefinedType::short_, MPI_SHORT},
      {PredefinedType::unsigned_short, MPI_UNSIGNED_SHORT},
      {PredefinedType::int_, MPI_INT},
      {PredefinedType::unsigned_, MPI_UNSIGNED},
      {PredefinedType::long_, MPI_LONG},
      {PredefinedType::unsigned_long, MPI_UNSIGNED_LONG},
      {PredefinedType::long_long, MPI_LONG_LONG_INT},
      {PredefinedType::unsigned_long_long, MPI_UNSIGNED_LONG_LONG},
      {PredefinedType::float_, MPI_FLOAT},
      {PredefinedType::double_, MPI_DOUBLE},
      {PredefinedType::long_double, MPI_LONG_DOUBLE},
      {PredefinedType::int8, MPI_INT8_T},
      {PredefinedType::int16, MPI_INT16_T},
      {PredefinedType::int32, MPI_INT32_T},
      {PredefinedType::int64, MPI_INT64_T},
      {PredefinedType::uint8, MPI_UINT8_T},
      {PredefinedType::uint16, MPI_UINT16_T},
      {PredefinedType::uint32, MPI_UINT32_T},
      {PredefinedType::uint64, MPI_UINT64_T},
      {PredefinedType::c_bool, MPI_C_BOOL},
      {PredefinedType::c_float_complex, MPI_C_COMPLEX},
      {PredefinedType::c_double_complex, MPI_C_DOUBLE_COMPLEX},
      {PredefinedType::c_long_double_complex, MPI_C_LONG_DOUBLE_COMPLEX},
      {PredefinedType::aint, MPI_AINT},
      {PredefinedType::offset, MPI_OFFSET},
      {PredefinedType::count, MPI_COUNT},
      {PredefinedType::cxx_bool, MPI_CXX_BOOL},
      {PredefinedType::cxx_float_complex, MPI_CXX_FLOAT_COMPLEX},
      {PredefinedType::cxx_double_complex, MPI_CXX_DOUBLE_COMPLEX},
      {PredefinedType::cxx_long_double_complex, MPI_CXX_LONG_DOUBLE_COMPLEX},
      {PredefinedType::character, MPI_CHARACTER},
      {PredefinedType::logical, MPI_LOGICAL},
      {PredefinedType::integer, MPI_INTEGER},
      {PredefinedType::real, MPI_REAL},
      {PredefinedType::double_precision, MPI_DOUBLE_PRECISION},
      {PredefinedType::complex, MPI_COMPLEX},
      {PredefinedType::double_complex, MPI_DOUBLE_COMPLEX},
      {PredefinedType::integer1, MPI_INTEGER1},
      {PredefinedType::integer2, MPI_INTEGER2},
      {PredefinedType::integer4, MPI_INTEGER4},
      {PredefinedType::integer8, MPI_INTEGER8},
      {PredefinedType::real4, MPI_REAL4},
      {PredefinedType::real8, MPI_REAL8},
      {PredefinedType::real16, MPI_REAL16},
      {PredefinedType::complex8, MPI_COMPLEX8},
      {PredefinedType::complex16, MPI_COMPLEX16},
      {PredefinedType::complex32, MPI_COMPLEX32},
      {PredefinedType::logical1, MPI_LOGICAL1},
      {PredefinedType::logical2, MPI_LOGICAL2},
      {PredefinedType::logical4, MPI_LOGICAL4},
      {PredefinedType::logical8, MPI_LOGICAL8},
      {PredefinedType::float_int, MPI_FLOAT_INT},
      {PredefinedType::double_int, MPI_DOUBLE_INT},
      {PredefinedType::long_int, MPI_LONG_INT},
      {PredefinedType::two_int, MPI_2INT},
      {PredefinedType::short_int, MPI_SHORT_INT},
      {PredefinedType::long_double_int, MPI_LONG_DOUBLE_INT},
      {PredefinedType::two_real, MPI_2REAL},
      {PredefinedType::two_double_precision, MPI_2DOUBLE_PRECISION},
      {PredefinedType::two_integer, MPI_2INTEGER},
#ifdef MPI_LB
      {PredefinedType::lb, MPI_LB},
#endif
#ifdef MPI_UB
      {PredefinedType::ub, MPI_UB},
#endif
#ifdef MPI_INTEGER16
      {PredefinedType::integer16, MPI_INTEGER16},
#endif
#ifdef MPI_REAL2
      {PredefinedType::real2, MPI_REAL2},
#endif
#ifdef MPI_COMPLEX4
      {PredefinedType::complex4, MPI_COMPLEX4},
#endif
#ifdef MPI_LOGICAL16
      {PredefinedType::logical16, MPI_LOGICAL16},
#endif
#ifdef MPIX_C_FLOAT16
      {PredefinedType::c_float16, MPIX_C_FLOAT16},
#endif
#ifdef MPIX_BFLOAT16
      {PredefinedType::bfloat16, MPIX_BFLOAT16},
#endif
#ifdef MPIX_C_SHORT_FLOAT_COMPLEX
      {PredefinedType::c_short_float_complex, MPIX_C_SHORT_FLOAT_COMPLEX},
      {PredefinedType::cxx_short_float_complex, MPIX_CXX_SHORT_FLOAT_COMPLEX},
#endif
#ifdef MPI_2COMPLEX
      {PredefinedType::two_complex, MPI_2COMPLEX},
      {PredefinedType::two_double_complex, MPI_2DOUBLE_COMPLEX},
#endif
  };
  for (const auto& entry : table) {
    if (predicate(entry.first, entry.second)) return entry;
  }
  return std::nullopt;
}

}  // namespace

template <>
void bind_predefined<Kind::datatype>(Id id) {
  const auto entry =
      search_predefined([&](PredefinedType, MPI_Datatype handle) { return abi::to_id(handle) == id; });
  if (!entry) return;
  const Ref<TypeHandle> named = make<TypeHandle>(&Datatype::get_predefined(entry->first));
  named->committed = named->permanent = true;
  named->name = get_type_info(entry->first).name;
  bind(entry->second, *named);
}

TypeHandle* find_predefined_handle(PredefinedType basic_type) {
  const auto entry = search_predefined([&](PredefinedType type, MPI_Datatype) { return type == basic_type; });
  return entry ? find_object<TypeHandle>(entry->second) : nullptr;
}

Ref<TypeHandle> get_or_create_handle(const Datatype& type) {
  const Description& description = type.get_description();
  if (!is_predefined_combiner(description.combiner)) return make<TypeHandle>(&type);
  if (description.combiner == Combiner::named) {
    TypeHandle* named = find_predefined_handle(description.named);
    if (named == nullptr) fail(ErrorClass::type, "this ABI has no {}", get_type_info(description.named).name);
    return named;
  }
  for (const Ref<TypeHandle>& existing : unnamed_handles.value) {
    if (is_same_unnamed_type(existing->type->get_description(), description)) return existing;
  }
  Ref<TypeHandle> unnamed = make<TypeHandle>(&type);
  unnamed->commit();
  unnamed->permanent = true;
  unnamed_handles->push_back(unnamed);
  return unnamed;
}

}  // namespace weft::api
