// ranks: 1 8
// fabric: 2
#include <limits.h>

#include "members.h"

enum { max_dimensions = 4, max_edges = 64 };

static void expect_kind(MPI_Comm comm, int expected) {
  MPI_Comm copy;
  int kind = -1;
  OK(MPI_Comm_dup(comm, &copy));
  OK(MPI_Topo_test(copy, &kind));
  assert_int_equal(kind, expected);
  OK(MPI_Comm_free(&copy));
}

static Members get_first_ranks(int count) {
  Members members = get_world_members();
  members.size = count;
  return members;
}

// Tries every factorization in lexicographic order.
static void model_dimensions(int remainder, int index, int count, int* trial, int* best) {
  if (index == count) {
    const int spread = trial[0] - trial[count - 1], best_spread = best[0] - best[count - 1];
    int last_difference = count - 1;
    while (last_difference > 0 && trial[last_difference] == best[last_difference]) --last_difference;
    const int wins_tie = BY_ABI(trial[last_difference] > best[last_difference], 0, 0);
    const int better = best[0] == 0 || spread < best_spread || (spread == best_spread && wins_tie);
    if (remainder == 1 && better) memcpy(best, trial, count * sizeof(int));
    return;
  }
  for (int factor = 1; factor <= (index > 0 ? trial[index - 1] : remainder) && factor <= remainder;
       ++factor) {
    trial[index] = factor;
    if (remainder % factor == 0) model_dimensions(remainder / factor, index + 1, count, trial, best);
  }
}

// Open MPI's rule. The sizes stay sorted, so the last is the smallest.
static void model_greedy_dimensions(int nodes, int count, int* sizes) {
  int primes[32], prime_count = 0;
  for (int factor = 2; nodes > 1; ++factor) {
    for (; nodes % factor == 0; nodes /= factor) primes[prime_count++] = factor;
  }
  for (int i = 0; i < count; ++i) sizes[i] = 1;
  while (prime_count > 0) {
    const int product = sizes[count - 1] * primes[--prime_count];
    int index = count - 1;
    for (; index > 0 && sizes[index - 1] < product; --index) sizes[index] = sizes[index - 1];
    sizes[index] = product;
  }
}

TEST(dimensions_are_as_balanced_as_they_can_be) {
  for (int nodes = 1 + rank; nodes < 1500; nodes += ranks) {
    for (int count = 1; count <= 6; ++count) {
      int dims[6] = {0}, trial[6], best[6] = {0};
      if (BY_ABI(0, 1, 0)) {
        model_greedy_dimensions(nodes, count, best);
      } else {
        model_dimensions(nodes, 0, count, trial, best);
      }
      OK(MPI_Dims_create(nodes, count, dims));
      assert_memory_equal(dims, best, sizeof best);
    }
  }
  static const int large_counts[] = {INT32_MAX, 1 << 30, 2095133040, 2147483646, 46337 * 46337, 1862340480};
  for (int count = 1 + rank; count <= 40; count += ranks) {
    for (size_t i = 0; i < sizeof large_counts / sizeof *large_counts; ++i) {
      int dims[40] = {0};
      int64_t product = 1;
      OK(MPI_Dims_create(large_counts[i], count, dims));
      for (int j = 0; j < count; ++j) product *= dims[j];
      assert_int_equal(product, large_counts[i]);
    }
  }
  int dims[] = {0, 3, 0};
  FAILS(MPI_ERR_DIMS, MPI_Dims_create(7, 3, dims));
  OK(MPI_Dims_create(216, 3, dims));
  assert_memory_equal(dims, BY_ABI(((int[]){9, 3, 8}), ((int[]){12, 3, 6}), ((int[]){9, 3, 8})), sizeof dims);
  FAILS(MPI_ERR_DIMS, MPI_Dims_create(432, 3, dims));
  FAILS(MPI_ERR_DIMS, MPI_Dims_create(4, 1, (int[]){-1}));
  FAILS(MPI_ERR_ARG, MPI_Dims_create(0, 3, dims));
  OK(MPI_Dims_create(1, 0, NULL));
#ifdef WEFT_ABI_MPICH
  int five_dims[5] = {0};
  OK(MPI_Dims_create(18000, 5, five_dims));
  assert_memory_equal(five_dims, ((int[]){10, 10, 6, 6, 5}), sizeof five_dims);
#endif
  memset(dims, 0, sizeof dims);
  OK(MPI_Dims_create(360, 3, dims));
  assert_memory_equal(dims, BY_ABI(((int[]){10, 6, 6}), ((int[]){10, 6, 6}), ((int[]){9, 8, 5})),
                      sizeof dims);
}

