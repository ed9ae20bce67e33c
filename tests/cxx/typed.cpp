// Deduced datatypes, messages, collectives and communicators.
// ranks: 1 4
// fabric: 2
// abis: mpich
#include <pthread.h>

#include <list>
#include <string>

#include "checks.hpp"

enum class Kind : short { ion = 3, electron };
struct Particle {
  Kind kind;
  double position[3];
  std::pair<char, float> label;
  std::array<bool, 2> flags;
  bool operator==(const Particle&) const = default;
};

class Account {
 public:
  explicit Account(int balance = 0) : balance_(balance) {}
  int balance() const { return balance_; }
  const char* note = nullptr;

 private:
  friend mpi::Describe<Account>;
  int balance_;
};

template <>
struct mpi::Describe<Account> {
  static Datatype datatype() { return datatype_of_members(&Account::balance_); }
};

namespace unsendable {

struct Linked {
  int value;
  Linked* next;
};
struct Nested {
  Linked links[2];
};
struct Owning {
  std::string name;
};
struct Virtual {
  virtual void act();
};
union Either {
  int number;
  int* pointer;
};

template <class T>
concept CanSend = requires(const mpi::Communicator& comm, const T& data) {
  comm.send(0, 0, data);
};
template <class T>
concept CanReceive = requires(const mpi::Communicator& comm) {
  comm.irecv(0, 0, std::declval<T>());
};
template <class T, class Op>
concept CanReduce = requires(const mpi::Communicator& comm, const T& data, Op op) {
  mpi::allreduce(comm, data, op);
};
template <class... Ts>
constexpr bool none_can_be_sent = (!CanSend<Ts> && ...);

static_assert(CanSend<Particle> && CanSend<std::string> && CanSend<int[2][3]> &&
              CanSend<std::map<int, Kind>>);
static_assert(none_can_be_sent<int*, const char*, Linked, Nested, Owning, Virtual, Either, std::vector<int*>,
                               std::vector<bool>, std::vector<std::string>, std::pair<int, void*>,
                               std::array<Linked, 2>, std::vector<std::span<int>>, mpi::View<Linked, 2>,
                               std::unique_ptr<int>, int Linked::*, std::tuple<int&>>);
static_assert(CanReceive<int&> && CanReceive<std::span<int>> && CanReceive<mpi::View<int, 2>>);
static_assert(!CanReceive<const int&> && !CanReceive<int> && !CanReceive<std::vector<int>> &&
              !CanReceive<std::span<const int>> && !CanReceive<mpi::View<const int, 2>> &&
              !CanReceive<std::map<int, int>&> && !CanReceive<mpi::Typed<const void>>);
static_assert(CanReduce<double, mpi::Max> && !CanReduce<std::complex<double>, mpi::Max> &&
              !CanReduce<Particle, std::plus<>> && !CanReduce<double, std::bit_or<>>);
static_assert(!mpi::Items<std::vector<Linked>> && !mpi::Destinations<std::vector<double>>);

}  // namespace unsendable

static Particle make_particle(int seed) {
  return {Kind::electron, {seed + 0.5, 1, 2}, {'p', seed * 2.f}, {true, seed > 0}};
}

template <class Out, class In>
static void shift_ring(const Out& out, In&& in) {
  mpi::world().sendrecv(next_rank(), 1, out, previous_rank(), 1, std::forward<In>(in));
}

TEST(structs_have_real_datatypes) {
  const mpi::Datatype type = mpi::datatype_of<Particle>();
  assert_int_equal(type.size(), 2 + 24 + 5 + 2);
  assert_int_equal(type.extent(), sizeof(Particle));
  CHECK(type.native() == mpi::datatype_of<const Particle>().native());
  CHECK(mpi::datatype_of<Kind>().native() == MPI_SHORT);

  std::vector<Particle> actual(9);
  shift_ring(std::vector(rank + 1, make_particle(rank)), actual);
  CHECK(actual == std::vector(previous_rank() + 1, make_particle(previous_rank())));

  Account account;
  account.note = "kept";
  shift_ring(Account(rank + 5), account);
  assert_int_equal(account.balance(), previous_rank() + 5);
  assert_string_equal(account.note, "kept");
}

