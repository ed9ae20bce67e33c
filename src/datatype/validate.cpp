#include "datatype/validate.hpp"

#include <algorithm>

#include "datatype/datatype.hpp"

namespace weft {
namespace {

void check_count(Count count, const char* name = "count") {
  if (count < 0) fail(ErrorClass::count, "{} is {}, which is negative", name, count);
}

[[noreturn, gnu::cold]] void fail_range(const char* array, Count index, Count value, Count min_value,
                                        Count max_value) {
  fail(ErrorClass::arg, "{}[{}] is {}, which is {} than {}", array, index, value,
       value < min_value ? "less" : "more", value < min_value ? min_value : max_value);
}

void check_range(const char* array, Count index, Count value, Count min_value, Count max_value = max_count) {
  if (value < min_value || value > max_value) fail_range(array, index, value, min_value, max_value);
}

void check_length(Count length) {
  if (length < 0) fail(ErrorClass::arg, "blocklength is {}, which is negative", length);
}

void check_lengths(const Count* lengths, Count count) {
  check_count(count);
  Count sign_bits = 0;
#pragma GCC unroll 8
  for (Count i = 0; i < count; ++i) sign_bits |= lengths[i];
  for (Count i = 0; sign_bits < 0 && i < count; ++i) check_range("array_of_blocklengths", i, lengths[i], 0);
}

void check_dimensions(Count dimension_count) {
  if (dimension_count < 1) fail(ErrorClass::dims, "ndims is {}, which is not positive", dimension_count);
}

void check_arguments(const Description::Subarray& array) {
  check_dimensions(array.dimension_count);
  for (Count i = 0; i < array.dimension_count; ++i) {
    check_range("array_of_sizes", i, array.sizes[i], 1);
    check_range("array_of_subsizes", i, array.subsizes[i], 0, array.sizes[i]);
    check_range("array_of_starts", i, array.starts[i], 0, array.sizes[i] - array.subsizes[i]);
  }
}

void check_arguments(const Description::Darray& array) {
  check_dimensions(array.dimension_count);
  if (array.process_count < 1)
    fail(ErrorClass::arg, "size is {}, which is not positive", array.process_count);
  if (array.rank < 0 || array.rank >= array.process_count) {
    fail(ErrorClass::rank, "rank is {}, but size is {}", array.rank, array.process_count);
  }
  Count process_count = 1;
  for (Count i = 0; i < array.dimension_count; ++i) {
    check_range("array_of_gsizes", i, array.sizes[i], 0);
    check_range("array_of_distribs", i, array.distributions[i], 0, static_cast<Count>(Distribution::cyclic));
    const auto distribution = static_cast<Distribution>(array.distributions[i]);
    check_range("array_of_psizes", i, array.process_grid[i], 1, array.process_count);
    process_count = checked_multiply(process_count, array.process_grid[i]);
    if (distribution == Distribution::none || array.block_sizes[i] == default_block_size) continue;
    const Count min_value =
        distribution == Distribution::block ? divide_up(array.sizes[i], array.process_grid[i]) : 1;
    check_range("array_of_dargs", i, array.block_sizes[i], std::max<Count>(min_value, 1));
  }
  if (process_count != array.process_count) {
    fail(ErrorClass::arg, "array_of_psizes makes {} processes, but size is {}", process_count,
         array.process_count);
  }
}

bool is_named(const Datatype& type, TypeFamily family) {
  return type.is_leaf() && get_type_info(type.get_description().named).family == family;
}

bool is_named_integer(const Datatype& type) {
  return is_named(type, TypeFamily::c_integer) || is_named(type, TypeFamily::fortran_integer) ||
         is_named(type, TypeFamily::multi_language);
}

void check_arguments(const Description::ValueIndex& pair) {
  if (!is_valid_pair(*pair.value, *pair.index) || find_named_pair(*pair.value, *pair.index) != nullptr)
    fail(ErrorClass::type, "value_type and index_type make no unnamed pair");
}

}  // namespace

const Datatype* find_named_pair(const Datatype& value, const Datatype& index) {
  if (!value.is_leaf() || !index.is_leaf() || is_named(value, TypeFamily::complex)) return nullptr;
  for (int code = 0; code < predefined_type_count; ++code) {
    const PredefinedTypeInfo& type_info = get_type_info(static_cast<PredefinedType>(code));
    if (type_info.family == TypeFamily::pair && type_info.value == value.get_description().named &&
        type_info.index == index.get_description().named)
      return &Datatype::get_predefined(static_cast<PredefinedType>(code));
  }
  return nullptr;
}

bool is_valid_pair(const Datatype& value, const Datatype& index) {
  return ((is_named_integer(value) || is_named(value, TypeFamily::floating)) && is_named_integer(index)) ||
         find_named_pair(value, index) != nullptr;
}

void validate(const Description& d) {
  switch (d.combiner) {
    case Combiner::contiguous: return check_count(d.contiguous.count);
    case Combiner::vector:
    case Combiner::hvector: check_count(d.vector.count); return check_length(d.vector.length);
    case Combiner::indexed:
    case Combiner::hindexed: return check_lengths(d.indexed.lengths, d.indexed.count);
    case Combiner::indexed_block:
    case Combiner::hindexed_block:
      check_count(d.indexed_block.count);
      return check_length(d.indexed_block.length);
    case Combiner::structure: return check_lengths(d.structure.lengths, d.structure.count);
    case Combiner::subarray: return check_arguments(d.subarray);
    case Combiner::darray: return check_arguments(d.darray);
    case Combiner::value_index: return check_arguments(d.value_index);
    default: return;
  }
}

}  // namespace weft
