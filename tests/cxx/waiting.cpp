// Requests, futures, continuations and phases.
// ranks: 1 3
// fabric: 2
// abis: mpich
#include "checks.hpp"

TEST(ready_leaves_requests_active) {
  const mpi::Communicator& self = mpi::self();
  int actual[3] = {}, runs = 0;
  std::vector<mpi::Request> requests;
  for (int tag = 0; tag < 3; ++tag) requests.push_back(self.irecv(0, tag, actual[tag]));
  requests[2].then([&](const mpi::Status& status) { runs += status.tag(); });
  CHECK(!mpi::any_ready(requests) && !mpi::test_any(requests) && mpi::test_some(requests).empty());

  self.send(0, 2, 12);
  self.send(0, 1, 11);
  while (!requests[2].ready() || !requests[1].ready()) continue;
  CHECK(mpi::any_ready(requests) == 1u && !mpi::all_ready(requests) && !mpi::test_all(requests));
  CHECK(requests[1].active() && requests[2].active() && runs == 0);

  const std::vector<mpi::Completion> completed = mpi::wait_some(requests);
  CHECK(completed.size() == 2 && completed[0].index == 1 && completed[1].status.count<int>() == 1 &&
        runs == 2);
  self.send(0, 0, 10);
  CHECK(mpi::wait_any(requests)->status.tag() == 0 && !mpi::wait_any(requests) && mpi::test_all(requests));
  CHECK(actual[0] == 10 && actual[1] == 11 && actual[2] == 12 && runs == 2);
}

static void complete_requests(std::vector<mpi::Request>& requests, int method) {
  if (method == 0) mpi::wait_all(requests);
  if (method == 1) mpi::wait_each(requests, [](size_t, const mpi::Status&) {});
  if (method == 2) requests.clear();
  for (mpi::Request& request : requests) {
    if (method == 3) request.wait();
    while (request.active()) {
      if (method == 4) request.test();
      if (method == 5) mpi::wait_any(requests);
      if (method == 6) mpi::test_any(requests);
      if (method == 7) mpi::wait_some(requests);
      if (method == 8) mpi::test_some(requests);
      if (method == 9) mpi::test_all(requests);
    }
  }
}

TEST(probes_leave_the_message) {
  const mpi::Communicator& self = mpi::self();
  CHECK(!self.iprobe());
  self.send(0, 3, 1.5);
  CHECK(self.probe().count<double>() == 1 && self.iprobe(0, 3) && !self.iprobe(0, 4));
  CHECK(self.recv<double>(0, 3) == 1.5);
}

// The inputs, the operation's state and the communicator are all destroyed before the wait.
TEST(continuations_run_once_in_any_wait) {
  for (int method = 0; method < 10; ++method) {
    int runs[4] = {};
    std::vector<mpi::Request> requests;
    for (int i = 0; i < 4; ++i) {
      const auto add = [extra = std::make_shared<int>(i)](int a, int b) { return a + b + *extra; };
      auto future = mpi::iallreduce(mpi::world().dup(), std::vector<int>(1 + i * 9000, 1), add);
      future.then([&runs, i, moved = std::make_unique<int>()](const std::vector<int>& sums) {
        assert_int_equal(sums.back(), ranks + (ranks - 1) * i);
        ++runs[i];
      });
      if (i % 2 == 0) requests.push_back(future.request());
      requests.push_back(std::move(future));
    }
    complete_requests(requests, method);
    for (const int count : runs) assert_int_equal(count, 1);
  }
}

TEST(futures_return_values) {
  const mpi::Communicator world;
  std::vector<int> all(ranks);
  std::iota(all.begin(), all.end(), 0);
  auto broadcast = mpi::ibroadcast(world, rank, ranks - 1);
  auto reduce = mpi::ireduce(world, rank, mpi::Max{}, 0);
  auto scan = mpi::iscan(world, 1, std::plus{});
  auto exscan = mpi::iexscan(world, 1, std::plus{}, -5);
  auto gather = mpi::igather(world, rank, 0);
  auto allgather = mpi::iallgather(world, rank);
  auto scatter = mpi::iscatter(world, all, 1, 0);
  auto alltoall = mpi::ialltoall(world, all);
  auto message = world.irecv<int>(previous_rank(), 0);
  mpi::Request barrier = mpi::ibarrier(world), sent = world.isend(next_rank(), 0, std::vector{rank});
  mpi::wait_all(barrier, sent, exscan, gather);
  CHECK(broadcast.get() == ranks - 1 && reduce.get() == (rank == 0 ? ranks - 1 : rank));
  CHECK(scan.get() == rank + 1 && exscan.get() == (rank == 0 ? -5 : rank));
  CHECK(allgather.get() == all && gather.get() == (rank == 0 ? all : std::vector<int>()));
  CHECK(scatter.get() == std::vector{rank} && alltoall.get() == std::vector<int>(ranks, rank));
  assert_int_equal(message.get(), previous_rank());
  CHECK(mpi::ibroadcast(world, std::string(rank == 0 ? "root" : "else")).get() == "root");
  mpi::iallreduce(world, all, all, std::plus{}).wait();
  assert_int_equal(all.back(), ranks * (ranks - 1));
  int late = 0;
  scan.then([&](int value) { late += value; });
  assert_int_equal(late, rank + 1);
}