typedef struct {
  int count, size;
  int dims[max_dimensions], periods[max_dimensions];
} Grid;

static void model_coordinates(const Grid* grid, int of, int* coords) {
  for (int i = grid->count; i-- > 0; of /= grid->dims[i]) coords[i] = of % grid->dims[i];
}

static int model_shift(const Grid* grid, int direction, int64_t distance) {
  int coords[max_dimensions], found = 0;
  model_coordinates(grid, rank, coords);
  const int size = grid->dims[direction];
  const int64_t moved = coords[direction] + distance;
  if (!grid->periods[direction] && (moved < 0 || moved >= size)) return MPI_PROC_NULL;
  coords[direction] = (int)((moved % size + size) % size);
  for (int i = 0; i < grid->count; ++i) found = found * grid->dims[i] + coords[i];
  return found;
}

static void expect_grid(MPI_Comm comm, const Grid* grid) {
  Grid actual = {0, 0, {0}, {0}};
  int own_rank = -1, coords[max_dimensions] = {0}, expected[max_dimensions] = {0};
  OK(MPI_Comm_rank(comm, &own_rank));
  OK(MPI_Comm_size(comm, &actual.size));
  OK(MPI_Cartdim_get(comm, &actual.count));
  OK(MPI_Cart_get(comm, max_dimensions, actual.dims, actual.periods, coords));
  assert_memory_equal(&actual, grid, sizeof actual);
  model_coordinates(grid, own_rank, expected);
  assert_memory_equal(coords, expected, sizeof coords);
  for (int other = 0; other < grid->size; ++other) {
    OK(MPI_Cart_coords(comm, other, grid->count, coords));
    model_coordinates(grid, other, expected);
    assert_memory_equal(coords, expected, sizeof coords);
    for (int i = 0; i < grid->count; ++i) coords[i] -= 3 * grid->periods[i] * grid->dims[i];
    OK(MPI_Cart_rank(comm, coords, &own_rank));
    assert_int_equal(own_rank, other);
  }
  expect_kind(comm, MPI_CART);
}

static void expect_subgrid(MPI_Comm comm, const Grid* grid, const int* remain) {
  Grid sub = {0, 1, {0}, {0}};
  Members members = {0, {0}};
  int own_rank[max_dimensions], coords[max_dimensions];
  model_coordinates(grid, rank, own_rank);
  for (int i = 0; i < grid->count; ++i) {
    if (!remain[i]) continue;
    sub.periods[sub.count] = grid->periods[i];
    sub.size *= sub.dims[sub.count++] = grid->dims[i];
  }
  for (int other = 0; other < grid->size; ++other) {
    int is_in_subgrid = 1;
    model_coordinates(grid, other, coords);
    for (int i = 0; i < grid->count; ++i) is_in_subgrid &= remain[i] || coords[i] == own_rank[i];
    if (is_in_subgrid) members.at[members.size++] = other;
  }
  MPI_Comm part;
  OK(MPI_Cart_sub(comm, remain, &part));
  expect_grid(part, &sub);
  expect_and_free(part, &members, NULL);
}

TEST(grids_follow_the_model) {
  uint64_t seed = 1;
  for (int round = 0; round < 40; ++round) {
    Grid grid = {random_below(&seed, max_dimensions + 1), 1, {0}, {0}};
    int remain[max_dimensions], mapped = -1;
    for (int i = 0; i < grid.count; ++i) {
      const int max_size = ranks / grid.size;
      grid.size *= grid.dims[i] = 1 + random_below(&seed, max_size < 3 ? max_size : 3);
      grid.periods[i] = random_below(&seed, 2);
      remain[i] = random_below(&seed, 2);
    }
    MPI_Comm comm;
    OK(MPI_Cart_map(WORLD, grid.count, grid.dims, grid.periods, &mapped));
    assert_int_equal(mapped, rank < grid.size ? rank : MPI_UNDEFINED);
    OK(MPI_Cart_create(WORLD, grid.count, grid.dims, grid.periods, round % 2, &comm));
    if (rank < grid.size) {
      static const int distances[] = {0, 1, -1, 2, -7, INT32_MAX, INT32_MIN};
      for (int i = 0; i < grid.count * 7; ++i) {
        int source = 0, dest = 0;
        OK(MPI_Cart_shift(comm, i / 7, distances[i % 7], &source, &dest));
        assert_int_equal(source, model_shift(&grid, i / 7, -(int64_t)distances[i % 7]));
        assert_int_equal(dest, model_shift(&grid, i / 7, distances[i % 7]));
      }
      expect_grid(comm, &grid);
      expect_subgrid(comm, &grid, remain);
    }
    const Members members = get_first_ranks(grid.size);
    expect_and_free(comm, &members, NULL);
  }
}

