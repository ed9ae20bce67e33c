// The serialized form: round trips, the golden files, and bytes that must be rejected.
#include <algorithm>
#include <cstdlib>
#include <fstream>
#include <iterator>

#include "datatype/serialize.hpp"
#include "datatype/serialized_header.hpp"
#include "type_model.hpp"
#include "unit.hpp"

using namespace weft;
using namespace weft::model;

namespace {

using Bytes = std::vector<Byte>;

// Every argument, read straight from the union.
Counts get_arguments(const Description& d) {
  Counts all = {static_cast<Count>(d.combiner), d.large_count ? 1 : 0};
  const auto add = [&](auto... values) { (all.push_back(static_cast<Count>(values)), ...); };
  switch (d.combiner) {
    case Combiner::named: add(d.named); break;
    case Combiner::contiguous: add(d.contiguous.count); break;
    case Combiner::vector:
    case Combiner::hvector: add(d.vector.count, d.vector.length, d.vector.stride); break;
    case Combiner::indexed_block:
    case Combiner::hindexed_block: add(d.indexed_block.length); break;
    case Combiner::subarray: add(d.subarray.order); break;
    case Combiner::darray: add(d.darray.process_count, d.darray.rank, d.darray.order); break;
    case Combiner::resized: add(d.resized.lb, d.resized.extent); break;
    case Combiner::f90_integer:
    case Combiner::f90_real:
    case Combiner::f90_complex: add(d.fortran.precision, d.fortran.range); break;
    default: break;
  }
  for_each_array(d, [&](const Count* array, Count length) { all.insert(all.end(), array, array + length); });
  return all;
}

std::vector<const Datatype*> get_children(const Datatype& type) {
  std::vector<const Datatype*> children;
  for_each_child(type.get_description(), [&](const Datatype& child) { children.push_back(&child); });
  return children;
}

void assert_same_construction(const Datatype& a, const Datatype& b) {
  assert_true(get_arguments(a.get_description()) == get_arguments(b.get_description()));
  const auto of_a = get_children(a), of_b = get_children(b);
  assert_int_equal(of_a.size(), of_b.size());
  for (size_t i = 0; i < of_a.size(); ++i) assert_same_construction(*of_a[i], *of_b[i]);
}

void random_types_round_trip(void**) {
  Random random(1);
  for (int round = 0; round < 2000; ++round) {
    const TypeRef type = random_type(random, {.entries = 400});
    const Bytes bytes = serialize(*type);
    const TypeRef back = deserialize(bytes);
    assert_same_construction(*type, *back);
    assert_true(serialize(*back) == bytes);
    assert_int_equal(back->get_layout().lb, type->get_layout().lb);
    assert_int_equal(back->get_extent(), type->get_extent());
    assert_true(type_map(*back).entries == type_map(*type).entries);
  }
}

void equal_subtrees_are_stored_once(void**) {
  const auto part = [] { return vector(3, 1, 2, contiguous(5, named(PredefinedType::int_))); };
  const TypeRef shared = part();
  const Bytes bytes = serialize(*structure({1, 1}, {0, 100}, {shared, shared}));
  assert_true(serialize(*structure({1, 1}, {0, 100}, {part(), part()})) == bytes);
  int records = 0;
  deserialize(bytes, [&](const Datatype&) { ++records; });
  assert_int_equal(records, 4);
}

TypeRef make_large_count_form(const TypeRef& type) {
  Description description = type->get_description();
  description.large_count = true;
  return Datatype::create(description);
}

void fingerprints_distinguish_constructions(void**) {
  const TypeRef integer = named(PredefinedType::int_);
  std::set<Fingerprint> seen;
  for (const TypeRef& type :
       {integer, named(PredefinedType::int32), dup(integer), contiguous(1, integer), contiguous(2, integer),
        make_large_count_form(contiguous(2, integer)), vector(2, 1, 1, integer), hvector(2, 1, 4, integer)}) {
    assert_true(seen.insert(compute_fingerprint(*type)).second);
  }
}

TypeRef make_doubled_type(int levels) {
  TypeRef type = named(PredefinedType::short_int);
  for (int i = 0; i < levels; ++i)
    type = structure({1, 1}, {0, round_up(type->get_layout().true_ub, 4) + i}, {type, type});
  return type;
}

void shared_subtypes_are_serialized_once(void**) {
  const Bytes bytes = serialize(*make_doubled_type(40));
  assert_in_range(bytes.size(), 1, 500);
  const TypeRef back = deserialize(bytes);
  assert_int_equal(back->get_plan().size, Count{6} << 40);
  assert_fails(ErrorClass::count, "overflows", [] { make_doubled_type(62); });
}

std::string get_golden_path(const std::string& name, int version = 1) {
  const char* source = std::getenv("WEFT_SOURCE");
  assert_non_null(source);
  return format_text("{}/tests/golden/types-v{}/{}", source, version, name);
}

// Between them, these have every combiner, predefined type and code.
std::vector<std::pair<const char*, TypeRef>> golden_types() {
  using enum Distribution;
  const TypeRef integer = named(PredefinedType::int_), real = named(PredefinedType::double_);
  const auto fortran = [](Combiner combiner, Count precision, Count range) {
    return Datatype::create({.combiner = combiner, .fortran = {precision, range}});
  };
  const TypeRef pair = Datatype::create(
      {.combiner = Combiner::value_index, .value_index = {real.get(), named(PredefinedType::int16).get()}});
  std::vector<TypeRef> predefined;
  for (int code = 0; code <= static_cast<int>(PredefinedType::c_float16); ++code) {
    predefined.push_back(named(static_cast<PredefinedType>(code)));
  }
  return {
      {"vector", vector(3, 2, 4, integer)},
      {"particles", contiguous(12, resized(0, 48,
                                           structure({1, 3, 5}, {0, 8, 36},
                                                     {integer, real, named(PredefinedType::char_)})))},
      {"subarray", subarray({12, 16}, {5, 6}, {3, 4}, Order::c, integer)},
      {"darray", darray(4, {200, 300, 1}, {cyclic, block, none}, {16, default_block_size, default_block_size},
                        {3, 2, 1}, Order::fortran, real)},
      {"lists", structure({1, 0, 2, 1}, {-64, 0, 300, 2000},
                          {indexed({2, 0, 1}, {5, -3, 1}, integer), hindexed({1, 4}, {900, -8}, real),
                           indexed_block(2, {0, 7, 3}, dup(integer)),
                           hindexed_block(1, {16, 0}, hvector(2, 1, -200, real))})},
      {"large", make_large_count_form(hvector(Count{1} << 33, 1, -(Count{1} << 20),
                                              make_large_count_form(contiguous(3, real))))},
      {"fortran", structure({1, 1, 1, 1}, {0, 16, 32, 64},
                            {fortran(Combiner::f90_integer, unspecified, 9),
                             fortran(Combiner::f90_real, 15, unspecified),
                             fortran(Combiner::f90_complex, 6, 37), pair})},
      {"predefined", structure(Counts(predefined.size(), 1), Counts(predefined.size(), 0), predefined)},
      {"doubled", make_doubled_type(40)},
  };
}

Bytes read_golden(const char* name, int version = 1) {
  std::ifstream file(get_golden_path(format_text("{}.type", name), version), std::ios::binary);
  assert_true(file.is_open());
  Bytes bytes;
  for (char byte = 0; file.get(byte);) bytes.push_back(static_cast<Byte>(byte));
  return bytes;
}

Counts get_member_bounds(const Datatype& type) {
  Counts bounds;
  for (const Datatype* member : get_children(type))
    bounds.insert(bounds.end(), {member->get_layout().lb, member->get_layout().ub});
  return bounds;
}

void version_1_keeps_its_bytes(void**) {
  for (const auto& [name, type] : golden_types()) {
    const Bytes stored = read_golden(name);
    assert_true(serialize(*type) == stored);
    assert_true(serialize(*deserialize(stored)) == stored);
  }
}

// The file has one member for each kind of type whose bounds differ between ABIs. It predates version 2.
void version_1_keeps_its_bounds(void**) {
  const Counts expected = {0, 12, 5, 23, 0, 40, 0, 6, 0, 4, 0, 0, 0, 12};
  assert_true(get_member_bounds(*deserialize(read_golden("bounds"))) == expected);
}

// The members have the rules zero, hull, hull_with_empty_blocks, padded_hull and incremental.
void version_2_keeps_its_bytes_and_bounds(void**) {
  const Bytes stored = read_golden("bounds", 2);
  const TypeRef type = deserialize(stored);
  assert_true(get_member_bounds(*type) == (Counts{0, 0, 0, 9, 0, 40, 0, 12, 5, 25}));
  assert_true(serialize(*type) == stored);
}

// A rule appears in the bytes exactly if it changes the layout.
void random_types_keep_their_layout_under_every_rule(void**) {
  Random random(2);
  for (int round = 0; round < 3000; ++round) {
    const TypeRef standard = random_type(random, {.entries = 100});
    Description description = standard->get_description();
    if (description.combiner < Combiner::contiguous || description.combiner > Combiner::structure) continue;
    description.bounds_rule =
        static_cast<BoundsRule>(random_between(random, 1, static_cast<Count>(BoundsRule::incremental)));
    const TypeRef type = Datatype::create(description);
    assert_true(deserialize(serialize(*dup(type)))->get_layout() == type->get_layout());
    assert_int_equal(compute_fingerprint(*type) == compute_fingerprint(*standard),
                     type->get_layout() == standard->get_layout());
  }
}

void version_1_keeps_its_codes(void**) {
  const TypeRef all = deserialize(read_golden("predefined"));
  std::ifstream names(get_golden_path("predefined.txt"));
  for (const Datatype* member : get_children(*all)) {
    std::string name;
    names >> name;
    assert_string_equal(get_type_info(member->get_description().named).name, name.c_str());
  }
}

void assert_rejected(const char* message, const Bytes& bytes) {
  assert_fails(ErrorClass::type, message, [&] { deserialize(bytes); });
}

void truncation_and_bit_flips_are_detected(void**) {
  Bytes bytes = read_golden("lists");
  for (size_t size = 0; size < bytes.size(); ++size)
    assert_rejected("truncated", {bytes.begin(), bytes.begin() + size});
  for (Byte& byte : bytes) {
    for (int bit = 0; bit < 8; ++bit) {
      byte ^= Byte{1} << bit;
      assert_rejected("damaged", bytes);
      byte ^= Byte{1} << bit;
    }
  }
  bytes.push_back({});
  assert_rejected("were given", bytes);
}

void newer_version_is_reported(void**) {
  assert_rejected("is newer than this library: it has version 999", read_golden("newer"));
}

Bytes with_header(const std::vector<int>& records, FormatVersion version = FormatVersion::initial) {
  Bytes bytes(serialized_header_size);
  for (const int byte : records) bytes.push_back(static_cast<Byte>(byte));
  add_header_and_checksum(bytes, version);
  return bytes;
}

// Most start with 0, 10, 4, which is MPI_INT.
void invalid_records_with_valid_checksum_are_rejected(void**) {
  assert_rejected("no records", with_header({}));
  assert_rejected("no combiner has the code 17", with_header({17}));
  assert_rejected("no combiner has the code 128", with_header({0x80, 10, 4}));
  assert_rejected("no combiner has the code 66", with_header({0, 10, 4, 0x42, 2, 2, 0}));
  assert_rejected("no combiner has the code 65", with_header({0, 10, 4, 0x41, 2, 0}, FormatVersion::latest));
  assert_rejected("there is no bounds rule 6", with_header({0, 10, 4, 0x42, 6, 2, 0}, FormatVersion::latest));
  assert_rejected("there is no predefined type 127", with_header({0, 127, 4}));
  assert_rejected("MPI_INT has 2 bytes", with_header({0, 10, 2}));
  assert_rejected("record 1: there is no earlier record 1", with_header({0, 10, 4, 1, 1}));
  assert_rejected("ends early", with_header({0, 10, 4, 3, 2}));
  assert_rejected("count is -1", with_header({0, 10, 4, 2, 1, 0}));
  assert_rejected("more than 64 bits",
                  with_header({0, 10, 4, 2, 255, 255, 255, 255, 255, 255, 255, 255, 255, 2, 0}));
  assert_rejected("overflows",
                  with_header({0, 10, 4, 0x82, 254, 255, 255, 255, 255, 255, 255, 255, 255, 1, 0}));
  assert_rejected("cannot hold 2199023255552 blocklengths",
                  with_header({0, 10, 4, 5, 128, 128, 128, 128, 128, 128, 1, 0}));
  assert_rejected("order is 2", with_header({0, 10, 4, 10, 2, 2, 2, 0, 4, 0}));
  assert_rejected("make no unnamed pair", with_header({0, 10, 4, 1, 0, 16, 1, 0}));
}

void depth_is_limited(void**) {
  TypeRef type = named(PredefinedType::int_);
  for (int level = 0; level < Datatype::max_depth; ++level) type = dup(type);
  const Bytes deepest = serialize(*type);
  assert_int_equal(deserialize(deepest)->get_plan().size, 4);
  std::vector<int> records;
  for (const Byte byte : validate_and_strip(deepest).bytes) records.push_back(static_cast<int>(byte));
  records.insert(records.end(), {1, 0x80 | (Datatype::max_depth & 0x7f), Datatype::max_depth >> 7});
  assert_rejected("nested more than 1000 deep", with_header(records));
}

}  // namespace

int main() {
  const CMUnitTest tests[] = {
      cmocka_unit_test(random_types_round_trip),
      cmocka_unit_test(equal_subtrees_are_stored_once),
      cmocka_unit_test(fingerprints_distinguish_constructions),
      cmocka_unit_test(shared_subtypes_are_serialized_once),
      cmocka_unit_test(version_1_keeps_its_bytes),
      cmocka_unit_test(version_1_keeps_its_bounds),
      cmocka_unit_test(version_1_keeps_its_codes),
      cmocka_unit_test(version_2_keeps_its_bytes_and_bounds),
      cmocka_unit_test(random_types_keep_their_layout_under_every_rule),
      cmocka_unit_test(truncation_and_bit_flips_are_detected),
      cmocka_unit_test(newer_version_is_reported),
      cmocka_unit_test(invalid_records_with_valid_checksum_are_rejected),
      cmocka_unit_test(depth_is_limited),
  };
  return cmocka_run_group_tests(tests, nullptr, nullptr);
}