TEST(ranges_need_not_be_contiguous) {
  std::list<int> list;
  shift_ring(std::vector{rank, 7, 8}, list);
  CHECK(list == std::list{previous_rank(), 7, 8});
  std::vector<int> vector;
  shift_ring(list, vector);
  CHECK(vector == std::vector{(previous_rank() + ranks - 1) % ranks, 7, 8});
  shift_ring(std::list<int>(), vector);
  CHECK(vector.empty());
}

// There are more shapes than the cache holds.
TEST(views_match_their_indexing) {
  uint64_t seed = 1;
  std::vector<int> cube(12 * 12 * 12), actual, expected;
  std::iota(cube.begin(), cube.end(), 0);
  for (int round = 0; round < 3000; ++round) {
    mpi::View<int, 3> view = round % 2 == 0 ? mpi::view(cube.data(), 12, 12, 12)
                                            : mpi::View<int, 3>(&cube[11], {12, 12, 12}, {-1, 144, 12});
    for (int axis = 0; axis < 3; ++axis) {
      const int begin = random_below(&seed, 6), end = begin + random_below(&seed, 7);
      view = view.slice(axis, begin, end, 1 + random_below(&seed, 2));
    }
    expected.clear();
    for (int i = 0; i < view.extent(0); ++i)
      for (int j = 0; j < view.extent(1); ++j)
        for (int k = 0; k < view.extent(2); ++k) expected.push_back(view(i, j, k));
    mpi::self().sendrecv(0, 0, view, 0, 0, actual);
    CHECK(actual == expected);
  }
  assert_int_equal(mpi::view(cube.data(), 12, 144).slice(1, 2, 9, 3)(1, 2), 144 + 8);
  ASSERT_THROWS(MPI_ERR_ARG, "from 2 to 13", mpi::view(cube.data(), 12).slice(0, 2, 13));
}

TEST(threads_share_the_caches) {
  const auto work = [](void* found) -> void* {
    *static_cast<MPI_Datatype*>(found) = mpi::datatype_of<std::tuple<char, Particle>>().native();
    for (short cells[64], n = 0; n < 64; ++n)
      assert_int_equal(mpi::detail::get_view_type(mpi::view(+cells, n)).size(), 2 * n);
    return nullptr;
  };
  pthread_t threads[4];
  MPI_Datatype found[4];
  for (int i = 0; i < 4; ++i) assert_int_equal(pthread_create(&threads[i], nullptr, work, &found[i]), 0);
  for (const pthread_t thread : threads) pthread_join(thread, nullptr);
  CHECK(std::count(found, found + 4, found[0]) == 4);
}

TEST(counts_have_64_bits) {
  const mpi::Count large_count = mpi::Count{3} << 31;
  assert_int_equal(mpi::datatype_of<int>().contiguous(large_count).size(), 4 * large_count);
  char byte = 0;
  assert_int_equal(mpi::detail::get_view_type(mpi::View<char, 1>(&byte, {large_count}, {0})).size(),
                   large_count);
  ASSERT_THROWS(MPI_ERR_COUNT, "-6442450944",
                mpi::world().send(0, 0, mpi::typed(&byte, -large_count, mpi::datatype_of<char>())));
}

