// Every predefined operation on every type, against plain C++ on one element at a time.
#include <sys/mman.h>

#include <algorithm>
#include <cfenv>
#include <cmath>
#include <limits>
#include <random>

#include "instruction_sets.hpp"
#include "reduce/numbers.hpp"
#include "reduce/reduction.hpp"
#include "unit.hpp"

namespace {

using namespace weft;
using enum Operator;
using Bytes = std::vector<Byte>;

std::mt19937_64 random_bits(1);

// An x87 number has padding.
template <class T>
constexpr size_t used_bytes = std::is_same_v<T, long double>&& __LDBL_MANT_DIG__ == 64 ? 10 : sizeof(T);

template <class T>
T load(const Byte* from) {
  T value{};
  std::memcpy(&value, from, sizeof value);
  return value;
}

template <class T>
void append(Bytes& bytes, T value) {
  bytes.resize(bytes.size() + sizeof value);
  std::memcpy(&*(bytes.end() - sizeof value), &value, used_bytes<T>);
}

template <class T>
T draw(bool nans) {
  const auto bits = random_bits();
  if constexpr (is_integer<T>) {
    return bits % 3 == 0 ? static_cast<T>(bits / 3 % 3 - 1)
                         : static_cast<T>(Unsigned128{bits} << 64 | random_bits());
  } else {
    const double infinity = std::numeric_limits<double>::infinity();
    const double special[] = {
        0.0, -0.0, 1, infinity, -infinity, 1e-310, std::nan("0x4000000000000"), -std::nan("0x2000000000000")};
    if (bits % 2 == 0) return static_cast<T>(special[bits / 2 % (nans ? 8 : 3)]);
    return static_cast<T>(static_cast<double>(static_cast<std::int64_t>(bits)) / 3e17);
  }
}

template <class T>
bool is_negative(T value) {
  return std::signbit(static_cast<double>(value));
}

template <class T>
T model(Operator operator_kind, T a, T b) {
  if constexpr (is_integer<T>) {
    const Unsigned128 x = a, y = b;
    const Unsigned128 results[] = {
        x + y, x * y, a < b ? y : x, b < a ? y : x, x != 0 && y != 0, x != 0 || y != 0, (x != 0) != (y != 0),
        x & y, x | y, x ^ y};
    return static_cast<T>(results[static_cast<int>(operator_kind)]);
  } else {
    if (__builtin_isunordered(+a, +b)) return __builtin_isunordered(+a, +a) ? a : b;
    if (operator_kind == sum || operator_kind == prod) {
      const volatile decltype(+a) rounded = operator_kind == sum ? a + b : a * b;
      return rounded;
    }
    const bool b_is_greater = a == b ? is_negative(a) : b > a;
    return b_is_greater == (operator_kind == max) ? b : a;
  }
}

constexpr Count operand_capacity = 64 << 10;  // whole pages

// The end of one of three buffers, each of which is followed by an inaccessible page.
Byte* get_guarded_end(size_t index) {
  static void* const memory =
      mmap(nullptr, 6 * operand_capacity, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  Byte* start = add_offset(memory, 2 * static_cast<Count>(index) * operand_capacity);
  assert_int_equal(mprotect(start, operand_capacity, PROT_READ | PROT_WRITE), 0);
  return start + operand_capacity;
}

// Into each operand and apart from both. The buffers end at a guard page, at an odd address, or at random
// multiples of the element size. The bytes around the result must stay.
void check(const ReduceKernel& kernel, const Bytes& left, const Bytes& right, const Bytes& expected) {
  static Byte* const ends[] = {get_guarded_end(0), get_guarded_end(1), get_guarded_end(2)};
  constexpr Byte guard_fill{0xee};
  const Count size = std::ssize(expected);
  for (int trial = 0; trial < 9; ++trial) {
    Byte* buffers[3];
    for (int i = 0; i < 3; ++i) {
      const Count margin =
          trial < 6 ? trial / 3 : static_cast<Count>(random_bits() % 8) * kernel.element_size;
      buffers[i] = ends[i] - margin - size;
      std::fill(buffers[i] - 1, ends[i], guard_fill);
    }
    std::copy(left.begin(), left.end(), buffers[0]);
    std::copy(right.begin(), right.end(), buffers[1]);
    Byte* result = buffers[trial % 3];
    kernel(result, buffers[0], buffers[1], size);
    assert_true(std::memcmp(result, expected.data(), size) == 0);
    assert_true(result[-1] == guard_fill &&
                std::count(result + size, ends[trial % 3], guard_fill) == ends[trial % 3] - result - size);
  }
}

template <class T>
void check_numbers(const ReduceKernel& kernel, Operator operator_kind, bool complex) {
  // The last count exceeds the L1 cache, where a loop may run backwards.
  for (const int count : {1, 7, 13, 131, 17'000 / kernel.element_size}) {
    Bytes left, right, expected;
    for (int i = 0; i < count * (complex ? 2 : 1); ++i) {
      const bool product = complex && operator_kind == prod;
      const T a = draw<T>(!product), b = draw<T>(!product);
      append(left, a), append(right, b);
      if (!product) append(expected, model(operator_kind, a, b));
      if (!product || i % 2 == 0) continue;
      const T real_a = load<T>(&left[(i - 1) * sizeof a]), real_b = load<T>(&right[(i - 1) * sizeof a]);
      append(expected, model<T>(sum, model(prod, real_a, real_b), -model(prod, a, b)));
      append(expected, model(sum, model(prod, real_a, b), model(prod, a, real_b)));
    }
    check(kernel, left, right, expected);
  }
}

// The standard's table of predefined operations.
bool standard_allows(Operator operator_kind, TypeFamily family) {
  const bool integer = family == TypeFamily::c_integer || family == TypeFamily::fortran_integer ||
                       family == TypeFamily::multi_language;
  if (operator_kind == sum || operator_kind == prod)
    return integer || family == TypeFamily::floating || family == TypeFamily::complex;
  if (operator_kind == max || operator_kind == min) return integer || family == TypeFamily::floating;
  if (operator_kind <= lxor) return family == TypeFamily::c_integer || family == TypeFamily::logical;
  return integer || family == TypeFamily::byte;
}

void numbers_match_the_model(void**) {
  for (int basic_type = 0; basic_type < predefined_type_count; ++basic_type) {
    const PredefinedTypeInfo& type = get_type_info(static_cast<PredefinedType>(basic_type));
    for (Operator operator_kind = sum; operator_kind <= bxor;
         operator_kind = static_cast<Operator>(static_cast<int>(operator_kind) + 1)) {
      const ReduceKernel kernel = find_reduce_kernel(operator_kind, static_cast<PredefinedType>(basic_type));
      dispatch_number_format(type.number_format, [&]<class T>(T) {
        if (standard_allows(operator_kind, type.family)) assert_true(static_cast<bool>(kernel));
        if (kernel) check_numbers<T>(kernel, operator_kind, type.family == TypeFamily::complex);
      });
    }
  }
}

template <class Value, class Index>
void check_locations(const ReduceKernel& kernel, bool greatest) {
  Bytes left, right, expected;
  for (int n = 0; n < 100; ++n) {
    const auto a = static_cast<Value>(random_bits() % 3), b = static_cast<Value>(random_bits() % 3);
    const auto i = static_cast<Index>(random_bits() % 5), j = static_cast<Index>(random_bits() % 5);
    append(left, a), append(left, i), append(right, b), append(right, j);
    append(expected, greatest ? std::max(a, b) : std::min(a, b));
    append(expected, a == b ? std::min(i, j) : (a > b) == greatest ? i : j);
  }
  check(kernel, left, right, expected);
}

void locations_match_the_model(void**) {
  const TypeRef unnamed =
      Datatype::create({.combiner = Combiner::value_index,
                        .value_index = {&Datatype::get_predefined(PredefinedType::int8),
                                        &Datatype::get_predefined(PredefinedType::int64)}});
  const TypeRef several =
      Datatype::create({.combiner = Combiner::contiguous, .oldtype = unnamed.get(), .contiguous = {3}});
  for (const Operator operator_kind : {maxloc, minloc}) {
    const Operation& operation = Operation::get_predefined(operator_kind);
    check_locations<float, int>(operation.get_kernel(PredefinedType::float_int), operator_kind == maxloc);
    check_locations<double, int>(operation.get_kernel(PredefinedType::double_int), operator_kind == maxloc);
    check_locations<long double, int>(operation.get_kernel(PredefinedType::long_double_int),
                                      operator_kind == maxloc);
    check_locations<long, int>(operation.get_kernel(PredefinedType::long_int), operator_kind == maxloc);
    check_locations<short, int>(operation.get_kernel(PredefinedType::short_int), operator_kind == maxloc);
    check_locations<int, int>(operation.get_kernel(PredefinedType::two_int), operator_kind == maxloc);
    check_locations<float, float>(operation.get_kernel(PredefinedType::two_real), operator_kind == maxloc);
    check_locations<double, double>(operation.get_kernel(PredefinedType::two_double_precision),
                                    operator_kind == maxloc);
    check_locations<std::int8_t, std::int64_t>(operation.get_kernel(*several), operator_kind == maxloc);
  }
}

void unnamed_pairs_of_one_type_have_locations(void**) {
  const Datatype* number = &Datatype::get_predefined(PredefinedType::int64);
  const TypeRef pair = Datatype::create({.combiner = Combiner::value_index, .value_index = {number, number}});
  check_locations<std::int64_t, std::int64_t>(Operation::get_predefined(maxloc).get_kernel(*pair), true);
}

void quiet_nans_raise_no_exception(void**) {
  for (const Operator operator_kind : {sum, prod, max, min}) {
    std::vector<double> values(11, std::nan(""));
    auto* bytes = reinterpret_cast<Byte*>(values.data());
    std::feclearexcept(FE_ALL_EXCEPT);
    find_reduce_kernel(operator_kind, PredefinedType::double_)(bytes, bytes, bytes, 11 * sizeof(double));
    assert_int_equal(std::fetestexcept(FE_ALL_EXCEPT), 0);
  }
}

void other_combinations_are_rejected(void**) {
  assert_fails(ErrorClass::op, "MPI_SUM, which is not defined on MPI_BYTE",
               [] { Reduction(sum, PredefinedType::byte); });
  assert_fails(ErrorClass::op, "MPI_MAX", [] { Reduction(max, PredefinedType::c_double_complex); });
  assert_fails(ErrorClass::op, "MPI_MAXLOC", [] { Reduction(maxloc, PredefinedType::int_); });
  assert_fails(ErrorClass::op, "MPI_2INT", [] { Reduction(sum, PredefinedType::two_int); });
}

}  // namespace

int main() {
  const CMUnitTest tests[] = {
      cmocka_unit_test(numbers_match_the_model),
      cmocka_unit_test(locations_match_the_model),
      cmocka_unit_test(unnamed_pairs_of_one_type_have_locations),
      cmocka_unit_test(quiet_nans_raise_no_exception),
      cmocka_unit_test(other_combinations_are_rejected),
  };
  return run_on_each_instruction_set([&](const char* isa_name) {
    print_message("Instruction set: %s\n", isa_name);
    return cmocka_run_group_tests_name(isa_name, tests, nullptr, nullptr);
  });
}
