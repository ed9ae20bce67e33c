// The plans of types, and the limits on creating them.
#include "datatype/cursor.hpp"
#include "datatype/plan_node.hpp"
#include "datatype/unpack_staging.hpp"
#include "type_model.hpp"
#include "unit.hpp"

using namespace weft;
using namespace weft::model;

namespace {

TypeRef real() { return named(PredefinedType::double_); }
TypeRef byte() { return named(PredefinedType::byte); }

Counts make_sequence(Count step, Count count, Count first = 0) {
  Counts numbers;
  for (Count i = 0; i < count; ++i) numbers.push_back(first + i * step);
  return numbers;
}

void assert_equal_plans(const std::vector<TypeRef>& equivalent_types) {
  for (const TypeRef& type : equivalent_types) {
    assert_true(type_map(*type).byte_offsets() == type_map(*equivalent_types[0]).byte_offsets());
    assert_int_equal(type->get_plan().offset, equivalent_types[0]->get_plan().offset);
    assert_true(has_same_shape(type->get_plan(), equivalent_types[0]->get_plan()));
  }
}

void equivalent_types_plan_to_one_run(void**) {
  const TypeRef run = contiguous(60, real());
  assert_true(run->get_plan().is_run() && run->is_dense());
  assert_equal_plans({run, vector(20, 3, 3, real()), indexed({10, 0, 50}, {0, 99, 10}, real()),
                      structure({30, 240}, {0, 240}, {real(), byte()}),
                      indexed_block(2, make_sequence(2, 30), real()),
                      subarray({9, 10}, {6, 10}, {0, 0}, Order::c, real())});
}

void equivalent_types_plan_to_one_loop(void**) {
  const TypeRef strided = vector(40, 2, 5, real());
  const PlanNode& loop = *strided->get_plan().node;
  assert_true(loop.kind == PlanNode::Kind::loop && loop.count == 40 && loop.stride == 40 &&
              loop.item.is_run());
  Counts singles;
  for (const Count first : make_sequence(5, 40)) singles.insert(singles.end(), {first, first + 1});
  assert_equal_plans({
      strided,
      dup(strided),
      hvector(40, 16, 40, byte()),
      contiguous(40, resized(0, 40, contiguous(2, real()))),
      hvector(4, 1, 400, vector(10, 2, 5, real())),
      indexed(Counts(40, 2), make_sequence(5, 40), real()),
      indexed_block(1, singles, real()),
      hindexed_block(2, make_sequence(40, 40), real()),
      structure(Counts(40, 2), make_sequence(40, 40), std::vector<TypeRef>(40, real())),
      structure({1, 1}, {0, 800}, {vector(20, 2, 5, real()), hvector(20, 2, 40, real())}),
      subarray({40, 5}, {40, 2}, {0, 0}, Order::c, real()),
      subarray({5, 8, 5}, {2, 8, 5}, {0, 0, 0}, Order::fortran, real()),
      darray(0, {40, 5}, {Distribution::none, Distribution::block}, {default_block_size, 2}, {1, 3}, Order::c,
             real()),
  });
}

void equivalent_faces_plan_to_two_loops(void**) {
  Counts cells;
  for (const Count plane : make_sequence(100, 6, 123)) {
    for (const Count cell : make_sequence(10, 7, plane)) cells.push_back(cell);
  }
  assert_equal_plans({subarray({10, 10, 10}, {6, 7, 1}, {1, 2, 3}, Order::c, real()),
                      indexed_block(1, cells, real()),
                      hindexed_block(1, make_sequence(800, 6, 984), vector(7, 1, 10, real()))});
}

void equivalent_structs_plan_to_one_run_list(void**) {
  const TypeRef integer = named(PredefinedType::int_);
  const TypeRef tail = structure({1, 1}, {0, 8}, {integer, real()});
  assert_equal_plans({structure({3, 1, 1}, {0, 24, 32}, {real(), integer, real()}),
                      hindexed({28, 8}, {0, 32}, byte()), structure({3, 1}, {0, 24}, {real(), tail})});
}

void the_count_is_one_more_loop(void**) {
  const TypeRef padded = resized(0, 120, vector(3, 1, 5, real()));
  const PlanNode& loop = *padded->get_repeated_plan().node;
  assert_true(loop.stride == 40 && loop.item.is_run());
}

void a_transpose_prefers_whole_cache_lines(void**) {
  const TypeRef column = resized(0, 8, vector(100, 1, 100, real()));
  assert_int_equal(Cursor(Buffer(nullptr, 100, *column)).get_preferred_chunk_size(), 8 * 800);
  assert_int_equal(Cursor(Buffer(nullptr, 1, *column)).get_preferred_chunk_size(), 1);
}

// The stream starts and ends anywhere. It may be cut short, as when a remote read delivers the rest.
void staged_chunks_unpack_as_in_the_model(void**) {
  Random random(9);
  for (int trial = 0; trial < 40; ++trial) {
    const Count width = random_between(random, 1, 24), row_count = random_between(random, 8, 20);
    const Count column_count = random_between(random, 900, 2500) / width;
    const TypeRef column = resized(0, width, hvector(row_count, width, column_count * width + 5, byte()));
    const Counts offsets = type_map(*column).repeated(column_count).byte_offsets();
    std::vector<Byte> memory(offsets.back() + 1, Byte{0xfe}), expected = memory, stream(offsets.size());
    const Count begin = random_between(random, 0, 1000),
                end = std::ssize(stream) - random_between(random, 0, 1000);
    const Count appended_end = end - (trial % 4 == 0 ? random_between(random, 1, 1000) : 0);
    for (Count i = begin; i < appended_end; ++i)
      expected[offsets[i]] = stream[i] = static_cast<Byte>(random_between(random, 0, 0xfd));

    Cursor cursor(Buffer(memory.data(), column_count, *column));
    cursor.seek(begin);
    assert_null(try_create_band_staging(cursor, end - begin, end - begin).get());
    const Ref<UnpackStaging> staging = try_create_band_staging(cursor, end - begin, 100);
    assert_non_null(staging.get());
    for (Count position = begin, length = 0; position < appended_end; position += length) {
      length = std::min(appended_end - position, random_between(random, 1, trial % 2 == 0 ? 300 : 20000));
      staging->append(&stream[position], length);
    }
    if (appended_end < end) staging->finish();
    assert_true(memory == expected);
  }
}

// A struct with an empty block takes no fast path, and the block affects no bound under any rule.
void fast_layouts_agree_with_the_general_one(void**) {
  Random random(1);
  for (int trial = 0; trial < 20000; ++trial) {
    const bool has_one_type = trial % 2 == 0, has_markers = trial % 3 == 0;
    const Count alignment = random_between(random, 0, 1) == 0 ? 1 : 16;
    Counts lengths(random_between(random, 1, 10)), displacements;
    std::vector<TypeRef> owners;
    std::vector<const Datatype*> types;
    for (Count& length : lengths) {
      TypeRef type = random_type(random, {.depth = trial % 5 == 0 ? 1 : 0, .entries = 8, .span = 200});
      if (type->size() == 0) type = real();
      owners.push_back(
          has_markers ? resized(random_between(random, -9, 9), random_between(random, -3, 40), type) : type);
      types.push_back((has_one_type ? owners.front() : owners.back()).get());
      length = random_between(random, 1, 3);
      displacements.push_back(alignment * random_between(random, -40, 40));
    }
    const Count count = std::ssize(lengths);
    lengths.push_back(0), displacements.push_back(0), types.push_back(types[0]);
    const auto rule =
        static_cast<BoundsRule>(random_between(random, 0, static_cast<Count>(BoundsRule::incremental)));
    const auto create_struct = [&](Count member_count) {
      return Datatype::create(
          {.combiner = Combiner::structure,
           .bounds_rule = rule,
           .structure = {member_count, lengths.data(), displacements.data(), types.data()}});
    };
    const TypeRef general = create_struct(count + 1);
    const TypeRef fast = has_one_type
                             ? Datatype::create({.combiner = Combiner::hindexed,
                                                 .bounds_rule = rule,
                                                 .oldtype = types[0],
                                                 .indexed = {count, lengths.data(), displacements.data()}})
                             : create_struct(count);
    assert_true(fast->get_layout() == general->get_layout());
    assert_true(fast->get_description().bounds_rule == general->get_description().bounds_rule);
  }
}

// Anything that visited the 2^40 copies would never finish.
void shared_subtypes_are_planned_once(void**) {
  for (const bool alike : {true, false}) {
    TypeRef type = byte();
    for (Count level = 1; level <= 40; ++level) {
      type = alike ? structure({1, 1}, {0, level}, {type, type})
                   : structure({1, 1, 1}, {0, 0, level}, {type, byte(), type});
    }
    assert_int_equal(type->size(), alike ? Count{1} << 40 : (Count{2} << 40) - 1);
    std::vector<Count> memory(type->get_extent() / 8 + 1);
    Byte* const bytes = add_offset(memory.data(), 0);
    bytes[40 * 41 / 2] = Byte{42};
    Cursor cursor(Buffer(bytes, 1, *type));
    cursor.seek(cursor.size() - 100);
    Byte last[100];
    cursor.pack(last, 100);
    assert_true(last[99] == Byte{42} && last[98] == Byte{0});
  }
}

void lists_may_hold_more_than_4_gib(void**) {
  constexpr Count length = 1 << 20;
  Counts lengths(5000, length);
  lengths[0] = 1;
  const TypeRef type = indexed(lengths, Counts(5000, 0), byte());
  std::vector<Byte> memory(length);
  memory.front() = Byte{1}, memory.back() = Byte{2};
  Cursor cursor(Buffer(memory.data(), 1, *type));
  cursor.seek(4500 * length);
  Byte boundary_bytes[2];
  cursor.pack(boundary_bytes, 2);
  assert_true(boundary_bytes[0] == Byte{2} && boundary_bytes[1] == Byte{1});
}

void displacements_may_be_addresses(void**) {
  static double far = 2.5;
  double near = 1.5, packed[2];
  const auto address = [](const double& value) { return reinterpret_cast<Count>(&value); };
  const TypeRef both = hindexed_block(1, {address(near), address(far)}, real());
  Cursor(Buffer(nullptr, 1, *both)).pack(packed, sizeof packed);
  assert_true(packed[0] == 1.5 && packed[1] == 2.5);
}

void overflow_is_an_error(void**) {
  constexpr Count huge = Count{1} << 62;
  const auto overflows = [](auto build) { assert_fails(ErrorClass::count, "overflows", build); };
  assert_true(contiguous(1, resized(0, -max_count - 1, byte()))->get_extent() == -max_count - 1);
  overflows([] { contiguous(huge, real()); });
  overflows([] { vector(2, 1, huge, real()); });
  overflows([] { hvector(huge, 4, 0, byte()); });
  overflows([] { hvector(4, 1, -huge, byte()); });
  overflows([] { indexed({1, 2}, {0, huge}, real()); });
  overflows([] { hindexed({huge, huge}, {0, 0}, byte()); });
  overflows([] { hindexed_block(1, {-huge, huge}, byte()); });
  overflows([] { structure({1, 1}, {0, max_count}, {byte(), real()}); });
  overflows([] { structure({1, 1}, {0, max_count - 1}, {real(), byte()}); });  // only its padding
  overflows([] { subarray({huge, 4}, {1, 1}, {0, 0}, Order::c, byte()); });
  overflows([] { resized(huge, huge, byte()); });
  overflows([] { Buffer(nullptr, huge, *real()); });
  assert_int_equal(contiguous(max_count, byte())->get_plan().size, max_count);
}

void nesting_is_limited(void**) {
  TypeRef type = byte();
  for (int level = 0; level < Datatype::max_depth; ++level) type = structure({1, 1}, {2, 0}, {type, byte()});
  assert_fails(ErrorClass::type, "nested more than 1000 deep", [&] { dup(type); });

  std::vector<Byte> memory(type->get_extent()), packed(type->size());
  for (size_t at = 0; at < memory.size(); ++at) memory[at] = static_cast<Byte>(at / 2);
  Cursor(Buffer(memory.data(), 1, *type)).pack(packed.data(), type->size());
  for (int i = 0; i <= Datatype::max_depth; ++i)
    assert_true(packed[i] == static_cast<Byte>(Datatype::max_depth - i));
}

}  // namespace

int main() {
  const CMUnitTest tests[] = {
      cmocka_unit_test(equivalent_types_plan_to_one_run),
      cmocka_unit_test(equivalent_types_plan_to_one_loop),
      cmocka_unit_test(equivalent_faces_plan_to_two_loops),
      cmocka_unit_test(equivalent_structs_plan_to_one_run_list),
      cmocka_unit_test(the_count_is_one_more_loop),
      cmocka_unit_test(a_transpose_prefers_whole_cache_lines),
      cmocka_unit_test(staged_chunks_unpack_as_in_the_model),
      cmocka_unit_test(fast_layouts_agree_with_the_general_one),
      cmocka_unit_test(shared_subtypes_are_planned_once),
      cmocka_unit_test(lists_may_hold_more_than_4_gib),
      cmocka_unit_test(displacements_may_be_addresses),
      cmocka_unit_test(overflow_is_an_error),
      cmocka_unit_test(nesting_is_limited),
  };
  return cmocka_run_group_tests(tests, nullptr, nullptr);
}
