// The tables that grow with the job, against plain vectors.
#include <map>
#include <random>

#include "base/sparse_array.hpp"
#include "job/rank_table.hpp"
#include "unit.hpp"

namespace {

using namespace weft;

int draw_below(std::mt19937& generator, int limit) { return static_cast<int>(generator() % limit); }

// Appends a block, cyclic, descending or random pattern.
void append_pattern(std::mt19937& generator, int length, std::vector<int>& values) {
  const int kind = draw_below(generator, 5), period = 1 + draw_below(generator, 200);
  const int first = draw_below(generator, 1000), limit = INT32_MAX >> draw_below(generator, 31);
  for (int i = 0; i < length; ++i) {
    const int choices[] = {first + i / period, first + i % period, i % period * 1000 + i / period,
                           INT32_MAX - i * period, draw_below(generator, limit)};
    values.push_back(choices[kind]);
  }
}

void compressed_arrays_keep_their_entries(void**) {
  std::mt19937 generator(1);
  for (int iteration = 0; iteration < 400; ++iteration) {
    std::vector<int> values;
    for (int pattern_count = draw_below(generator, 5); pattern_count > 0; --pattern_count)
      append_pattern(generator, 1 + draw_below(generator, draw_below(generator, 2) == 0 ? 5 : 3000), values);
    const CompressedArray array(values);
    assert_int_equal(array.size(), values.size());
    for (int i = 0; i < array.size(); ++i) assert_int_equal(array[i], values[i]);
  }
  assert_int_equal(CompressedArray(std::vector<int>(2000))[1999], 0);
}

void rank_tables_keep_their_records(void**) {
  std::mt19937 generator(2);
  for (const int size : {1, 2, max_uncompressed_size, max_uncompressed_size + 1, 5000}) {
    for (const int distinct_count : {1, 2, 17, 100000}) {
      std::vector<std::uint64_t> records(size);
      for (std::uint64_t& record : records)
        record = std::uint64_t{1} << 63 | draw_below(generator, distinct_count);
      const RankTable<std::uint64_t> table(records);
      for (int rank = 0; rank < size; ++rank) assert_int_equal(table[rank], records[rank]);
      assert_int_equal(std::ranges::max(table.get_records()), std::ranges::max(records));
    }
  }
}

void sparse_arrays_match_a_map(void**) {
  std::mt19937 generator(3);
  SparseArray<std::unique_ptr<int>> array(1);
  std::map<int, int> model;
  for (int value = 0; value < 2000; ++value) {
    array.grow(array.size() + draw_below(generator, 20));
    const int index = draw_below(generator, array.size());
    assert_int_equal(array.find(index) != nullptr, model.contains(index));
    array.set(index, std::make_unique<int>(value));
    model[index] = value;
  }
  auto expected = model.begin();
  array.for_each([&](int value) { assert_int_equal(value, expected++->second); });
  assert_true(expected == model.end());
  array.clear();
  assert_null(array.find(model.begin()->first));
}

}  // namespace

int main() {
  const CMUnitTest tests[] = {
      cmocka_unit_test(compressed_arrays_keep_their_entries),
      cmocka_unit_test(rank_tables_keep_their_records),
      cmocka_unit_test(sparse_arrays_match_a_map),
  };
  return cmocka_run_group_tests(tests, nullptr, nullptr);
}
