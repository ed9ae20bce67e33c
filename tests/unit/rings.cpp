// The two rings of a pair of ranks, against a queue of what was written.
#include <sched.h>

#include <deque>
#include <optional>
#include <random>
#include <thread>
#include <vector>

#include "base/settings.hpp"
#include "transport/shm/ring.hpp"
#include "unit.hpp"

using namespace weft;

namespace {

using Payload = std::vector<Byte>;

constexpr RingGeometry large_ring{512 << 10, 7}, medium_ring{64 << 10, 4}, small_ring{16 << 10, 0};
constexpr Count max_length = TuningProfile::Shm::max_chunk_size;

Payload generate_payload(std::uint32_t& state, Count length) {
  Payload payload(length);
  for (Byte& byte : payload) byte = static_cast<Byte>((state = state * 1664525 + 1013904223) >> 24);
  return payload;
}

struct Endpoint {
  // Returns false if the ring is full.
  bool write(const Payload& payload) {
    Byte* destination = writer.reserve(std::ssize(payload));
    if (destination == nullptr) return false;
    std::ranges::copy(payload, destination);
    writer.publish({.length = static_cast<std::uint32_t>(payload.size())});
    return true;
  }

  EndpointControlBlock control_block{};
  std::unique_ptr<Inbox> inbox = std::make_unique<Inbox>();
  InboxReader inbox_reader{*inbox, control_block, [](int) {}};
  std::optional<InboxWriter> inbox_writer;
  BufferExchangePool pool;
  RingWriter writer;
  RingReader reader;
  std::deque<Payload> expected;
};

class RankPair {
 public:
  explicit RankPair(RingGeometry geometry) : geometry_(geometry) {
    settings::streaming.assign("never");  // so that buffers are exchanged on every processor
  }

  void connect(int rank) {
    Endpoint &local = endpoints[rank], &remote = endpoints[1 - rank];
    const Count size = geometry_.get_size(), offset = segment_->allocate(size);
    local.inbox_writer.emplace(*remote.inbox, remote.control_block, 0, Inbox::max_block_count,
                               InboxWriter::Identity{{}, rank});
    local.writer = RingWriter(segment_->map(offset, size), geometry_, *local.inbox_writer,
                              remote.control_block.doorbell, local.pool);
    remote.reader = RingReader(segment_->map(offset, size), offset, geometry_, remote.inbox_reader);
    remote.reader.attach(remote.pool, local.control_block.doorbell);
  }

  // Creates the ring on first use. Returns false if it is full.
  bool write(int rank, Count length) {
    if (!endpoints[rank].writer) connect(rank);
    Payload payload = generate_payload(random_state_, length);
    if (!endpoints[rank].write(payload)) return false;
    endpoints[1 - rank].expected.push_back(std::move(payload));
    return true;
  }

  // Reads one batch, which ends if before_check() returns false. Returns the number of frames.
  template <class Callback>
  int read(int rank, Callback before_check) {
    Endpoint& endpoint = endpoints[rank];
    if (!endpoint.reader) return 0;
    int frame_count = 0;
    endpoint.reader.read_batch([&](const Frame& frame, const Byte* payload) {
      const bool should_continue = before_check();
      assert_false(endpoint.expected.empty());
      assert_int_equal(frame.length, endpoint.expected.front().size());
      assert_true(std::equal(payload, payload + frame.length, endpoint.expected.front().begin()));
      endpoint.expected.pop_front();
      ++frame_count;
      return should_continue;
    });
    return frame_count;
  }

  void read_all(int rank) {
    while (read(rank, [] { return true; }) > 0) continue;
    assert_true(endpoints[rank].expected.empty());
  }

  Endpoint endpoints[2];

