// The shared-memory transports of all ranks of a host in one process, against a queue for each pair.
#include "transport/shm/shm_transport.hpp"

#include <sys/stat.h>

#include <deque>
#include <random>

#include "base/settings.hpp"
#include "job/exit_watch.hpp"
#include "unit.hpp"

using namespace weft;

namespace {

using Tuning = TuningProfile::Shm;

class FakeLauncher final : public Launcher {
 public:
  explicit FakeLauncher(int rank_count) : rank_count_(rank_count) {}

  Identity init() override { return {.self = {1, 0}, .size = rank_count_}; }
  void finalize() override {}
  UniqueFd get_shared_memory() override { return Segment::create_memory(); }
  void put(std::string_view /*key*/, std::string_view /*value*/) override {}
  std::string get(int /*rank*/, std::string_view /*key*/) override { return {}; }
  void barrier(FunctionRef<void()> /*make_progress*/) override {}
  void abort(int /*status*/) override {}

 private:
  int rank_count_;
};

// Each payload is a range of these bytes.
const std::vector<Byte>& get_random_bytes() {
  static const std::vector<Byte> bytes = [] {
    std::vector<Byte> result(2 * Tuning::max_chunk_size);
    std::ranges::generate(result,
                          [random = std::mt19937()]() mutable { return static_cast<Byte>(random()); });
    return result;
  }();
  return bytes;
}

struct Payload {
  Count offset, length;
};

// A process can be only one rank of a Job, so each rank has a copy that differs in that.
Job copy_for_rank(Job job, int rank) {
  const_cast<Launcher::Identity&>(job.get_identity()).self.rank = rank;
  return job;
}

class Rank final : public TransportListener {
 public:
  Rank(const Job& first_job, int rank) : job(copy_for_rank(first_job, rank)), expected(job.size()) {}

  Connection& connect(int peer) {
    Connection& connection = *transport.find({job.get_process_id().job, peer});
    connection.open();
    return connection;
  }

  void on_connect(Connection& connection) override {
    const auto writer = static_cast<int>(connection.get_peer().rank);
    if (connection.get_ring_reader() != nullptr) {
      ring_writers.push_back(writer);
      assert_true(std::ssize(ring_writers) <= Tuning::max_ring_count);
    } else {
      retired_ring_count += static_cast<int>(std::erase(ring_writers, writer));
    }
  }

  void on_frame(Connection& connection, const Frame& frame, const Byte* payload) override {
    std::deque<Payload>& queue = expected[connection.get_peer().rank];
    assert_false(queue.empty());
    const auto [offset, length] = queue.front();
    queue.pop_front();
    assert_int_equal(frame.get_header<Count>(), offset);
    assert_int_equal(frame.length, length);
    assert_int_equal(std::memcmp(payload, &get_random_bytes()[offset], length), 0);
  }

  void on_finalize(Connection& /*connection*/) override { assert_true(false); }
  void on_failure(Connection& /*connection*/, const Error& error) override {
    assert_string_equal(error.what(), "");
  }
  void connect_to_awaited_peers() override {}
  void add_event_source(EventSource& /*source*/) override {}

  Job job;
  ShmTransport transport{job, 0};
  std::vector<std::deque<Payload>> expected;  // by writer
  std::vector<int> ring_writers;
  int retired_ring_count = 0;
  bool is_dead = false;
};

class Host {
 public:
  Host(int rank_count, unsigned seed) : random_(seed), launcher_(rank_count) {
    for (int rank = 0; rank < rank_count; ++rank) ranks.emplace_back(job_, rank);
  }

  int draw(Count limit) { return static_cast<int>(random_() % limit); }

  Count draw_length() {
    const Count limits[] = {0, Ring::inline_capacity + 1, Inbox::inline_capacity + 1,
                            Tuning::inject_limit + 1, Inbox::block_size + 1};
    const int kind = draw(40);
    return kind == 0 ? Tuning::max_chunk_size - draw(2) * draw(Tuning::max_chunk_size)
                     : draw(limits[kind % 5] + 1);
  }

  // Returns false if there is no space. Like the fast path, it may try the ring without the connection.
  bool write(int writer, int reader, Count length) {
    Connection& connection = ranks[writer].connect(reader);
    Byte* destination = draw(2) == 0 ? connection.get_ring_writer()->reserve(length) : nullptr;
    if (destination == nullptr) destination = connection.reserve(length);
    if (destination == nullptr) return false;
    const Count offset = draw(Tuning::max_chunk_size);
    std::memcpy(destination, &get_random_bytes()[offset], length);
    Frame frame = Frame::create(0, offset);
    frame.length = static_cast<std::uint32_t>(length);
    connection.publish(frame);
    ranks[reader].expected[writer].push_back({offset, length});
    return true;
  }

  bool poll(int rank) { return !ranks[rank].is_dead && ranks[rank].transport.poll(ranks[rank]); }

  void drain() {
    for (bool had_activity = true; std::exchange(had_activity, false);) {
      for (int rank = 0; rank < job_.size(); ++rank) had_activity |= poll(rank);
    }
    for (const Rank& rank : ranks)
      assert_true(rank.is_dead || std::ranges::all_of(rank.expected, &std::deque<Payload>::empty));
  }

  // Both ranks poll after each frame.
  void stream(int writer, int reader, int frame_count, Count length) {
    for (int frame = 0; frame < frame_count; ++frame) {
      assert_true(write(writer, reader, length));
      poll(reader);
      poll(writer);
    }
  }

  void kill(int rank) {
    ranks[rank].is_dead = true;
    ExitWatch(job_.get_segment(), rank).leave();
  }

