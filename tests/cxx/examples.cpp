// The examples, against serial results. This is also the test of the interface in the other ABIs.
// ranks: 1 3 4
// fabric: 3 4
#include <algorithm>
#include <cmath>
#include <cstdio>
#include <functional>
#include <map>
#include <random>
#include <vector>

#include "checks.hpp"

// One program compiles much faster than four. The headers that these include are all above.
namespace heat {
#include "../../examples/heat.cpp"
}
namespace graph {
#include "../../examples/graph.cpp"
}
namespace gradient {
#include "../../examples/gradient.cpp"
}
namespace matrix {
#include "../../examples/rows_and_columns.cpp"
}

TEST(heat_matches_serial_solution) {
  constexpr int side = 23, steps = 12;
  double current[side + 2][side + 2] = {}, next[side + 2][side + 2] = {};
  for (int i = 0; i < side; ++i)
    for (int j = 0; j < side; ++j) current[i + 1][j + 1] = heat::get_initial_temperature(i, j);
  for (int step = 0; step < steps; ++step) {
    for (int i = 1; i <= side; ++i)
      for (int j = 1; j <= side; ++j)
        next[i][j] =
            (current[i][j] + current[i - 1][j] + current[i + 1][j] + current[i][j - 1] + current[i][j + 1]) /
            5;
    memcpy(current, next, sizeof current);
  }
  const auto cells = heat::solve(mpi::world(), side, steps);
  assert_int_equal(cells.size(), rank == 0 ? side * side : 0);
  for (const heat::Cell& cell : cells)
    CHECK(std::abs(cell.temperature - std::exchange(current[cell.row + 1][cell.column + 1], -1)) < 1e-12);
}

constexpr int vertices = 301;

TEST(components_match_union_find) {
  int parent[vertices], components = vertices;
  for (int v = 0; v < vertices; ++v) parent[v] = v;
  const auto root = [&](long v) {
    while (parent[v] != v) v = parent[v];
    return static_cast<int>(v);
  };
  for (int v = 0; v < vertices; ++v) {
    for (const auto target : graph::get_targets(v, vertices)) {
      const int a = root(v), b = root(target);
      components -= a != b;
      parent[std::max(a, b)] = std::min(a, b);
    }
  }
  assert_in_range(components, 2, vertices / 2);
  const auto labels = graph::Graph(mpi::world(), vertices).components();
  for (int v = rank; v < vertices; v += ranks) assert_int_equal(labels.at(v / ranks), root(v));
}

TEST(page_rank_matches_power_iteration) {
  std::vector<double> expected(vertices, 1.0 / vertices);
  for (int step = 0; step < 10; ++step) {
    std::vector<double> next(vertices, 0.15 / vertices);
    for (int v = 0; v < vertices; ++v) {
      const auto targets = graph::get_targets(v, vertices);
      for (const auto target : targets)
        next[target] += 0.85 * expected[v] / static_cast<double>(targets.size());
      for (int all = 0; all < vertices && targets.empty(); ++all) next[all] += 0.85 * expected[v] / vertices;
    }
    expected = next;
  }
  const auto weights = graph::Graph(mpi::world(), vertices).page_rank(10, 0.85);
  for (int v = rank; v < vertices; v += ranks) CHECK(std::abs(weights.at(v / ranks) - expected[v]) < 1e-13);
}

TEST(gradient_matches_finite_differences) {
  constexpr int size = 7;
  const auto serial = [](int perturbed_index, double perturbation) {
    double squares = 0, sines = 0;
    for (int i = 0; i < size; ++i) {
      const double x = 0.1 * i + 0.2 + (i == perturbed_index ? perturbation : 0);
      squares += x * x;
      sines += std::sin(x);
    }
    return std::sin(squares) * sines;
  };
  std::vector<double> x;
  for (int i = rank; i < size; i += ranks) x.push_back(0.1 * i + 0.2);
  const gradient::Evaluation found = gradient::evaluate(mpi::world(), x);
  CHECK(std::abs(found.value - serial(0, 0)) < 1e-12);
  for (int i = rank; i < size; i += ranks)
    CHECK(std::abs(found.gradient.at(i / ranks) - (serial(i, 1e-6) - serial(i, -1e-6)) / 2e-6) < 1e-7);
}

TEST(margins_match_loops) {
  constexpr int rows = 9, columns = 5;
  matrix::Margins expected;
  for (int i = 0; i < rows; ++i) {
    for (int j = 0; j < columns; ++j) {
      if (rank == i % ranks || rank == (i + 1) % ranks) expected.row_sums[i] += matrix::get_entry(i, j);
      if (rank == ranks - 1)
        expected.column_maxima[j] = std::max(expected.column_maxima[j], matrix::get_entry(i, j));
    }
  }
  const matrix::Margins found = matrix::compute_margins(mpi::world(), rows, columns);
  CHECK(found.row_sums == expected.row_sums);
  CHECK(found.column_maxima == expected.column_maxima);
}

TEST(programs_run) {
  for (const auto program : {heat::main, graph::main, gradient::main, matrix::main})
    assert_int_equal(program(), 0);
}

RUN_TESTS(cmocka_unit_test(heat_matches_serial_solution), cmocka_unit_test(components_match_union_find),
          cmocka_unit_test(page_rank_matches_power_iteration),
          cmocka_unit_test(gradient_matches_finite_differences), cmocka_unit_test(margins_match_loops),
          cmocka_unit_test(programs_run))
