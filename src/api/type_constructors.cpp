// The calls that build, commit and free datatypes.
#include <algorithm>

#include "api/attributes.hpp"
#include "api/entry.hpp"
#include "api/freed_handle.hpp"
#include "api/type_handle.hpp"
#include "base/check.hpp"
#include "base/tuning.hpp"
#include "datatype/kernels/lists.hpp"
#include "datatype/validate.hpp"

namespace weft::api {
namespace {

using NewType = HandleSlot<TypeHandle>;

void build(Description&& description, NewType newtype, Datatype::Arrays&& arrays = {}) {
  description.bounds_rule = abi::behaviour.bounds.select_rule(description);
  const Ref<TypeHandle> handle = new TypeHandle(Datatype::create(description, std::move(arrays)));
  newtype.set(handle);
}

// Gathers a constructor's arrays into storage that the new type will own, so that each is copied once.
class ArgumentArrays {
 public:
  ArgumentArrays(Count array_count, Count length, weft::Array<const Datatype*>&& members = {})
      : length_(std::max<Count>(length, 0)),
        arrays_{weft::Array<Count>(checked_multiply(array_count, length_)), std::move(members)},
        next_(arrays_.numbers.data()) {}

  [[gnu::always_inline]] Count* add(NumberArray numbers) {
    numbers.require(length_);
    const Count length = length_;
    Count* const copy = std::exchange(next_, next_ + length);
    if (length < TuningProfile::Datatypes::min_vectorized_list_length) {
      for (Count i = 0; i < length; ++i) copy[i] = numbers[i];
    } else if (numbers.is_wide()) {
      std::memcpy(copy, numbers.get_raw(), length * sizeof(Count));
    } else {
      widen_numbers(static_cast<const int*>(numbers.get_raw()), length, copy);
    }
    return copy;
  }
  template <class Integer>
  Count* add(Array<Integer> numbers) {
    return add(NumberArray(numbers.get_raw(), numbers.get_name()));
  }

  const Datatype* const* get_members() const { return arrays_.members.data(); }

  void build(Description&& description, NewType newtype) {
    api::build(std::move(description), newtype, std::move(arrays_));  // NOLINT(performance-move-const-arg)
  }