TEST(datatypes_can_be_sent) {
  const mpi::Communicator world;
  mpi::Datatype type;
  if (rank == 0) type = mpi::datatype_of<int>().strided(3, 2 * sizeof(int));
  mpi::broadcast(world, type);
  const int from[] = {1, 2, 3, 4, 5};
  std::vector<int> actual;
  shift_ring(mpi::typed(from, 1, type), actual);
  CHECK(actual == std::vector{1, 3, 5});
  world.send(next_rank(), 2, type);
  world.send(next_rank(), 2, mpi::datatype_of<double>());
  CHECK(world.recv<mpi::Datatype>(previous_rank(), 2).fingerprint() == type.fingerprint());
  CHECK(world.recv<mpi::Datatype>(previous_rank(), 2).native() == MPI_DOUBLE);
}

TEST(errors_are_exceptions) {
  const mpi::Communicator comm = mpi::world().dup();
  int small = 0;
  std::vector<int> numbers{1, 2};
  ASSERT_THROWS(MPI_ERR_RANK, "99", comm.send(99, 0, small));
  ASSERT_THROWS(MPI_ERR_TRUNCATE, "", shift_ring(numbers, small));
  ASSERT_THROWS(MPI_ERR_TYPE, "5 bytes", shift_ring(std::string("fives"), numbers));
  ASSERT_THROWS(MPI_ERR_BUFFER, "that it sends", shift_ring(numbers, numbers));
  ASSERT_THROWS(MPI_ERR_COUNT, "out has 1", mpi::allreduce(comm, numbers, small, std::plus{}));
  comm.recv(mpi::no_rank, 0, numbers);
  CHECK(numbers == std::vector{1, 2});
}

TEST(collectives_move_data) {
  const mpi::Communicator world;
  const int root = ranks - 1;
  std::string text = rank == root ? "broadcast" : "a much longer string";
  mpi::broadcast(world, text, root);
  assert_string_equal(text.c_str(), "broadcast");

  std::vector<int> all(ranks), variable_blocks;
  std::vector<mpi::Count> counts(ranks);
  for (int i = 0; i < ranks; ++i) variable_blocks.insert(variable_blocks.end(), counts[i] = all[i] = i, i);
  CHECK(mpi::allgather(world, rank) == all);
  CHECK(mpi::gather(world, rank, root) == (rank == root ? all : std::vector<int>()));
  assert_int_equal(mpi::allgather(world, rank == root).at(root), 1);
  assert_int_equal(mpi::scatter(world, all, root), rank);
  CHECK(mpi::alltoall(world, all) == std::vector<int>(ranks, rank));

  const std::vector<int> local(rank, rank);
  const mpi::Gathered<int> gathered = mpi::allgatherv(world, local);
  CHECK(gathered.values == variable_blocks && std::ssize(gathered[root]) == root);
  CHECK(mpi::gatherv(world, local, root).values == (rank == root ? variable_blocks : std::vector<int>()));
  CHECK(mpi::scatterv(world, variable_blocks, counts, root) == local);

  int matrix[2][2] = {{0, rank}, {0, -rank}};
  std::vector<int> columns(2 * ranks);
  mpi::allgather(world, mpi::view(+matrix[0], 2, 2).layer(1, 1), columns);
  assert_int_equal(columns[2 * root + 1], -root);
  mpi::gather(world, matrix[0], columns, root);
  mpi::scatter(world, columns, mpi::view(+matrix[0], 2, 2).layer(1, 0), root);
  assert_int_equal(matrix[1][0], rank);
}

