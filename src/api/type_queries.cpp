// The calls that describe a datatype: its size, bounds, name, envelope and contents.
#include "api/attributes.hpp"
#include "api/type_handle.hpp"
#include "datatype/fields.hpp"

namespace weft::api {
namespace {

void Type_size(const TypeHandle& datatype, NumberSlot size) { size.set_or_undefined(datatype.type->size()); }

void Type_get_extent(const TypeHandle& datatype, NumberSlot lb, NumberSlot extent) {
  lb.set(datatype.type->get_layout().lb);
  extent.set(datatype.type->get_extent());
}

void Type_get_true_extent(const TypeHandle& datatype, NumberSlot true_lb, NumberSlot true_extent) {
  true_lb.set(datatype.type->get_layout().true_lb);
  true_extent.set(datatype.type->get_layout().get_true_extent());
}

void Type_size_x(const TypeHandle& datatype, MPI_Count& size) { Type_size(datatype, {&size, "size"}); }

void Type_get_extent_x(const TypeHandle& datatype, MPI_Count& lb, MPI_Count& extent) {
  Type_get_extent(datatype, {&lb, "lb"}, {&extent, "extent"});
}

void Type_get_true_extent_x(const TypeHandle& datatype, MPI_Count& true_lb, MPI_Count& true_extent) {
  Type_get_true_extent(datatype, {&true_lb, "true_lb"}, {&true_extent, "true_extent"});
}

[[maybe_unused]] void Type_extent(const TypeHandle& datatype, MPI_Aint& extent) {
  extent = datatype.type->get_extent();
}
[[maybe_unused]] void Type_lb(const TypeHandle& datatype, MPI_Aint& lb) {
  lb = datatype.type->get_layout().lb;
}
[[maybe_unused]] void Type_ub(const TypeHandle& datatype, MPI_Aint& ub) {
  ub = datatype.type->get_layout().ub;
}

void Type_set_name(TypeHandle& datatype, std::string_view type_name) {
  datatype.name = truncate_object_name(type_name);
}

void Type_get_name(const TypeHandle* datatype, char* type_name, int& resultlen) {
  resultlen =
      copy_string(type_name, datatype != nullptr ? datatype->name : "MPI_DATATYPE_NULL", MPI_MAX_OBJECT_NAME);
}

void Get_address(const void* location, MPI_Aint& address) { address = reinterpret_cast<MPI_Aint>(location); }

// Addresses wrap around, as pointers do.
MPI_Aint Aint_add(std::uintptr_t base, std::uintptr_t disp) { return static_cast<MPI_Aint>(base + disp); }
MPI_Aint Aint_diff(std::uintptr_t addr1, std::uintptr_t addr2) {
  return static_cast<MPI_Aint>(addr1 - addr2);
}

int get_combiner_constant(Combiner combiner) {
  static constexpr int constants[] = {
      MPI_COMBINER_NAMED,       MPI_COMBINER_DUP,           MPI_COMBINER_CONTIGUOUS,
      MPI_COMBINER_VECTOR,      MPI_COMBINER_HVECTOR,       MPI_COMBINER_INDEXED,
      MPI_COMBINER_HINDEXED,    MPI_COMBINER_INDEXED_BLOCK, MPI_COMBINER_HINDEXED_BLOCK,
      MPI_COMBINER_STRUCT,      MPI_COMBINER_SUBARRAY,      MPI_COMBINER_DARRAY,
      MPI_COMBINER_RESIZED,     MPI_COMBINER_F90_INTEGER,   MPI_COMBINER_F90_REAL,
      MPI_COMBINER_F90_COMPLEX,
#ifdef MPI_COMBINER_VALUE_INDEX
      MPI_COMBINER_VALUE_INDEX,
#endif
  };
  const auto code = static_cast<size_t>(combiner);
  if (code >= std::size(constants))
    fail(ErrorClass::type, "datatype has the combiner {}, which this ABI lacks", get_combiner_name(combiner));
  return constants[code];
}

// Converts Weft's codes to this ABI's constants.
Count to_abi_value(Field::Role role, Count value) {
  static constexpr int orders[] = {MPI_ORDER_C, MPI_ORDER_FORTRAN};
  static constexpr int distributions[] = {MPI_DISTRIBUTE_NONE, MPI_DISTRIBUTE_BLOCK, MPI_DISTRIBUTE_CYCLIC};
  switch (role) {
    case Field::Role::order: return orders[value];
    case Field::Role::distribution: return distributions[value];
    case Field::Role::darg: return value == default_block_size ? MPI_DISTRIBUTE_DFLT_DARG : value;
    case Field::Role::fortran_limit: return value == unspecified ? MPI_UNDEFINED : value;
    default: return value;
  }
}

// One of the arrays of numbers that MPI_Type_get_contents fills. With a null `destination`, it only counts.
template <class Integer>
struct Output {
  Integer* destination = nullptr;
  Count length = 0;

