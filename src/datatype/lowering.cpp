#include "datatype/lowering.hpp"

#include "datatype/array.hpp"

namespace weft {
namespace {

// Copies of a type that are one extent apart, which need no type of their own.
struct ContiguousBlock {
  TypeRef type;
  Count length = 1;

  ContiguousBlock repeat_strided(Count count, Count stride) const {
    if (count == 1) return *this;
    Count span = 0;
    if (!__builtin_mul_overflow(length, type->get_extent(), &span) && span == stride) {
      return {type, checked_multiply(length, count)};
    }
    return {Datatype::create(
        {.combiner = Combiner::hvector, .oldtype = type.get(), .vector = {count, length, stride}})};
  }
};

TypeRef make_struct(const ContiguousBlock& first, const ContiguousBlock& second, Count second_offset) {
  const Count lengths[] = {first.length, second.length};
  const Count displacements[] = {0, second_offset};
  const Datatype* types[] = {first.type.get(), second.type.get()};
  return Datatype::create({.combiner = Combiner::structure, .structure = {2, lengths, displacements, types}});
}

TypeRef lower_array(const Description& description) {
  ContiguousBlock part{description.oldtype};
  Count offset = 0;
  for_each_dimension(description, [&](const ArrayDimension& dimension) {
    const Count stride = dimension.stride;
    if (dimension.block_length > 0) offset = checked_add(offset, dimension.start * stride);
    const ContiguousBlock blocks = part.repeat_strided(dimension.block_length, stride)
                                       .repeat_strided(dimension.block_count, dimension.period * stride);
    part = dimension.remainder == 0
               ? blocks
               : ContiguousBlock{make_struct(blocks, part.repeat_strided(dimension.remainder, stride),
                                             dimension.get_remainder_offset())};
  });
  if (offset == 0 && part.length == 1) return part.type;
  return Datatype::create({.combiner = Combiner::hindexed_block,
                           .oldtype = part.type.get(),
                           .indexed_block = {1, part.length, &offset}});
}

TypeRef make_pair_type(const Datatype& value, const Datatype& index) {
  return make_struct({&value}, {&index}, round_up(value.size(), index.get_layout().alignment));
}

// The kinds that GNU Fortran's selected_int_kind and selected_real_kind choose from, smallest first.
struct FortranKind {
  Count precision, range;
  PredefinedType basic_type, complex = basic_type;
};
constexpr FortranKind integer_kinds[] = {{0, 2, PredefinedType::integer1},
                                         {0, 4, PredefinedType::integer2},
                                         {0, 9, PredefinedType::integer4},
                                         {0, 18, PredefinedType::integer8},
                                         {0, 38, PredefinedType::integer16}};
constexpr FortranKind real_kinds[] = {
    {6, 37, PredefinedType::real4, PredefinedType::complex8},
    {15, 307, PredefinedType::real8, PredefinedType::complex16},
    {18, 4931, PredefinedType::long_double, PredefinedType::c_long_double_complex},
    {33, 4931, PredefinedType::real16, PredefinedType::complex32}};

template <size_t size>
const FortranKind& select_kind(const FortranKind (&kinds)[size], Description::Fortran requested) {
  if (requested.precision == unspecified && requested.range == unspecified) {
    fail(ErrorClass::arg, "neither a precision nor a range is given");
  }
  for (const FortranKind& kind : kinds) {
    if (requested.precision <= kind.precision && requested.range <= kind.range) return kind;
  }
  fail(ErrorClass::arg, "no Fortran kind has precision {} and range {}", requested.precision,
       requested.range);
}

}  // namespace

TypeRef lower_type(const Description& d) {
  switch (d.combiner) {
    case Combiner::named: {
      const PredefinedTypeInfo& type_info = get_type_info(d.named);
      if (type_info.family != TypeFamily::pair) return nullptr;
      return make_pair_type(Datatype::get_predefined(type_info.value),
                            Datatype::get_predefined(type_info.index));
    }
    case Combiner::subarray:
    case Combiner::darray: return lower_array(d);
    case Combiner::f90_integer:
      return &Datatype::get_predefined(select_kind(integer_kinds, d.fortran).basic_type);
    case Combiner::f90_real: return &Datatype::get_predefined(select_kind(real_kinds, d.fortran).basic_type);
    case Combiner::f90_complex: return &Datatype::get_predefined(select_kind(real_kinds, d.fortran).complex);
    case Combiner::value_index: return make_pair_type(*d.value_index.value, *d.value_index.index);
    default: return nullptr;
  }
}

}  // namespace weft
