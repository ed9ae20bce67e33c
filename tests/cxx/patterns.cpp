// The irregular exchange and tagged reductions, against models in which every rank replays what all do.
// ranks: 1 2 5
// fabric: 3
// abis: mpich
#include "checks.hpp"

using Payload = std::array<char, 3>;

static void check_exchange(const mpi::Communicator& comm, uint64_t seed) {
  std::vector<int> destinations;
  std::vector<uint64_t> keys;
  std::vector<Payload> payloads;
  mpi::Received<uint64_t, Payload> expected;
  const int limits[] = {1, 3, 40, 1600, 30000}, spread = 1 + random_below(&seed, ranks);
  for (int source = 0; source < ranks; ++source) {
    for (int remaining = random_below(&seed, limits[random_below(&seed, 5)]); remaining > 0;
         --remaining, ++expected.total) {
      const int to = (source + 1 + random_below(&seed, spread)) % ranks;
      const uint64_t key = random_next(&seed);
      const Payload payload{static_cast<char>(key), static_cast<char>(remaining), static_cast<char>(source)};
      if (source == rank) destinations.push_back(to), keys.push_back(key), payloads.push_back(payload);
      if (to != rank) continue;
      expected.sources.push_back(source);
      expected.items<0>().push_back(key);
      expected.items<1>().push_back(payload);
    }
  }
  const auto actual = mpi::exchange(comm, destinations, keys, payloads);
  assert_int_equal(actual.total, expected.total);
  CHECK(actual.sources == expected.sources && actual.arrays == expected.arrays);
}

template <class Check>
static void with_each_method(Check check) {
  for (const auto method : {mpi::ExchangeMethod::direct, mpi::ExchangeMethod::sparse}) {
    const mpi::Communicator comm = mpi::world().dup();
    mpi::set_exchange_method(comm, method);
    check(comm);
  }
}

TEST(exchanges_match_the_model) {
  with_each_method([](const mpi::Communicator& comm) {
    auto unrelated_receive = comm.irecv<int>();
    for (uint64_t seed = 0; seed < 60; ++seed) check_exchange(comm, seed);
    CHECK(!unrelated_receive.ready());
  });
}

TEST(a_result_can_be_sent_back) {
  const std::vector<long> values(9000, rank);
  auto actual = mpi::exchange(mpi::world(), std::vector<size_t>(9000, next_rank()), values);
  mpi::exchange_into(actual, mpi::world(), actual.sources, actual.items());
  CHECK(actual.items() == values && actual.sources == std::vector(9000, next_rank()));
  const auto flags = mpi::exchange(mpi::world(), std::array{rank, rank}, std::vector{false, true});
  CHECK(flags.items() == std::vector<unsigned char>{0, 1});
}

TEST(bad_exchanges_fail_everywhere) {
  with_each_method([](const mpi::Communicator& comm) {
    const std::vector<int> one{rank}, two{0, rank == 0 ? ranks : 0};
    ASSERT_THROWS(rank == 0 ? MPI_ERR_RANK : MPI_ERR_ARG, rank == 0 ? "a destination is" : "another rank",
                  mpi::exchange(comm, two, two));
    ASSERT_THROWS(rank == 0 ? MPI_ERR_COUNT : MPI_ERR_ARG, rank == 0 ? "has 2 elements" : "another rank",
                  mpi::exchange(comm, one, rank == 0 ? two : one));
    if (ranks > 1) {
      ASSERT_THROWS(MPI_ERR_TYPE, "disagree",
                    rank == 0 ? (void)mpi::exchange(comm, std::array{1}, std::array{1.0})
                              : (void)mpi::exchange(comm, one, one));
    }
    check_exchange(comm, 1000);
  });
}

using Numbers = std::vector<uint64_t>;
constexpr auto affine = [](uint64_t a, uint64_t b) {  // composes x -> high * x + low, which does not commute
  return (a >> 32) * (b >> 32) << 32 | static_cast<uint32_t>((b >> 32) * a + b);
};