  // The number of frames that fill the reader's inbox, from a writer without a ring.
  int count_free_space(int writer, int reader, Count length) {
    int frame_count = 0;
    while (write(writer, reader, length)) ++frame_count;
    drain();
    return frame_count;
  }

  // No slot is lost if two new writers can use them all.
  void check_inbox_is_free(int reader, int first_writer) {
    drain();
    assert_int_equal(count_free_space(first_writer, reader, 0), Inbox::entry_count);
    assert_int_equal(count_free_space(first_writer + 1, reader, Inbox::block_size), Inbox::max_block_count);
  }

  Count get_resident_size() const {
    struct stat file {};
    assert_int_equal(fstat(job_.get_segment().get_descriptor(), &file), 0);
    return file.st_blocks * 512;
  }

 private:
  std::mt19937 random_;
  FakeLauncher launcher_;
  Job job_{launcher_};

 public:
  std::deque<Rank> ranks;
};

// Ranks 0 and 1 get most frames. The set of busy writers changes with each phase.
int run_random_traffic(Host& host, int rank_count, int phase_count) {
  int stall_count = 0;
  for (int phase = 0; phase < phase_count; ++phase) {
    const int first_busy = host.draw(rank_count), busy_count = 1 + host.draw(rank_count);
    const int poll_interval = phase % 3 == 0 ? 60 : 3;
    for (int burst = 0; burst < 300; ++burst) {
      const int writer = (first_busy + host.draw(1 + host.draw(busy_count))) % rank_count;
      const int reader = host.draw(host.draw(8) == 0 ? rank_count : 2);
      const bool is_inline = host.draw(2) == 0;
      for (int count = host.draw(20); count > 0; --count)
        stall_count +=
            host.write(writer, reader, is_inline ? host.draw(Inbox::inline_capacity) : host.draw_length())
                ? 0
                : 1;
      if (host.draw(poll_interval) == 0) host.poll(reader);
      if (host.draw(3) == 0) host.poll(writer);
    }
  }
  return stall_count;
}

void frames_stay_in_order_while_rings_change(void**) {
  constexpr int busy_rank_count = 20;
  for (unsigned seed = 0; seed < 4; ++seed) {
    Host host(busy_rank_count + 2, seed);
    assert_true(run_random_traffic(host, busy_rank_count, 20) > 0);
    assert_true(host.ranks[0].retired_ring_count > 2 * Tuning::max_ring_count);
    host.check_inbox_is_free(0, busy_rank_count);
    assert_in_range(host.get_resident_size(), 0, busy_rank_count * (Count{640} << 10));
  }
}

void frames_stay_in_order_with_permanent_rings(void**) {
  for (const char* streaming : {"always", "never"}) {
    settings::streaming.assign(streaming);
    for (int rank_count = 2; rank_count <= Tuning::max_ranks_for_permanent_rings; ++rank_count) {
      Host host(rank_count, rank_count);
      assert_true(run_random_traffic(host, rank_count, 6) > 0);
      host.drain();
    }
  }
}

void a_busy_writer_takes_the_ring_of_an_idle_one(void**) {
  constexpr int last_writer = Tuning::max_ring_count + 1;
  Host host(last_writer + 1, 0);
  for (int writer = 1; writer < last_writer; ++writer) host.stream(writer, 0, 20, 8);
  assert_int_equal(host.ranks[0].ring_writers.size(), Tuning::max_ring_count);
  for (int round = 0; round < 5; ++round) {
    host.stream(last_writer, 0, Tuning::ring_epoch_frame_count, 8);
    host.drain();
  }
  assert_true(host.ranks[0].ring_writers == std::vector{last_writer});
}

// The victims have no ring, one that is only granted, or an open one.
void writers_that_die_before_publishing_leak_nothing(void**) {
  constexpr int victim_count = 60;
  Host host(1 + victim_count + 2, 0);
  for (int victim = 1; victim <= victim_count; ++victim) {
    if (victim % 3 == 1) host.stream(victim, 0, 20, 100);
    for (int frame = 0; victim % 3 == 2 && frame < 20; ++frame) assert_true(host.write(victim, 0, 100));
    host.poll(0);
    assert_true(host.write(victim, 0, host.draw_length()));
    assert_non_null(host.ranks[victim].connect(0).reserve(Tuning::max_chunk_size));
    host.kill(victim);
    host.drain();
    assert_true(host.ranks[0].ring_writers.empty());
  }
  assert_int_equal(host.ranks[0].retired_ring_count, victim_count / 3);
  host.check_inbox_is_free(0, 1 + victim_count);
}

// A rank goes on sending until the layer above has learned of the death.
void exchanged_buffers_outlive_a_dead_peer(void**) {
  settings::streaming.assign("never");
  Host host(3, 0);
  host.stream(0, 1, 20, 8);
  host.stream(1, 0, 20, 1000);
  host.kill(1);
  host.drain();
  assert_true(host.write(0, 1, 1000));
}

}  // namespace

int main() {
  const CMUnitTest tests[] = {
      cmocka_unit_test(frames_stay_in_order_while_rings_change),
      cmocka_unit_test(frames_stay_in_order_with_permanent_rings),
      cmocka_unit_test(a_busy_writer_takes_the_ring_of_an_idle_one),
      cmocka_unit_test(writers_that_die_before_publishing_leak_nothing),
      cmocka_unit_test(exchanged_buffers_outlive_a_dead_peer),
  };
  return cmocka_run_group_tests(tests, nullptr, nullptr);
}