TEST(reductions_match_formulas) {
  const mpi::Communicator world;
  const int triangle = ranks * (ranks + 1) / 2;
  assert_int_equal(mpi::sum(world, rank + 1), triangle);
  assert_int_equal(mpi::product(world, 2L), 1L << ranks);
  CHECK(mpi::min(world, std::array{rank, -rank}) == std::array{0, 1 - ranks});
  CHECK(mpi::max(world, std::vector{rank, -rank}) == std::vector{ranks - 1, 0});
  CHECK(mpi::max(world, std::pair(rank / 2, -rank)) == std::pair((ranks - 1) / 2, -((ranks - 1) / 2 * 2)));
  CHECK(mpi::allreduce(world, std::array{rank == 0, false}, std::logical_or{}) == std::array{true, false});
  assert_int_equal(mpi::arg_max(world, static_cast<double>(rank >> 1)).index, (ranks - 1) / 2 * 2);
  assert_int_equal(mpi::arg_min(world, 5u, 100L - rank).index, 101 - ranks);
  const auto [before, total] = mpi::prefix_sum(world, rank + 1);
  CHECK(before == rank * (rank + 1) / 2 && total == triangle);
  assert_int_equal(mpi::scan(world, rank + 1, std::plus{}), before + rank + 1);
  assert_int_equal(mpi::exscan(world, rank, mpi::Max{}, -1), rank - 1);
  assert_int_equal(mpi::reduce(world, rank + 1, std::plus{}, ranks - 1).value_or(0),
                   rank == ranks - 1 ? triangle : 0);
}

TEST(lambdas_keep_order_and_state) {
  using Digits = std::pair<long, short>;  // a number and its scale: joining them does not commute
  const auto join = [](Digits a, Digits b) {
    return Digits(a.first * b.second + b.first, a.second * b.second);
  };
  long expected = 0;
  for (int i = 1; i <= ranks; ++i) expected = expected * 10 + i;
  std::vector digits(5000, Digits(rank + 1, 10));
  mpi::allreduce(mpi::world(), digits, digits, join);
  for (const Digits& joined : digits) assert_int_equal(joined.first, expected);

  for (const int modulus : {3, 7}) {
    const auto add = mpi::commutative([modulus](int a, int b) { return (a + b) % modulus; });
    assert_int_equal(mpi::allreduce(mpi::world(), 2, add), 2 * ranks % modulus);
  }
}

TEST(communicators_and_grids) {
  const mpi::Communicator world;
  CHECK(world.compare(mpi::world()) == mpi::Comparison::identical);
  CHECK(world.compare(world.dup()) == mpi::Comparison::congruent);
  CHECK(!world.split(mpi::no_color));
  assert_int_equal(world.split(rank % 2, -rank).rank(), (ranks - 1 - rank) / 2);
  CHECK(ranks == 1 || world.compare(world.split(0, -rank)) == mpi::Comparison::similar);
  CHECK(ranks == 1 || world.compare(mpi::self()) == mpi::Comparison::unequal);

  const MPI_Comm freed = world.dup().native();
  int size = 0;
  FAILS(MPI_ERR_COMM, MPI_Comm_size(freed, &size));

  const mpi::Grid grid(world, {{.periodic = true}, {.extent = ranks == 4 ? 2 : 1}});
  const int rows = grid.extents()[0], columns = grid.extents()[1];
  CHECK(grid.coordinates() == std::vector{rank / columns, rank % columns} && grid.periodic(0));
  assert_int_equal(grid.rank_at(grid.coordinates(next_rank())), next_rank());
  assert_int_equal(grid.shift(0).destination, (rank + columns) % ranks);
  assert_int_equal(grid.shift(1).source, rank % columns == 0 ? mpi::no_rank : rank - 1);
  assert_int_equal(grid.sub({0}).size(), rows);
  CHECK(static_cast<bool>(mpi::Grid(world, {{.extent = 1}})) == (rank == 0));
}

RUN_TESTS(cmocka_unit_test(structs_have_real_datatypes), cmocka_unit_test(ranges_need_not_be_contiguous),
          cmocka_unit_test(views_match_their_indexing), cmocka_unit_test(threads_share_the_caches),
          cmocka_unit_test(counts_have_64_bits), cmocka_unit_test(datatypes_can_be_sent),
          cmocka_unit_test(errors_are_exceptions), cmocka_unit_test(collectives_move_data),
          cmocka_unit_test(reductions_match_formulas), cmocka_unit_test(lambdas_keep_order_and_state),
          cmocka_unit_test(communicators_and_grids))