static void check_reductions(uint64_t seed) {
  const mpi::Index shape{1 + random_below(&seed, 4), 1 + random_below(&seed, 3), 1 + random_below(&seed, 4)};
  std::vector<int> owners(shape[0] * shape[1] * shape[2]);
  for (int& owner : owners) owner = random_below(&seed, ranks);
  mpi::DistributedArray array(mpi::world(), shape, [&](const mpi::Index& at) {
    return owners[(at[0] * shape[1] + at[1]) * shape[2] + at[2]];
  });

  std::vector<std::function<void()>> actions;
  std::vector<mpi::Request> results;
  int missing = 0;
  for (int number = 0; number < 12; ++number) {
    mpi::Reduction reduction{{}, std::vector<mpi::Count>(1 + number % 3, number / 3), {}};
    for (const mpi::Count extent : shape)
      reduction.set.push_back(random_below(&seed, 2) ? mpi::any : random_below(&seed, extent));
    for (int i = random_below(&seed, 4); i > 0; --i) reduction.to.push_back(random_below(&seed, ranks));
    const int sizes[] = {0, 1, 3, 20000}, size = sizes[random_below(&seed, number == 0 ? 4 : 3)];

    Numbers expected(size, uint64_t{1} << 32);
    for (int owner = 0; owner < ranks; ++owner) {
      for (int position = 0; position < std::ssize(owners); ++position) {
        const mpi::Index at{position / shape[2] / shape[1], position / shape[2] % shape[1],
                            position % shape[2]};
        const auto matches = [](mpi::Count index, mpi::Count pattern) {
          return pattern == mpi::any || pattern == index;
        };
        if (owners[position] != owner || !std::equal(at.begin(), at.end(), reduction.set.begin(), matches))
          continue;
        Numbers values(size);
        for (int i = 0; i < size; ++i)
          expected[i] = affine(expected[i], values[i] = random_next(&seed) | 1ull << 32);
        if (owner == rank)
          actions.emplace_back([=, &array] { array.contribute(reduction, at, values, affine); });
      }
    }
    if (std::count(reduction.to.begin(), reduction.to.end(), rank) == 0) continue;
    ++missing;
    actions.emplace_back([&, reduction, expected] {
      results.push_back(
          array.result<Numbers>(reduction, affine).then([&missing, expected](const Numbers& actual) {
            CHECK(actual == expected);
            --missing;
          }));
    });
  }
  seed += rank;
  for (int i = 1; i < std::ssize(actions); ++i) std::swap(actions[i], actions[random_below(&seed, i + 1)]);
  for (const auto& action : actions) {
    action();
    if (random_below(&seed, 8) == 0) mpi::test_any(results);
  }
  mpi::wait_all(results);
  assert_int_equal(missing, 0);
}

TEST(reductions_match_the_model) {
  for (uint64_t seed = 0; seed < 40; ++seed) check_reductions(seed);
}

// The contributor's array is destroyed, and it blocks in a barrier, before the destination requests the
// result.
TEST(contributors_never_wait) {
  std::optional<mpi::DistributedArray> array(std::in_place, mpi::world(), mpi::Index{ranks});
  const mpi::Reduction reduction{{0}, {}, {ranks - 1}};
  if (rank == 0) array->contribute(reduction, {0}, Numbers(100000, 9), affine);
  if (rank != ranks - 1) array.reset();
  mpi::world().barrier();
  if (array) CHECK(array->result<Numbers>(reduction, affine).get() == Numbers(100000, 9));
}

TEST(a_reduction_can_be_repeated) {
  mpi::DistributedArray array(mpi::world(), {ranks, 1});
  const mpi::Reduction reduction{{mpi::any, 0}, {}, {0}}, equivalent{{mpi::any, mpi::any}, {}, {0, 0}};
  for (int round = 1; round <= 4; ++round) array.contribute(reduction, {rank, 0}, round, std::plus<int>{});
  if (rank != 0) return;
  (void)array.result<int>(reduction, std::plus{});
  mpi::Future<int> rounds[3];
  for (auto& round : rounds) round = array.result<int>(equivalent, std::plus{});
  for (int i = 2; i >= 0; --i) assert_int_equal(rounds[i].get(), (i + 2) * ranks);
}

