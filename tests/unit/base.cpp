#include <map>
#include <random>
#include <set>
#include <vector>

#include "base/copy.hpp"
#include "base/id_table.hpp"
#include "base/settings.hpp"
#include "unit.hpp"

using namespace weft;

static void ids_map_to_their_objects_and_are_never_reused(void**) {
  IdTable<int, std::uint64_t> table;
  std::map<std::uint64_t, int*> live;
  std::set<std::uint64_t> stale;
  std::vector<int> objects(5000);
  std::mt19937 generator(1);
  for (int& object : objects) {
    const std::uint64_t id = table.insert(&object);
    assert_true(!stale.contains(id) && live.emplace(id, &object).second);
    while (!live.empty() && generator() % 5 < 2) {
      const auto victim = std::next(live.begin(), static_cast<long>(generator() % live.size()));
      table.erase(victim->first);
      stale.insert(victim->first);
      live.erase(victim);
    }
  }
  for (const auto& [id, object] : live) assert_ptr_equal(table.find(id), object);
  for (const std::uint64_t id : stale) assert_null(table.find(id));
  assert_null(table.find(0));
}

static void a_full_id_table_rejects_an_insertion(void**) {
  IdTable<int, std::uint32_t, 5> table;
  int object = 0;
  for (int i = 0; i < 32; ++i) table.insert(&object);
  assert_fails(ErrorClass::no_mem, "more than 32", [&] { table.insert(&object); });
}

static void copies_write_exactly_their_bytes(void**) {
  std::vector<Byte> source(4400);
  for (size_t offset = 0; offset < source.size(); ++offset)
    source[offset] = static_cast<Byte>(offset % 255 + 1);
  for (Count size = 0; size < 4300; size += size < 300 ? 1 : 37) {
    for (Count offset = 0; offset < 70; offset += 3) {
      std::vector<Byte> target(source.size()), expected(source.size());
      copy_bytes(&target[offset], &source[5], size);
      std::memcpy(&expected[offset], &source[5], size);
      assert_true(target == expected);
    }
  }
}

static void settings_parse_user_input(void**) {
  Setting size{.name = "SIZE", .description = "", .value = 0, .max_value = Count{1} << 40};
  size.assign(" 3 G\r\n");
  assert_int_equal(size.value, Count{3} << 30);
  assert_fails(ErrorClass::arg, "SIZE is '12x'", [&] { size.assign("12x"); });
  assert_fails(ErrorClass::arg, "from 0 to", [&] { size.assign("-1"); });
  assert_int_equal(size.value, Count{3} << 30);

  Setting choice{.name = "CHOICE", .description = "", .value = 0, .choices = "auto|fabric"};
  choice.assign("Fabric ");
  assert_true(choice.is("fabric"));
  assert_fails(ErrorClass::arg, "one of auto|fabric", [&] { choice.assign("fab"); });
}

int main() {
  const CMUnitTest tests[] = {
      cmocka_unit_test(ids_map_to_their_objects_and_are_never_reused),
      cmocka_unit_test(a_full_id_table_rejects_an_insertion),
      cmocka_unit_test(copies_write_exactly_their_bytes),
      cmocka_unit_test(settings_parse_user_input),
  };
  return cmocka_run_group_tests(tests, nullptr, nullptr);
}
