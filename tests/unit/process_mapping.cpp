#include "job/process_mapping.hpp"

#include <random>

#include "unit.hpp"

using namespace weft;
using Hosts = std::vector<int>;

static int draw_below(std::mt19937& generator, int limit) { return static_cast<int>(generator() % limit); }

// Returns a random list of blocks, and appends its plain expansion to `hosts`.
static std::string generate_list(std::mt19937& generator, int depth, Hosts& hosts) {
  std::string list;
  for (int block_count = 1 + draw_below(generator, 3); block_count > 0; --block_count) {
    const int kind = draw_below(generator, depth < 2 ? 3 : 2);
    const int first_host = draw_below(generator, 12);
    const int count = 1 + draw_below(generator, 3);
    if (kind == 0) {
      list += std::to_string(first_host);
      hosts.push_back(first_host);
    } else if (kind == 1) {
      const int ranks_per_host = 1 + draw_below(generator, 4);
      list += format_text("({},{},{})", first_host, count, ranks_per_host);
      for (int i = 0; i < count; ++i) hosts.insert(hosts.end(), ranks_per_host, first_host + i);
    } else {
      Hosts inner;
      list += format_text("[{}]x{}", generate_list(generator, depth + 1, inner), count);
      for (int i = 0; i < count; ++i) hosts.insert(hosts.end(), inner.begin(), inner.end());
    }
    if (block_count > 1) list += ',';
  }
  return list;
}

static void parser_matches_plain_expansion(void**) {
  std::mt19937 generator(1);
  for (int iteration = 0; iteration < 5000; ++iteration) {
    Hosts period;
    const std::string mapping = format_text("(vector,{})", generate_list(generator, 0, period));
    const int rank_count = 1 + draw_below(generator, 3 * static_cast<int>(period.size()));
    Hosts expected(rank_count);
    for (int rank = 0; rank < rank_count; ++rank) expected[rank] = period[rank % period.size()];
    assert_true(parse_process_mapping(mapping, rank_count) == expected);
    assert_true(parse_process_mapping(format_process_mapping(expected), rank_count) == expected);
  }
}

static void parser_reads_mappings_of_hydra(void**) {
  assert_true(parse_process_mapping("(vector,[(0,2,1)]x2)", 4) == Hosts({0, 1, 0, 1}));
  assert_true(parse_process_mapping("(vector,(0,1,4),1)", 5) == Hosts({0, 0, 0, 0, 1}));
  assert_true(parse_process_mapping("(vector,0,(1,1,2),2,(3,1,2),4)", 7) == Hosts({0, 1, 1, 2, 3, 3, 4}));
}

static void parser_rejects_malformed_mappings(void**) {
  for (const char* mapping : {"", "unknown", "(vector,)", "(vector,0", "(vector,0))", "(vector,0,)",
                              "(vector,-1)", "(vector,(0,1))", "(vector,(0,0,1))", "(vector,[0])",
                              "(vector,[0]x0)", "(vector,2147483648)", "(vector,(2147483647,2,1))"}) {
    assert_true(parse_process_mapping(mapping, 4).empty());
  }
  assert_true(parse_process_mapping("(vector," + std::string(100000, '['), 4).empty());
}

static void expansion_is_bounded_by_the_job_size(void**) {
  assert_true(parse_process_mapping("(vector,[[(0,2000000000,2000000000)]x2000000000]x2000000000)", 2) ==
              Hosts({0, 0}));
}

static void regular_layouts_are_one_block(void**) {
  Hosts block(16384);
  Hosts cyclic(16384);
  for (int rank = 0; rank < 16384; ++rank) {
    block[rank] = rank / 128;
    cyclic[rank] = rank % 100;
  }
  assert_true(format_process_mapping(block) == "(vector,(0,128,128))");
  assert_true(format_process_mapping(cyclic) == "(vector,(0,100,1))");
}

int main() {
  const CMUnitTest tests[] = {
      cmocka_unit_test(parser_matches_plain_expansion),
      cmocka_unit_test(parser_reads_mappings_of_hydra),
      cmocka_unit_test(parser_rejects_malformed_mappings),
      cmocka_unit_test(expansion_is_bounded_by_the_job_size),
      cmocka_unit_test(regular_layouts_are_one_block),
  };
  return cmocka_run_group_tests(tests, nullptr, nullptr);
}