 private:
  Ref<Segment> segment_ = make<Segment>(Segment::create_memory(), 2);
  RingGeometry geometry_;
  std::uint32_t random_state_ = 1;
};

Count draw_length(std::mt19937& random) {
  const Count limits[] = {40, 600, 3000, max_length};
  return 1 + static_cast<Count>(random() % limits[random() % 4]);
}

void payloads_arrive_whole_and_in_order(void**) {
  std::mt19937 random(1);
  for (const RingGeometry geometry : {large_ring, medium_ring, small_ring}) {
    for (int run = 0; run < 6; ++run) {
      RankPair pair(geometry);
      pair.write(0, 0);
      for (int burst = 0; burst < 100; ++burst) {
        const int writer = static_cast<int>(random() % 2);
        for (auto count = random() % (burst % 20 == 19 ? 400 : 12); count > 0; --count)
          pair.write(writer, draw_length(random));
        const int reader = static_cast<int>(random() % 2);
        pair.read(reader, [&] {
          if (random() % 3 == 0) pair.write(reader, draw_length(random));
          return true;
        });
      }
      pair.read_all(0);
      pair.read_all(1);
    }
  }
}

// Each thread writes to the other and reads from it, and regenerates the expected payloads from the seed.
void concurrent_threads_exchange_intact_payloads(void**) {
  constexpr int frame_count = 4000;
  for (const RingGeometry geometry : {large_ring, small_ring}) {
    RankPair pair(geometry);
    pair.connect(0);
    pair.connect(1);
    int mismatch_counts[2] = {};
    const auto run_rank = [&](int rank) {
      Endpoint& endpoint = pair.endpoints[rank];
      std::mt19937 write_random(rank), read_random(1 - rank);
      std::uint32_t write_state = rank, read_state = 1 - rank;
      Payload next;
      for (int written = 0, read = 0; written < frame_count || read < frame_count;) {
        if (next.empty()) next = generate_payload(write_state, draw_length(write_random));
        const bool has_written = written < frame_count && endpoint.write(next);
        if (has_written) ++written, next.clear();
        const bool has_read = endpoint.reader.read_batch([&](const Frame& frame, const Byte* payload) {
          const Payload expected = generate_payload(read_state, draw_length(read_random));
          mismatch_counts[rank] += std::ranges::equal(expected, std::span(payload, frame.length)) ? 0 : 1;
          ++read;
          return true;
        });
        if (!has_written && !has_read) sched_yield();
      }
    };
    std::thread other(run_rank, 1);
    run_rank(0);
    other.join();
    assert_int_equal(mismatch_counts[0] + mismatch_counts[1], 0);
  }
}

void reply_reuses_the_request_buffer(void**) {
  constexpr Count length = 4096;
  RankPair pair(large_ring);
  pair.write(0, length);
  RingReader& reader = pair.endpoints[1].reader;
  const Byte* request = reader.get_payload(*reader.peek());
  pair.read_all(1);
  pair.write(1, 0);  // contributes the second ring's buffers, which are not cached
  assert_ptr_equal(pair.endpoints[1].writer.reserve(length), request);
}

void writer_falls_back_to_the_payload_buffer(void**) {
  constexpr Count length = 32 << 10, payload_buffer_capacity = large_ring.buffer_size / length;
  RankPair pair(large_ring);
  for (const Count expected :
       {large_ring.exchange_buffer_count + payload_buffer_capacity, payload_buffer_capacity}) {
    Count written = 0;
    while (pair.write(0, length)) ++written;
    assert_int_equal(written, expected);
    pair.read_all(1);
  }
}

void handler_can_end_a_batch(void**) {
  RankPair pair(large_ring);
  for (int frame = 0; frame < 5; ++frame) pair.write(0, 100);
  assert_int_equal(pair.read(1, [] { return false; }), 1);
  assert_int_equal(pair.read(1, [] { return true; }), 4);
}

}  // namespace

int main() {
  const CMUnitTest tests[] = {
      cmocka_unit_test(payloads_arrive_whole_and_in_order),
      cmocka_unit_test(concurrent_threads_exchange_intact_payloads),
      cmocka_unit_test(reply_reuses_the_request_buffer),
      cmocka_unit_test(writer_falls_back_to_the_payload_buffer),
      cmocka_unit_test(handler_can_end_a_batch),
  };
  return cmocka_run_group_tests(tests, nullptr, nullptr);
}