TEST(graphs_return_their_edges) {
  uint64_t seed = 2;
  for (int round = 0; round < 20; ++round) {
    const int nodes = random_below(&seed, ranks + 1);
    int ends[max_members + 1] = {0}, edges[max_edges], actual_ends[max_members], actual[max_edges],
                           count = -1, total = -1;
    for (int i = 0; i < nodes; ++i) ends[i + 1] = ends[i] + random_below(&seed, 4);
    for (int i = 0; i < ends[nodes]; ++i) edges[i] = random_below(&seed, nodes);
    MPI_Comm comm;
    OK(MPI_Graph_map(WORLD, nodes, ends + 1, edges, &count));
    assert_int_equal(count, rank < nodes ? rank : MPI_UNDEFINED);
    OK(MPI_Graph_create(WORLD, nodes, ends + 1, edges, 0, &comm));
    if (rank < nodes) {
      expect_kind(comm, MPI_GRAPH);
      OK(MPI_Graphdims_get(comm, &count, &total));
      assert_true(count == nodes && total == ends[nodes]);
      OK(MPI_Graph_get(comm, max_members, max_edges, actual_ends, actual));
      assert_memory_equal(actual_ends, ends + 1, nodes * sizeof(int));
      assert_memory_equal(actual, edges, total * sizeof(int));
      for (int i = 0; i < nodes; ++i) {
        OK(MPI_Graph_neighbors_count(comm, i, &count));
        assert_int_equal(count, ends[i + 1] - ends[i]);
        OK(MPI_Graph_neighbors(comm, i, count, actual));
        assert_memory_equal(actual, edges + ends[i], count * sizeof(int));
      }
    }
    const Members members = get_first_ranks(nodes);
    expect_and_free(comm, &members, NULL);
  }
}

typedef struct {
  int degree;
  int ranks[max_edges], weights[max_edges];
} Side;

static void add_edge(Side* side, int neighbor, int weight) {
  side->weights[side->degree] = weight;
  side->ranks[side->degree++] = neighbor;
}

static void expect_distributed(MPI_Comm comm, const Side* in, const Side* out, int weighted) {
  Side actual[2] = {{0, {0}, {0}}, {0, {0}, {0}}};
  int flag = -1;
  OK(MPI_Dist_graph_neighbors_count(comm, &actual[0].degree, &actual[1].degree, &flag));
  assert_int_equal(flag, weighted);
  OK(MPI_Dist_graph_neighbors(comm, max_edges, actual[0].ranks, actual[0].weights, max_edges, actual[1].ranks,
                              actual[1].weights));
  assert_memory_equal(&actual[0], in, sizeof *in);
  assert_memory_equal(&actual[1], out, sizeof *out);
  expect_kind(comm, MPI_DIST_GRAPH);
  const Members world = get_world_members();
  expect_and_free(comm, &world, NULL);
}

