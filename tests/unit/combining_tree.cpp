// Combining trees on hwloc's synthetic topologies, with the ranks arriving in random orders.
#include "collective/node/combining_tree.hpp"

#include <algorithm>
#include <bit>
#include <cstdlib>
#include <map>
#include <numeric>
#include <random>
#include <set>

#include "base/text.hpp"
#include "collective/node/shm_collective_buffer.hpp"
#include "unit.hpp"

namespace {

using namespace weft;
using Locations = std::vector<CpuLocation>;
enum Level : std::uint8_t { package = 0, l3_cache = 3 };

Locations read_synthetic_topology(const char* description) {
  setenv("HWLOC_SYNTHETIC", description, 1);
  const char* prefix = std::getenv("WEFT_PREFIX");  // set by `make check`
  assert_non_null(prefix);
  return read_cpu_locations(format_text("{}/lib/weft", prefix));
}

std::vector<std::string> create_operands(size_t rank_count) {
  std::vector<std::string> operands(rank_count);
  for (size_t rank = 0; rank < rank_count; ++rank) operands[rank] = std::to_string(rank);
  return operands;
}

// The manual's order: the first ranks in pairs, and then a balanced tree.
std::string format_expected_order(size_t rank_count) {
  std::vector<std::string> terms = create_operands(rank_count);
  for (size_t pair_count = rank_count - std::bit_floor(rank_count); terms.size() > 1;
       pair_count = terms.size() / 2) {
    std::vector<std::string> sums;
    for (size_t i = 0; i < terms.size(); i += i < 2 * pair_count ? 2 : 1)
      sums.push_back(i < 2 * pair_count ? format_text("({} {})", terms[i], terms[i + 1]) : terms[i]);
    terms = std::move(sums);
  }
  return terms[0];
}

// Returns the ranks below each tree node.
std::map<int, std::set<int>> check_reduction(const Locations& locations, std::mt19937& generator) {
  std::vector<int> arrivals(locations.size()), counts(locations.size());
  std::iota(arrivals.begin(), arrivals.end(), 0);
  std::ranges::shuffle(arrivals, generator);
  std::vector<std::string> slots = create_operands(locations.size());
  std::map<int, std::set<int>> subtrees;
  for (const int rank : arrivals) {
    bool is_last = true;
    for (const TreeNode& node : compute_tree_path(rank, locations)) {
      assert_in_range(node.child_count, 2, 8);
      subtrees[node.index].insert(rank);
      is_last = is_last && ++counts.at(node.index) == node.child_count;
      if (!is_last) continue;
      for (const auto [left, right] : node.merges) {
        assert_true(subtrees[node.index].contains(left) && subtrees[node.index].contains(right));
        slots[right] = format_text("({} {})", slots[left], slots[right]);
      }
    }
    assert_int_equal(is_last, rank == arrivals.back());
  }
  assert_string_equal(slots.back().c_str(), format_expected_order(locations.size()).c_str());
  return subtrees;
}

void assert_subtree_for_each_object(const Locations& locations, const std::map<int, std::set<int>>& subtrees,
                                    Level level) {
  std::map<int, std::set<int>> objects;
  for (int rank = 0; rank < std::ssize(locations); ++rank) objects[locations[rank][level]].insert(rank);
  assert_true(objects.size() > 1);
  for (const auto& object : objects)
    assert_true(
        std::ranges::any_of(subtrees, [&](const auto& subtree) { return subtree.second == object.second; }));
}

void trees_follow_packages_and_caches(void**) {
  std::mt19937 generator(1);
  for (const char* description : {"pack:2 l3:12 l2:8 core:1 pu:1", "pack:2 numa:2 l3:4 l2:6 core:1 pu:2",
                                  "pack:4 l3:1 l2:14 core:2 pu:1"}) {
    Locations locations = read_synthetic_topology(description);
    for (int placement = 0; placement < 2; ++placement) {
      const auto subtrees = check_reduction(locations, generator);
      assert_subtree_for_each_object(locations, subtrees, package);
      assert_subtree_for_each_object(locations, subtrees, l3_cache);
      std::ranges::shuffle(locations, generator);
    }
  }
}

void the_order_depends_on_neither_placement_nor_arrival(void**) {
  std::mt19937 generator(2);
  const Locations cpus = read_synthetic_topology("pack:2 l3:3 l2:3 core:2 pu:2");
  for (size_t rank_count = 2; rank_count <= 70; ++rank_count) {
    Locations locations(rank_count);
    check_reduction(locations, generator);
    for (CpuLocation& location : locations) {
      const auto cpu = static_cast<int>(generator() % (cpus.size() + 2));  // some are unknown
      location = get_common_location(cpus, cpu, cpu + static_cast<int>(generator() % 3));
    }
    check_reduction(locations, generator);
  }
}

// A communicator has a shared buffer for its blocking collectives, and one for its nonblocking ones.
void shared_buffers_take_bounded_memory_for_each_rank(void**) {
  constexpr Count header_page_size = 4 << 10;
  for (int rank_count = 2; rank_count <= ShmCollectiveBuffer::max_ranks; ++rank_count)
    assert_in_range(2 * (ShmCollectiveBuffer::get_shape(rank_count).size + header_page_size), 1,
                    rank_count * Count{384 << 10});
}

void the_depth_is_logarithmic(void**) {
  for (const auto& [rank_count, depth] : {std::pair(8, 1), {9, 2}, {64, 2}, {65, 3}, {512, 3}})
    assert_int_equal(compute_tree_path(0, Locations(rank_count)).size(), depth);
}

}  // namespace

int main() {
  const CMUnitTest tests[] = {
      cmocka_unit_test(trees_follow_packages_and_caches),
      cmocka_unit_test(the_order_depends_on_neither_placement_nor_arrival),
      cmocka_unit_test(the_depth_is_logarithmic),
      cmocka_unit_test(shared_buffers_take_bounded_memory_for_each_rank),
  };
  return cmocka_run_group_tests(tests, nullptr, nullptr);
}
