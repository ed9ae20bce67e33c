// Runs, element counts, visit_elements and external32, on random types against the type-map model.
#include <algorithm>
#include <cmath>

#include "datatype/cursor.hpp"
#include "datatype/external32.hpp"
#include "datatype/runs.hpp"
#include "datatype/walk.hpp"
#include "type_model.hpp"
#include "unit.hpp"

using namespace weft;
using namespace weft::model;

namespace {

using Bytes = std::vector<Byte>;
using Runs = std::vector<Run>;

// Calls check(random, type, count, map), where the map is that of `count` elements.
template <class Check>
void for_random_types(int seed, int rounds, Check check) {
  Random random(seed);
  for (int round = 0; round < rounds; ++round) {
    const TypeRef type = random_type(random, {.entries = 400, .span = 1 << 16});
    const Count count = random_between(random, 1, 3);
    check(random, *type, count, type_map(*type).repeated(count));
  }
}

Runs merge_runs(const Counts& offsets, Count begin, Count end) {
  Runs runs;
  for (Count byte = begin; byte < end; ++byte) {
    if (runs.empty() || runs.back().offset + runs.back().size != offsets[byte])
      runs.push_back({offsets[byte], 0});
    ++runs.back().size;
  }
  return runs;
}

Runs collect_runs(const Buffer& buffer, Count begin, Count end, size_t max_value = SIZE_MAX) {
  Runs runs;
  visit_runs(buffer, begin, end, [&](Run run) {
    runs.push_back(run);
    return runs.size() < max_value;
  });
  return runs;
}

void runs_of_any_range_match_the_model(void**) {
  for_random_types(1, 1500, [](Random& random, const Datatype& type, Count count, const TypeMap& map) {
    const Counts offsets = map.byte_offsets();
    const Buffer buffer(nullptr, count, type);
    assert_true(collect_runs(buffer, 0, buffer.size()) == merge_runs(offsets, 0, buffer.size()));
    const Count begin = random_between(random, 0, buffer.size()),
                end = random_between(random, begin, buffer.size());
    Runs expected = merge_runs(offsets, begin, end);
    assert_true(collect_runs(buffer, begin, end) == expected);
    expected.resize(std::min<size_t>(expected.size(), 2));
    assert_true(collect_runs(buffer, begin, end, 2) == expected);
  });
}

void runs_are_numbered_as_in_the_model(void**) {
  for_random_types(2, 1500, [](Random&, const Datatype& type, Count, const TypeMap& map) {
    const Ref<const RunIndex> index = RunIndex::create(type);
    Count number = 0, start = 0;
    for (const Run run : merge_runs(map.byte_offsets(), 0, type.size())) {
      assert_int_equal(index->get_run_start(number), start);
      assert_int_equal(index->find_run(start), number);
      start += run.size;
      assert_int_equal(index->find_run(start - 1), number++);
    }
    assert_int_equal(index->get_run_count(), number);
    assert_int_equal(index->find_run(start), number);
    assert_int_equal(index->get_run_start(number), start);
  });
}

std::vector<ElementBoundary> get_boundaries(const TypeMap& map) {
  std::vector<ElementBoundary> all(1);
  for (const Entry& entry : map.entries) {
    const ElementBoundary last = all.back();
    all.push_back({last.bytes + entry.size(), last.elements + 1,
                   last.external32_bytes + get_type_info(entry.basic_type).external32_size});
  }
  return all;
}

void boundaries_are_found_by_each_measure(void**) {
  for_random_types(3, 1500, [](Random& random, const Datatype& type, Count, const TypeMap& map) {
    const std::vector<ElementBoundary> all = get_boundaries(map);
    for (const auto measure :
         {&ElementBoundary::bytes, &ElementBoundary::elements, &ElementBoundary::external32_bytes}) {
      for (int probe = 0; probe < 8; ++probe) {
        const Count limit = probe == 0 ? all.back().*measure : random_between(random, 0, all.back().*measure);
        const ElementBoundary expected = *std::find_if(
            all.rbegin(), all.rend(), [&](ElementBoundary each) { return each.*measure <= limit; });
        const ElementBoundary found = find_last_boundary(type, measure, limit);
        assert_memory_equal(&found, &expected, sizeof found);
      }
    }
  });
}

void visit_elements_matches_the_signature(void**) {
  for_random_types(4, 1500, [](Random& random, const Datatype& type, Count, const TypeMap& map) {
    const std::vector<ElementBoundary> all = get_boundaries(map);
    Count next = random_between(random, 0, std::ssize(map.entries));
    const Count end = random_between(random, next, std::ssize(map.entries));
    visit_elements(type, all[next].bytes, all[end].bytes, [&](PredefinedType basic_type, Count count) {
      assert_in_range(count, 1, end - next);
      while (count-- > 0) assert_true(map.entries[next++].basic_type == basic_type);
    });
    assert_int_equal(next, end);
  });
}

// Stores a random value that external32 can hold, and gives its external form.
Bytes make_value(Random& random, const PredefinedTypeInfo& type_info, Count size, Count external_size,
                 Byte* native) {
  Bytes external(external_size);
  std::fill_n(native, size, Byte{0});
  if (type_info.number_format == NumberFormat::long_double) {
    // 1.m times a power of two, with eight bits of m.
    const Count fraction = random_between(random, 0, 255), exponent = random_between(random, -16000, 16000);
    const long double value = std::ldexp(256.0L + fraction, static_cast<int>(exponent) - 8);
    std::memcpy(native, &value, __LDBL_MANT_DIG__ == 64 ? 10 : sizeof value);
    external[0] = static_cast<Byte>((exponent + 16383) >> 8);
    external[1] = static_cast<Byte>(exponent + 16383);
    external[2] = static_cast<Byte>(fraction);
    return external;
  }
  if (type_info.family == TypeFamily::logical) {
    external.back() = static_cast<Byte>(random() & 1);
  } else {
    for (Byte& byte : external) byte = static_cast<Byte>(random());
  }
  if (type_info.number_format == NumberFormat::i64 && external[0] >= Byte{0x80})
    std::fill_n(native, size, Byte{0xff});
  std::reverse_copy(external.begin(), external.end(), native);
  return external;
}

void check_external32(Random& random, const Datatype& type, Count count, const TypeMap& map) {
  Counts offsets = map.byte_offsets();
  std::sort(offsets.begin(), offsets.end());
  if (std::adjacent_find(offsets.begin(), offsets.end()) != offsets.end()) return;

  const Count low = map.true_lb();
  const Bytes blank(map.true_ub() - low, Byte{0xa5});
  Bytes memory = blank, expected;
  for (const Entry& entry : map.entries) {
    const PredefinedTypeInfo& type_info = get_type_info(entry.basic_type);
    const Count values = type_info.family == TypeFamily::complex ? 2 : 1, size = type_info.size / values;
    for (Count i = 0; i < values; ++i) {
      const Bytes external = make_value(random, type_info, size, type_info.external32_size / values,
                                        &memory[entry.displacement - low + i * size]);
      expected.insert(expected.end(), external.begin(), external.end());
    }
  }
  Bytes packed(expected.size()), restored = blank;
  const Buffer source(add_offset(memory.data(), -low), count, type);
  const Buffer target(add_offset(restored.data(), -low), count, type);
  assert_int_equal(get_external32_size(source), expected.size());
  const ElementBoundary cut =
      find_last_boundary(type, &ElementBoundary::bytes, random_between(random, 0, source.size()));
  pack_external32(source, packed.data() + cut.external32_bytes, cut.bytes, source.size());
  pack_external32(source, packed.data(), 0, cut.bytes);
  assert_true(packed == expected);
  unpack_external32(target, packed.data() + cut.external32_bytes, cut.bytes, source.size());
  unpack_external32(target, packed.data(), 0, cut.bytes);
  assert_true(restored == memory);
}

void external32_follows_the_model(void**) { for_random_types(5, 1200, check_external32); }

void external32_takes_every_predefined_type_in_long_streams(void**) {
  Random random(6);
  for (int code = static_cast<int>(PredefinedType::byte); code < predefined_type_count; ++code) {
    // The odd byte makes elements straddle the converter's window.
    const TypeRef type =
        structure({1, 3}, {0, 2}, {named(PredefinedType::char_), named(static_cast<PredefinedType>(code))});
    const Count count = 40000 / type->size();
    check_external32(random, *type, count, type_map(*type).repeated(count));
  }
}

// Columns that share cache lines move together, and these are fewer or more bytes than a bounce buffer's
// inline capacity.
void tall_transposes_are_converted_and_copied(void**) {
  constexpr Count columns = 19;
  Random random(7);
  for (const Count rows : {100, 256, 257, 700}) {
    const TypeRef column = resized(0, 8, vector(rows, 1, columns, named(PredefinedType::double_)));
    const TypeRef matrix = contiguous(columns, column);
    check_external32(random, *matrix, 1, type_map(*matrix));

    Bytes source(matrix->size()), spread(2 * source.size()), expected(spread.size()), back(source.size());
    for (Byte& byte : source) byte = static_cast<Byte>(random());
    const TypeRef every_other = vector(rows * columns, 1, 2, named(PredefinedType::double_));
    const Counts from = type_map(*matrix).byte_offsets(), to = type_map(*every_other).byte_offsets();
    for (size_t at = 0; at < from.size(); ++at) expected[to[at]] = source[from[at]];
    weft::copy(Buffer(spread.data(), 1, *every_other), Buffer(source.data(), 1, *matrix));
    assert_true(spread == expected);
    weft::copy(Buffer(back.data(), 1, *matrix), Buffer(spread.data(), 1, *every_other));
    assert_true(back == source);
  }
}

void shared_subtypes_are_traversed_once(void**) {
  TypeRef type = structure({1, 1}, {0, 4}, {named(PredefinedType::char_), named(PredefinedType::long_)});
  for (int level = 0; level < 40; ++level) type = structure({1, 1}, {0, type->get_extent()}, {type, type});
  const Count records = Count{1} << 40;

  const ElementBoundary last = find_last_boundary(*type, &ElementBoundary::bytes, type->size() - 1);
  assert_int_equal(last.elements, 2 * records - 1);
  assert_int_equal(last.external32_bytes, 5 * records - 4);
  assert_int_equal(RunIndex::create(*type)->get_run_count(), 2 * records);
  assert_int_equal(RunIndex::create(*type)->get_run_start(2 * records - 1), last.bytes);
  assert_true(collect_runs({nullptr, 1, *type}, last.bytes, type->size()) == (Runs{{16 * records - 12, 8}}));
  std::vector<PredefinedType> tail;
  visit_elements(*type, last.bytes - 1, type->size(),
                 [&](PredefinedType basic_type, Count) { tail.push_back(basic_type); });
  assert_true(tail == (std::vector{PredefinedType::char_, PredefinedType::long_}));
}

// With a linear scan of the members, each of these two tests takes 10^11 steps.
constexpr Count wide_member_count = 500000;

void each_member_of_a_wide_struct_is_found(void**) {
  const TypeRef types[] = {named(PredefinedType::char_), named(PredefinedType::long_)};
  std::vector<TypeRef> members;
  for (Count i = 0; i < wide_member_count; ++i) members.push_back(types[i % 2]);
  const TypeRef wide = structure(Counts(wide_member_count, 1), Counts(wide_member_count, 0), members);
  const TypeRef type = structure({1, 2}, {0, 0}, {types[0], wide});
  for (Count pair = 0; pair < wide_member_count; ++pair) {
    const ElementBoundary boundary = find_last_boundary(*type, &ElementBoundary::bytes, 9 * pair + 5);
    assert_int_equal(boundary.bytes, 9 * pair + 2);
    assert_int_equal(boundary.elements, 2 * pair + 2);
    assert_int_equal(boundary.external32_bytes, 5 * pair + 2);
    Count long_count = 0;
    visit_elements(*type, boundary.bytes, boundary.bytes + 8, [&](PredefinedType basic_type, Count count) {
      assert_true(basic_type == PredefinedType::long_);
      long_count += count;
    });
    assert_int_equal(long_count, 1);
  }
}

void empty_members_are_skipped(void**) {
  std::vector<TypeRef> members(wide_member_count, named(PredefinedType::char_));
  members.back() = named(PredefinedType::long_);
  Counts lengths(wide_member_count, 0);
  lengths.front() = lengths.back() = 1;
  const TypeRef type = structure(lengths, Counts(wide_member_count, 0), members);
  Count element_count = 0;
  visit_elements(*type, 0, wide_member_count * type->size(),
                 [&](PredefinedType, Count count) { element_count += count; });
  assert_int_equal(element_count, 2 * wide_member_count);
}

}  // namespace

int main() {
  const CMUnitTest tests[] = {
      cmocka_unit_test(runs_of_any_range_match_the_model),
      cmocka_unit_test(runs_are_numbered_as_in_the_model),
      cmocka_unit_test(boundaries_are_found_by_each_measure),
      cmocka_unit_test(visit_elements_matches_the_signature),
      cmocka_unit_test(external32_follows_the_model),
      cmocka_unit_test(external32_takes_every_predefined_type_in_long_streams),
      cmocka_unit_test(tall_transposes_are_converted_and_copied),
      cmocka_unit_test(shared_subtypes_are_traversed_once),
      cmocka_unit_test(each_member_of_a_wide_struct_is_found),
      cmocka_unit_test(empty_members_are_skipped),
  };
  return cmocka_run_group_tests(tests, nullptr, nullptr);
}