TEST(failures_lose_no_completion) {
  const mpi::Communicator& self = mpi::self();
  int actual[2] = {}, runs = 0;
  auto truncated = self.irecv<int>(0, 0).then([&](int) { runs += 100; });
  mpi::Request requests[] = {truncated.request(), self.irecv(0, 1, actual[0]).then([&] { ++runs; })};
  self.send(0, 0, actual);
  self.send(0, 1, 5);
  ASSERT_THROWS(MPI_ERR_TRUNCATE, "", mpi::wait_all(requests));
  ASSERT_THROWS(MPI_ERR_TRUNCATE, "", truncated.get());
  mpi::wait_all(requests);
  CHECK(runs == 1 && actual[0] == 5);

  requests[0] = self.irecv(0, 0, actual[0]);
  self.send(0, 0, std::array{1, 2});
  ASSERT_THROWS(MPI_ERR_TRUNCATE, "", mpi::wait_all(requests));

  requests[0] =
      mpi::ibarrier(self).then([] { throw mpi::Error(MPI_ERR_OTHER, "thrown"); }).then([&] { ++runs; });
  requests[1] = mpi::ibarrier(self).then([&] { ++runs; });
  ASSERT_THROWS(MPI_ERR_OTHER, "thrown", mpi::wait_all(requests));
  mpi::wait_all(requests);
  assert_int_equal(runs, 3);
}

TEST(destroyed_receives_are_cancelled) {
  int unmodified = 0;
  (void)mpi::self().irecv(0, 0, unmodified).then([&] { unmodified = -1; });
  auto cancelled = mpi::self().irecv<int>(0, 0);
  cancelled.cancel();
  ASSERT_THROWS(MPI_ERR_REQUEST, "cancelled", cancelled.get());
  mpi::self().send(0, 0, 7);
  CHECK(mpi::self().recv<int>() == 7 && unmodified == 0);
}

TEST(callbacks_may_start_more) {
  std::vector<int> actual(100), seen(100);
  std::vector<mpi::Request> requests, sends;
  for (int i = 0; i < 100; ++i) requests.push_back(mpi::world().irecv(previous_rank(), i, actual[i]));
  for (int i = 0; i < 200; ++i) sends.push_back(mpi::world().issend(next_rank(), i % 100, i + 0));
  mpi::wait_each(requests, [&](size_t i, const mpi::Status& status) {
    assert_int_equal(actual[i], status.tag() + 100 * seen[i]);
    if (++seen[i] == 1) requests[i] = mpi::world().irecv(previous_rank(), status.tag(), actual[i]);
  });
  mpi::wait_all(sends);
  CHECK(seen == std::vector(100, 2));
}

// Each phase receives none, one or two messages, which the previous rank sends in a shuffled order.
static void check_phases(uint64_t seed, mpi::After after) {
  const int participants = random_below(&seed, 6), phases = random_below(&seed, 5);
  std::vector<int> messages(participants * phases), tags, started(participants), completed(messages.size()),
      order;
  for (size_t step = 0; step < messages.size(); ++step)
    tags.insert(tags.end(), messages[step] = random_below(&seed, 3), step);
  for (int i = 1; i < std::ssize(tags); ++i) std::swap(tags[i], tags[random_below(&seed, i + 1)]);
  std::vector<mpi::Request> sends;
  for (const int tag : tags) sends.push_back(mpi::world().issend(next_rank(), tag, tag + 0));

  std::vector<mpi::Phase> steps;
  for (int phase = 0; phase < phases; ++phase) {
    steps.emplace_back([&, phase](size_t participant) {
      const int step = phase * participants + static_cast<int>(participant);
      assert_int_equal(started[participant]++, phase);
      for (int other = 0; other < participants && phase > 0; ++other) {
        const int before = (phase - 1) * participants + other;
        if (after != mpi::After::own || other == static_cast<int>(participant))
          CHECK(started[other] >= phase && completed[before] == messages[before]);
      }
      order.push_back(step);
      std::vector<mpi::Request> requests;
      for (int i = 0; i < messages[step]; ++i)
        requests.push_back(
            mpi::world().irecv<int>(previous_rank(), step).then([&](int tag) { ++completed[tag]; }));
      return requests;
    });
  }
  mpi::run_phases(participants, after, steps);
  CHECK(completed == messages && started == std::vector(participants, phases));
  CHECK(after != mpi::After::everyone_in_order || std::is_sorted(order.begin(), order.end()));
}

TEST(phases_respect_ordering) {
  for (uint64_t seed = 0; seed < 90; ++seed) check_phases(seed, static_cast<mpi::After>(seed % 3));
}

// Participant 0's first phase ends only when participant 1 has begun its second.
TEST(a_participant_may_run_ahead) {
  int actual = 0;
  std::vector<size_t> order;
  mpi::run_phases(2, mpi::After::own,
                  {[&](size_t participant) {
                     return participant == 0 ? mpi::self().irecv(0, 0, actual) : mpi::Request();
                   },
                   [&](size_t participant) {
                     order.push_back(participant);
                     if (participant == 1) mpi::self().send(0, 0, 4);
                   }});
  CHECK(actual == 4 && order == std::vector<size_t>{1, 0});
}

RUN_TESTS(cmocka_unit_test(ready_leaves_requests_active), cmocka_unit_test(probes_leave_the_message),
          cmocka_unit_test(continuations_run_once_in_any_wait), cmocka_unit_test(futures_return_values),
          cmocka_unit_test(failures_lose_no_completion), cmocka_unit_test(destroyed_receives_are_cancelled),
          cmocka_unit_test(callbacks_may_start_more), cmocka_unit_test(phases_respect_ordering),
          cmocka_unit_test(a_participant_may_run_ahead))