 private:
  Count length_;
  Datatype::Arrays arrays_;
  Count* next_;
};

void Type_contiguous(Count count, const TypeHandle& oldtype, NewType newtype, bool large) {
  build({.combiner = Combiner::contiguous,
         .large_count = large,
         .oldtype = oldtype.type.get(),
         .contiguous = {count}},
        newtype);
}

// One of the constructors that share a body.
template <Combiner combiner, auto body>
constexpr auto as = [](const auto&... arguments) { body(combiner, arguments...); };

void build_vector(Combiner combiner, Count count, Count length, Count stride, const TypeHandle& oldtype,
                  NewType newtype, bool large) {
  build({.combiner = combiner,
         .large_count = large,
         .oldtype = oldtype.type.get(),
         .vector = {count, length, stride}},
        newtype);
}
constexpr auto Type_vector = as<Combiner::vector, build_vector>;
constexpr auto Type_create_hvector = as<Combiner::hvector, build_vector>;

void build_indexed(Combiner combiner, Count count, NumberArray lengths, NumberArray displacements,
                   const TypeHandle& oldtype, NewType newtype, bool large) {
  ArgumentArrays arrays(2, count);
  arrays.build({.combiner = combiner,
                .large_count = large,
                .oldtype = oldtype.type.get(),
                .indexed = {count, arrays.add(lengths), arrays.add(displacements)}},
               newtype);
}
constexpr auto Type_indexed = as<Combiner::indexed, build_indexed>;
constexpr auto Type_create_hindexed = as<Combiner::hindexed, build_indexed>;

void build_indexed_block(Combiner combiner, Count count, Count length, NumberArray displacements,
                         const TypeHandle& oldtype, NewType newtype, bool large) {
  ArgumentArrays arrays(1, count);
  arrays.build({.combiner = combiner,
                .large_count = large,
                .oldtype = oldtype.type.get(),
                .indexed_block = {count, length, arrays.add(displacements)}},
               newtype);
}
constexpr auto Type_create_indexed_block = as<Combiner::indexed_block, build_indexed_block>;
constexpr auto Type_create_hindexed_block = as<Combiner::hindexed_block, build_indexed_block>;

void Type_create_struct(Count count, NumberArray lengths, NumberArray displacements,
                        Array<const MPI_Datatype> types, NewType newtype, bool large) {
  const std::span<const MPI_Datatype> handles = types.first(count);
  weft::Array<const Datatype*> members(std::ssize(handles));
  for (Count i = 0; i < count; ++i) {
    const TypeHandle* member = find_object<TypeHandle>(handles[i]);
    if (member == nullptr)
      member = &get_object<TypeHandle>(handles[i], format_text("{}[{}]", types.get_name(), i).c_str());
    members[i] = member->type.get();
  }
  ArgumentArrays arrays(2, count, std::move(members));
  arrays.build({.combiner = Combiner::structure,
                .large_count = large,
                .structure = {count, arrays.add(lengths), arrays.add(displacements), arrays.get_members()}},
               newtype);
}

Order parse_order(int order) {
  if (order != MPI_ORDER_C && order != MPI_ORDER_FORTRAN)
    fail(ErrorClass::arg, "order is {}, which is neither MPI_ORDER_C nor MPI_ORDER_FORTRAN", order);
  return order == MPI_ORDER_C ? Order::c : Order::fortran;
}

void Type_create_subarray(int ndims, NumberArray sizes, NumberArray subsizes, NumberArray starts, int order,
                          const TypeHandle& oldtype, NewType newtype, bool large) {
  if (ndims == 0) {
    report_tolerated("MPI_Type_create_subarray: ndims is 0, so newtype is empty");
    return Type_contiguous(0, oldtype, newtype, large);
  }
  ArgumentArrays arrays(3, ndims);
  arrays.build(
      {.combiner = Combiner::subarray,
       .large_count = large,
       .oldtype = oldtype.type.get(),
       .subarray = {ndims, arrays.add(sizes), arrays.add(subsizes), arrays.add(starts), parse_order(order)}},
      newtype);
}

Distribution parse_distribution(Count distribution, int dimension) {
  switch (distribution) {
    case MPI_DISTRIBUTE_NONE: return Distribution::none;
    case MPI_DISTRIBUTE_BLOCK: return Distribution::block;
    case MPI_DISTRIBUTE_CYCLIC: return Distribution::cyclic;
    default:
      fail(ErrorClass::arg, "array_of_distribs[{}] is {}, which is not an MPI_DISTRIBUTE_* constant",
           dimension, distribution);
  }
}

void Type_create_darray(int size, int rank, int ndims, NumberArray gsizes, Array<const int> distribs,
                        Array<const int> dargs, Array<const int> psizes, int order, const TypeHandle& oldtype,
                        NewType newtype, bool large) {
  ArgumentArrays arrays(4, ndims);
  Count* const distributions = arrays.add(distribs);
  Count* const blocks = arrays.add(dargs);
  for (int i = 0; i < ndims; ++i) {
    const Distribution distribution = parse_distribution(distributions[i], i);
    distributions[i] = static_cast<Count>(distribution);
    if (blocks[i] == MPI_DISTRIBUTE_DFLT_DARG) {
      blocks[i] = default_block_size;
    } else if (blocks[i] < 1 && distribution != Distribution::none) {
      fail(ErrorClass::arg, "array_of_dargs[{}] is {}, which is not positive", i, blocks[i]);
    }
  }
  arrays.build({.combiner = Combiner::darray,
                .large_count = large,
                .oldtype = oldtype.type.get(),
                .darray = {size, rank, ndims, arrays.add(gsizes), distributions, blocks, arrays.add(psizes),
                           parse_order(order)}},
               newtype);
}

void Type_create_resized(const TypeHandle& oldtype, Count lb, Count extent, NewType newtype, bool large) {
  build({.combiner = Combiner::resized,
         .large_count = large,
         .oldtype = oldtype.type.get(),
         .resized = {lb, extent}},
        newtype);
}

void Type_commit(HandleSlot<TypeHandle> datatype) { datatype.get().commit(); }

[[gnu::always_inline]] inline void release_type(HandleSlot<TypeHandle> datatype, const TypeHandle& handle) {
  if (handle.permanent) fail(ErrorClass::type, "datatype is predefined, and cannot be freed");
  handle.type->handle = handle.handle;  // see find_freed_type
  datatype.release(handle);
}

// For a handle that is invalid or has attributes, whose callbacks run without the lock.
[[gnu::noinline]] void free_type_slow(HandleSlot<TypeHandle> datatype) {
  if (discard_if_freed(datatype, "MPI_Type_free")) return;
  const Ref<TypeHandle> handle = &datatype.get();
  if (!handle->permanent && handle->handle_uses == 1) handle->attributes.clear(*handle);
  release_type(datatype, *handle);
}

[[gnu::always_inline]] inline void Type_free(HandleSlot<TypeHandle> datatype) {
  TypeHandle* found = find_object<TypeHandle>(datatype.get_raw());
  if (found == nullptr || found->handle_uses == 0 || !found->attributes.empty()) [[unlikely]]
    return free_type_slow(datatype);
  release_type(datatype, *found);
}

void Type_dup(TypeHandle& oldtype, NewType newtype) {
  const Ref<TypeHandle> original = &oldtype;  // its callbacks run without the lock
  const Ref<TypeHandle> duplicate = make<TypeHandle>(
      Datatype::create({.combiner = Combiner::dup, .oldtype = oldtype.type.get(), .named = {}}, {}));
  if (oldtype.committed) duplicate->commit();
  if (!abi::behaviour.duplicate_name_prefix.empty())
    duplicate->name =
        truncate_object_name(format_text("{}{}", abi::behaviour.duplicate_name_prefix, oldtype.name));
  newtype.set(duplicate);
  try {
    original->attributes.copy_to(*original, duplicate->attributes);
  } catch (...) {
    Type_free(newtype);
    throw;
  }
}

Count parse_fortran_limit(int value, const char* name) {
  if (value == MPI_UNDEFINED) return unspecified;
  if (value < 0) report_tolerated("MPI_Type_create_f90_*: {} is {}, which is negative", name, value);
  return std::max(value, 0);
}

void build_fortran(Combiner combiner, int p, int r, NewType newtype) {
  const Description kind = {.combiner = combiner,
                            .fortran = {parse_fortran_limit(p, "p"), parse_fortran_limit(r, "r")}};
  newtype.set(get_or_create_handle(*Datatype::create(kind)));
}
constexpr auto Type_create_f90_real = as<Combiner::f90_real, build_fortran>;
constexpr auto Type_create_f90_complex = as<Combiner::f90_complex, build_fortran>;
void Type_create_f90_integer(int r, NewType newtype) {
  if (r == MPI_UNDEFINED) report_tolerated("MPI_Type_create_f90_integer: r is MPI_UNDEFINED");
  build_fortran(Combiner::f90_integer, MPI_UNDEFINED, r == MPI_UNDEFINED ? 0 : r, newtype);
}

// The Fortran types that are named after their sizes.
std::pair<PredefinedType, PredefinedType> get_sized_type_range(int typeclass) {
  switch (typeclass) {
    case MPI_TYPECLASS_INTEGER: return {PredefinedType::integer1, PredefinedType::integer16};
    case MPI_TYPECLASS_REAL: return {PredefinedType::real2, PredefinedType::real16};
    case MPI_TYPECLASS_COMPLEX: return {PredefinedType::complex4, PredefinedType::complex32};
    default: fail(ErrorClass::arg, "typeclass is {}, which is not an MPI_TYPECLASS_* constant", typeclass);
  }
}

void Type_match_size(int typeclass, int size, NewType datatype) {
  const auto [first, last] = get_sized_type_range(typeclass);
  for (int code = static_cast<int>(first); code <= static_cast<int>(last); ++code) {
    const TypeHandle* candidate = find_predefined_handle(static_cast<PredefinedType>(code));
    if (candidate != nullptr && candidate->type->size() == size) return datatype.set(candidate);
  }
  fail(ErrorClass::arg, "size is {}, which no type of this class has", size);
}

void Type_get_value_index(const TypeHandle& value_type, const TypeHandle& index_type, NewType pair_type) {
  const Datatype &value = *value_type.type, &index = *index_type.type;
  if (!is_valid_pair(value, index)) return pair_type.set(nullptr);
  if (const Datatype* named = find_named_pair(value, index))
    return pair_type.set(get_or_create_handle(*named));
  if (!abi::behaviour.has_unnamed_pairs) return pair_type.set(nullptr);
  pair_type.set(get_or_create_handle(
      *Datatype::create({.combiner = Combiner::value_index, .value_index = {&value, &index}})));
}

[[maybe_unused]] void Type_hindexed(int count, Array<int> lengths, Array<MPI_Aint> displacements,
                                    const TypeHandle& oldtype, NewType newtype) {
  Type_create_hindexed(checked_count(count, "count"), NumberArray(lengths.get_raw(), lengths.get_name()),
                       NumberArray(displacements.get_raw(), displacements.get_name()), oldtype, newtype,
                       false);
}

[[maybe_unused]] void Type_struct(int count, Array<int> lengths, Array<MPI_Aint> displacements,
                                  Array<MPI_Datatype> types, NewType newtype) {
  Type_create_struct(checked_count(count, "count"), {lengths.get_raw(), lengths.get_name()},
                     {displacements.get_raw(), displacements.get_name()}, {types.get_raw(), types.get_name()},
                     newtype, false);
}

}  // namespace
}  // namespace weft::api

#include "entries/type_constructors.inc"