TEST(distributed_edges_reach_both_endpoints) {
  uint64_t seed = 3;
  for (int round = 0; round < 20; ++round) {
    const int weighted = round % 2;
    Side in = {0, {0}, {0}}, out = in, input = in;
    int sources[2], degrees[2], count = 0;
    for (int caller = 0; caller < ranks; ++caller) {
      for (int remaining = random_below(&seed, 3); remaining > 0; --remaining) {
        const int source = random_below(&seed, ranks), degree = random_below(&seed, 4);
        if (caller == rank) sources[count] = source, degrees[count++] = degree;
        for (int i = 0; i < degree; ++i) {
          const int destination = random_below(&seed, ranks), weight = weighted * random_below(&seed, 100);
          if (caller == rank) add_edge(&input, destination, weight);
          if (source == rank) add_edge(&out, destination, weight);
          if (destination == rank) add_edge(&in, source, weight);
        }
      }
    }
    MPI_Comm comm;
    const int* weights = input.degree > 0 ? input.weights : MPI_WEIGHTS_EMPTY;
    OK(MPI_Dist_graph_create(WORLD, count, sources, degrees, input.ranks, weighted ? weights : MPI_UNWEIGHTED,
                             MPI_INFO_NULL, 0, &comm));
    expect_distributed(comm, &in, &out, weighted);
    OK(MPI_Dist_graph_create_adjacent(WORLD, in.degree, in.ranks, weighted ? in.weights : MPI_UNWEIGHTED,
                                      out.degree, out.ranks, weighted ? out.weights : MPI_UNWEIGHTED,
                                      MPI_INFO_NULL, 1, &comm));
    expect_distributed(comm, &in, &out, weighted);
  }
}

TEST(invalid_topologies_are_rejected) {
  const int no[] = {0, 0, 0}, one = 1;
  int number = 0;
  MPI_Comm comm;
  expect_kind(WORLD, MPI_UNDEFINED);
  FAILS(MPI_ERR_TOPOLOGY, MPI_Cartdim_get(WORLD, &number));
  FAILS(MPI_ERR_DIMS, MPI_Cart_create(WORLD, 1, no, no, 0, &comm));
  FAILS(MPI_ERR_ARG, MPI_Cart_create(WORLD, 3, (int[]){1 << 16, 1 << 16, 1}, no, 0, &comm));
  FAILS(MPI_ERR_ARG, MPI_Graph_create(WORLD, 1, (int[]){-1}, no, 0, &comm));
  FAILS(MPI_ERR_RANK, MPI_Graph_create(WORLD, 1, &one, &one, 0, &comm));
  FAILS(MPI_ERR_RANK, MPI_Dist_graph_create(WORLD, 1, no, &one, &ranks, no, MPI_INFO_NULL, 0, &comm));
  FAILS(MPI_ERR_ARG,
        MPI_Dist_graph_create(WORLD, 1, no, &one, no, MPI_WEIGHTS_EMPTY, MPI_INFO_NULL, 0, &comm));
  // A count that is far too large takes no memory, and nothing is read past the first wrong value.
  const int huge[] = {INT_MAX, INT_MAX};
  FAILS(MPI_ERR_DIMS, MPI_Cart_create(WORLD, INT_MAX, no, no, 0, &comm));
  FAILS(MPI_ERR_DIMS, MPI_Cart_map(WORLD, INT_MAX, (int[]){-1}, no, &number));
  FAILS(MPI_ERR_RANK, MPI_Graph_create(WORLD, 1, huge, &one, 0, &comm));
  FAILS(MPI_ERR_RANK, MPI_Dist_graph_create(WORLD, 1, no, huge, &ranks, no, MPI_INFO_NULL, 0, &comm));
  FAILS(MPI_ERR_RANK,
        MPI_Dist_graph_create_adjacent(WORLD, INT_MAX, &ranks, no, 0, no, no, MPI_INFO_NULL, 0, &comm));
  assert_message(MPI_Dist_graph_create(WORLD, 2, no, huge, no, no, MPI_INFO_NULL, 0, &comm),
                 "degrees adds up to 4294967294");
  OK(MPI_Cart_create(WORLD, 1, &ranks, no, 0, &comm));
  FAILS(MPI_ERR_TOPOLOGY, MPI_Graphdims_get(comm, &number, &number));
  FAILS(MPI_ERR_ARG, MPI_Cart_rank(comm, &ranks, &number));
  FAILS(MPI_ERR_ARG, MPI_Cart_shift(comm, 1, 1, &number, &number));
  FAILS(MPI_ERR_ARG, MPI_Cart_coords(comm, 0, 0, &number));
  FAILS(MPI_ERR_RANK, MPI_Cart_coords(comm, ranks, 1, &number));
  OK(MPI_Comm_free(&comm));
}

RUN_TESTS(cmocka_unit_test(dimensions_are_as_balanced_as_they_can_be),
          cmocka_unit_test(grids_follow_the_model), cmocka_unit_test(graphs_return_their_edges),
          cmocka_unit_test(distributed_edges_reach_both_endpoints),
          cmocka_unit_test(invalid_topologies_are_rejected))