// The mismatched contribution is that of the last element, whether it shares a rank with others or not.
TEST(signature_mismatch_is_an_error) {
  for (const int size : {2, 2 * ranks}) {
    mpi::DistributedArray array(mpi::world(), {size});
    const auto tagged = [](int tag) { return mpi::Reduction{{mpi::any}, {tag}, {0}}; };
    for (const mpi::Index& at : array.local_elements({mpi::any})) {
      const bool is_mismatched = at[0] == size - 1;
      array.contribute(tagged(0), at, Numbers(is_mismatched ? 3 : 2), affine);
      is_mismatched ? array.contribute(tagged(1), at, 1, mpi::Max{})
                    : array.contribute(tagged(1), at, 1, std::plus{});
      is_mismatched ? array.contribute(tagged(2), at, 1.f, std::plus{})
                    : array.contribute(tagged(2), at, 1, std::plus{});
      array.contribute(tagged(3), at, std::array{1, 2}, std::plus{});
      array.contribute(tagged(4), at, 1, std::plus{});
    }
    if (rank != 0) continue;
    ASSERT_THROWS(MPI_ERR_COUNT, "2 or 3 elements", array.result<Numbers>(tagged(0), affine).get());
    ASSERT_THROWS(MPI_ERR_OP, "over {any} with the tags {1}",
                  array.result<int>(tagged(1), std::plus{}).get());
    ASSERT_THROWS(MPI_ERR_TYPE, "element type", array.result<int>(tagged(2), std::plus{}).get());
    ASSERT_THROWS(MPI_ERR_COUNT, "1 or 2 elements", array.result<int>(tagged(3), std::plus{}).get());
    assert_int_equal(array.result<int>(tagged(4), std::plus{}).get(), size);
  }
}

TEST(invalid_contributions_are_rejected) {
  ASSERT_THROWS(MPI_ERR_DIMS, "{2, 0}", mpi::DistributedArray(mpi::world(), {2, 0}));
  mpi::DistributedArray array(mpi::world(), {ranks, 2});
  const mpi::Reduction row{{rank, mpi::any}, {}, {rank}};
  array.contribute(row, {rank, 0}, 1, std::plus{});
  ASSERT_THROWS(MPI_ERR_ARG, "already", array.contribute(row, {rank, 0}, 1, std::plus{}));
  ASSERT_THROWS(MPI_ERR_ARG, "not in an array", array.contribute(row, {rank, 2}, 1, std::plus{}));
  ASSERT_THROWS(MPI_ERR_ARG, "not in {any, 0}",
                array.contribute({{mpi::any, 0}, {}, {}}, {rank, 1}, 1, std::plus{}));
  ASSERT_THROWS(MPI_ERR_RANK, "-1", array.contribute({row.set, {}, {-1}}, {rank, 1}, 1, std::plus{}));
  ASSERT_THROWS(MPI_ERR_RANK, "not among", (void)array.result<int>({row.set, {}, {}}, std::plus{}));
  if (ranks > 1)
    ASSERT_THROWS(MPI_ERR_RANK, "belongs to", array.contribute(row, {next_rank(), 1}, 1, std::plus{}));
  array.contribute(row, {rank, 1}, 2, std::plus{});
  assert_int_equal(array.result<int>(row, std::plus{}).get(), 3);
}

RUN_TESTS(cmocka_unit_test(exchanges_match_the_model), cmocka_unit_test(a_result_can_be_sent_back),
          cmocka_unit_test(bad_exchanges_fail_everywhere), cmocka_unit_test(reductions_match_the_model),
          cmocka_unit_test(contributors_never_wait), cmocka_unit_test(a_reduction_can_be_repeated),
          cmocka_unit_test(signature_mismatch_is_an_error),
          cmocka_unit_test(invalid_contributions_are_rejected))