  void append(Field field, const Count* values, Count count) {
    for (Count i = 0; destination != nullptr && i < count; ++i) {
      NumberSlot(&destination[length + i], field.name).set(to_abi_value(field.role, values[i]));
    }
    length += count;
  }
};

// Distributes a type's arguments over the three output arrays.
struct Contents final : FieldVisitor {
  explicit Contents(const Datatype& type, int* ints = nullptr, MPI_Aint* aints = nullptr,
                    MPI_Count* counts = nullptr)
      : large(type.get_description().large_count), integers{ints}, addresses{aints}, large_counts{counts} {
    Description description = type.get_description();
    visit_fields(description, *this);
    for_each_child(description, [&](const Datatype&) { ++datatypes; });
  }

  void visit_number(Field field, Count& value) override {
    const Count* values = &value;
    visit_list(field, values, 1);
  }
  void visit_list(Field field, const Count*& values, Count length) override {
    if (large && (field.role == Field::Role::count || field.role == Field::Role::address)) {
      large_counts.append(field, values, length);
    } else if (field.role == Field::Role::address) {
      addresses.append(field, values, length);
    } else {
      integers.append(field, values, length);
    }
  }

  bool large;
  Output<int> integers;
  Output<MPI_Aint> addresses;
  Output<MPI_Count> large_counts;
  Count datatypes = 0;
};

void Type_get_envelope_c(const TypeHandle& datatype, MPI_Count& num_integers, MPI_Count& num_addresses,
                         MPI_Count& num_large_counts, MPI_Count& num_datatypes, int& combiner) {
  const Contents counted(*datatype.type);
  combiner = get_combiner_constant(datatype.type->get_description().combiner);
  num_integers = counted.integers.length;
  num_addresses = counted.addresses.length;
  num_large_counts = counted.large_counts.length;
  num_datatypes = counted.datatypes;
}

void reject_large_count(const TypeHandle& datatype) {
  if (datatype.type->get_description().large_count)
    fail(ErrorClass::type, "datatype was built by a large-count call, so only the _c form can describe it");
}

void Type_get_envelope(const TypeHandle& datatype, int& num_integers, int& num_addresses, int& num_datatypes,
                       int& combiner) {
  reject_large_count(datatype);
  const Contents counted(*datatype.type);
  combiner = get_combiner_constant(datatype.type->get_description().combiner);
  NumberSlot(&num_integers, "num_integers").set(counted.integers.length);
  NumberSlot(&num_addresses, "num_addresses").set(counted.addresses.length);
  NumberSlot(&num_datatypes, "num_datatypes").set(counted.datatypes);
}

template <class T>
T* check_capacity(Count length, Array<T> array, Count capacity, const char* capacity_name) {
  if (capacity < length) fail(ErrorClass::arg, "{} is {}, but must be {}", capacity_name, capacity, length);
  return array.first(length).data();
}

void Type_get_contents_c(const TypeHandle& datatype, Count max_integers, Count max_addresses,
                         Count max_large_counts, Count max_datatypes, Array<int> integers,
                         Array<MPI_Aint> addresses, Array<MPI_Count> large_counts,
                         Array<MPI_Datatype> datatypes) {
  const Datatype& type = *datatype.type;
  if (type.get_description().combiner == Combiner::named)
    fail(ErrorClass::type, "datatype is {}, which has no contents",
         get_type_info(type.get_description().named).name);
  const Contents counted(type);
  MPI_Datatype* next = check_capacity(counted.datatypes, datatypes, max_datatypes, "max_datatypes");
  const Contents stored(
      type, check_capacity(counted.integers.length, integers, max_integers, "max_integers"),
      check_capacity(counted.addresses.length, addresses, max_addresses, "max_addresses"),
      check_capacity(counted.large_counts.length, large_counts, max_large_counts, "max_large_counts"));
  for_each_child(type.get_description(), [&](const Datatype& child) {
    const Ref<TypeHandle> handle = get_or_create_handle(child);
    handle->commit();  // the standard leaves this open, and programs rely on it
    *next++ = share<TypeHandle>(handle.get());
  });
}

void Type_get_contents(const TypeHandle& datatype, int max_integers, int max_addresses, int max_datatypes,
                       Array<int> integers, Array<MPI_Aint> addresses, Array<MPI_Datatype> datatypes) {
  reject_large_count(datatype);
  Type_get_contents_c(datatype, max_integers, max_addresses, 0, max_datatypes, integers, addresses,
                      {nullptr, "array_of_large_counts"}, datatypes);
}

}  // namespace
}  // namespace weft::api

#include "entries/type_queries.inc"
