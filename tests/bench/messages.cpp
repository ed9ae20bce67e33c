// Plain messages between two ranks: latency, streams, exchanges, deep queues, odd sizes and threads.
#include <pthread.h>
#include <sched.h>

#include <deque>
#include <thread>

#include "message_set.hpp"

namespace bench {
namespace {

void time_latency(const std::string& name, int size, const Variant& variant = {}) {
  if (!begin_case(name + "/" + format_size(size) + variant.get_suffix())) return;
  Bytes buffer = make_pattern(size, rank, variant.offsets[rank]);
  measure_ping_pong(variant, buffer.data(), size, MPI_BYTE, [&] { toggle_cache_lines(buffer); });
  if (rank == 1) toggle_cache_lines(buffer);
  require(buffer == make_pattern(size, 0));
}

// Rank 0 sends a buffer to rank 1 in `message_count` parts.
class Stream {
 public:
  Stream(size_t size, int message_count, const Variant& variant, int tag, MPI_Comm comm)
      : buffer_(make_pattern(size * message_count, tag + rank, variant.offsets[rank])),
        messages_(variant, static_cast<int>(size), MPI_BYTE, tag, comm),
        tag_(tag),
        comm_(comm) {
    for (int i = 0; i < message_count; ++i)
      messages_.add(rank == 0 ? MessageSet::send : MessageSet::receive, &buffer_[i * size]);
  }

  void transfer() {
    messages_.transfer_all();
    acknowledge(tag_ + 1, comm_);
  }

  void check_result() const { require(buffer_ == make_pattern(buffer_.size(), tag_)); }

 private:
  Bytes buffer_;
  MessageSet messages_;
  const int tag_;
  const MPI_Comm comm_;
};

void time_stream(int size, int message_count = window, const Variant& variant = {nonblocking}) {
  const std::string repetitions = seed == 0 ? "" : "-times-" + std::to_string(message_count);
  if (!begin_case("stream/" + format_size(size) + repetitions + variant.get_suffix())) return;
  Stream stream(size, message_count, variant, 1, world);
  measure(message_count, [&] { stream.transfer(); });
  stream.check_result();
}

// Both ranks send what they last received.
void time_exchange(int size, const Variant& variant = {}) {
  if (!begin_case("exchange/" + format_size(size) + variant.get_suffix())) return;
  const Bytes local_data = make_pattern(size, rank, variant.offsets[rank]);
  Bytes buffers[] = {local_data, local_data};
  MessageSet exchanges[] = {{variant, size, MPI_BYTE}, {variant, size, MPI_BYTE}};
  for (const int i : {0, 1}) {
    exchanges[i].add(MessageSet::receive, buffers[i].data());
    exchanges[i].add(MessageSet::send, buffers[1 - i].data());
  }
  int index = 1;
  const auto step = [&] {
    index = 1 - index;
    exchanges[index].exchange();
    toggle_cache_lines(buffers[index]);
  };
  measure(1, step);
  step();  // makes the number of steps odd
  toggle_cache_lines(buffers[index]);
  require(buffers[index] == make_pattern(size, peer));
}

// Messages are matched in the reverse of the order of their arrival.
void time_deep_queue(const std::string& name, int depth, bool posted_first, int source) {
  if (!begin_case(name)) return;
  std::vector<MPI_Request> requests(depth);
  std::vector<int> values(depth);
  for (int tag = 0; tag < depth; ++tag) values[tag] = rank == 0 ? tag : -1;
  const bool first = (rank == 1) == posted_first;
  measure(depth, [&] {
    if (!first) MPI_Recv(nullptr, 0, MPI_BYTE, peer, depth, world, MPI_STATUS_IGNORE);
    for (int i = 0, back = depth - 1; i < depth; ++i, --back) {
      if (rank == 0) MPI_Isend(&values[i], 1, MPI_INT, 1, i, world, &requests[i]);
      if (rank == 1) MPI_Irecv(&values[back], 1, MPI_INT, source, back, world, &requests[i]);
    }
    if (first) MPI_Send(nullptr, 0, MPI_BYTE, peer, depth, world);
    MPI_Waitall(depth, requests.data(), MPI_STATUSES_IGNORE);
    MPI_Barrier(world);
  });
  for (int tag = 0; tag < depth; ++tag) require(values[tag] == tag);
}

void time_transfers() {
  for (const int size : {8, 256, 4 << 10, 64 << 10, 1 << 20, 16 << 20}) time_latency("latency", size);
  for (const int size : {8, 1 << 10, 64 << 10}) time_stream(size);
  for (const int size : {64, 16 << 10, 1 << 20}) time_exchange(size);
}

void time_odd_transfers() {
  for (const int size : {1, 57, 1001, 12345, 140001, 3000017}) {
    time_latency("latency", size);
    time_latency("misaligned", size, {.offsets = {3, 41}});
  }
  for (const int size : {100, 5001, 200003}) time_stream(size);
  for (const int size : {777, 50001, 400009}) time_exchange(size);
}

// Each range surrounds a size of time_transfers.
void time_drawn_transfers(std::initializer_list<SizeRange> latencies,
                          std::initializer_list<SizeRange> streams,
                          std::initializer_list<SizeRange> exchanges) {
  const auto draw_message = [](SizeRange sizes) {
    const int alignment = draw_from({1, 4, 8, 8}), size = draw_size(sizes);
    return std::pair((size + alignment - 1) / alignment * alignment, draw_variant(alignment));
  };
  for (const SizeRange sizes : latencies) {
    const auto [size, variant] = draw_message(sizes);
    time_latency("latency", size, variant);
  }
  for (const SizeRange sizes : streams) {
    const auto [size, variant] = draw_message(sizes);
    time_stream(size, draw_size({window / 2, window * 2}), variant);
  }
  for (const SizeRange sizes : exchanges) {
    const auto [size, variant] = draw_message(sizes);
    time_exchange(size, variant);
  }
}

void time_drawn_cases(const std::string& suite) {
  if (suite == "threads")
    return time_drawn_transfers({{1, 8}, {9, 16}, {17, 32}}, {{1, 8}, {9, 16}, {17, 32}}, {});
  constexpr int kib = 1 << 10, mib = 1 << 20;
  time_drawn_transfers(
      {{1, 48}, {49, kib}, {kib, 16 * kib}, {16 * kib, 256 * kib}, {256 * kib, 4 * mib}, {4 * mib, 24 * mib}},
      {{1, 96}, {97, 8 * kib}, {8 * kib, 192 * kib}}, {{8, kib}, {kib, 128 * kib}, {128 * kib, 4 * mib}});
  for (const bool posted_first : {true, false}) {
    const int depth = draw_size({1000, 4000});
    const bool has_wildcard = draw_boolean();
    time_deep_queue((posted_first ? "match/posted-" : "match/unexpected-") + std::to_string(depth) +
                        (has_wildcard ? "/any-source" : ""),
                    depth, posted_first, has_wildcard ? MPI_ANY_SOURCE : 0);
  }
}

// A communicator for each thread.
struct ThreadCommunicators {
  ThreadCommunicators(int count, bool are_distinct) : comms(count, world) {
    if (are_distinct)
      for (MPI_Comm& comm : comms) MPI_Comm_dup(world, &comm);
  }
  ThreadCommunicators(const ThreadCommunicators&) = delete;

  ~ThreadCommunicators() {
    for (MPI_Comm& comm : comms)
      if (comm != world) MPI_Comm_free(&comm);
  }

  std::vector<MPI_Comm> comms;
};

// Each of the threads runs `step(thread, communicator)`, on any processor.
template <class Step>
void measure_threads(const ThreadCommunicators& communicators, double operations, Step step) {
  const std::vector<MPI_Comm>& comms = communicators.comms;
  const int count = static_cast<int>(comms.size());
  cpu_set_t all;
  CPU_ZERO(&all);
  for (int cpu = 0; cpu < CPU_SETSIZE; ++cpu) CPU_SET(cpu, &all);
  measure_batches(operations * count, [&](long steps) {
    std::vector<std::thread> threads;
    for (int thread = 0; thread < count; ++thread) {
      threads.emplace_back([&, thread] {
        pthread_setaffinity_np(pthread_self(), sizeof all, &all);
        for (long i = 0; i < steps; ++i) step(thread, comms[thread]);
      });
    }
    for (std::thread& thread : threads) thread.join();
  });
}

void time_concurrent_threads(int count) {
  const std::string suffix = "/" + std::to_string(count) + "-threads";
  for (const bool own : {false, true}) {
    if (!begin_case((own ? "stream-own-comm" : "stream-one-comm") + suffix)) continue;
    const ThreadCommunicators communicators(count, own);
    std::deque<Stream> streams;
    for (int thread = 0; thread < count; ++thread)
      streams.emplace_back(8, window, Variant{nonblocking}, 2 * thread + 1, communicators.comms[thread]);
    measure_threads(communicators, window, [&](int thread, MPI_Comm) { streams[thread].transfer(); });
    for (const Stream& stream : streams) stream.check_result();
  }
  if (begin_case("to-self" + suffix)) {
    measure_threads({count, true}, 1, [](int thread, MPI_Comm comm) {
      int received = -1;
      MPI_Sendrecv(&thread, 1, MPI_INT, rank, 0, &received, 1, MPI_INT, rank, 0, comm, MPI_STATUS_IGNORE);
      require(received == thread);
    });
  }
  if (begin_case("allreduce" + suffix)) {
    measure_threads({count, true}, 1, [](int thread, MPI_Comm comm) {
      int sum = -1;
      MPI_Allreduce(&thread, &sum, 1, MPI_INT, MPI_SUM, comm);
      require(sum == thread * ranks);
    });
  }
}

}  // namespace

void run(const std::string& suite) {
  if (seed != 0) return time_drawn_cases(suite);
  if (suite == "p2p" || suite == "transfer" || suite == "threads") time_transfers();
  if (suite == "p2p") {
    time_deep_queue("match/posted-2K", 2048, true, 0);
    time_deep_queue("match/unexpected-2K", 2048, false, 0);
  }
  if (suite == "odd") time_odd_transfers();
  if (suite == "threads-at-once")
    for (const int count : {2, 4}) time_concurrent_threads(count);
  if (suite == "queues") {
    for (const int depth : {50, 500, 5000}) {
      const std::string suffix = "/" + std::to_string(depth);
      time_deep_queue("posted" + suffix, depth, true, 0);
      time_deep_queue("unexpected" + suffix, depth, false, 0);
      time_deep_queue("posted-any-source" + suffix, depth, true, MPI_ANY_SOURCE);
      time_deep_queue("unexpected-any-source" + suffix, depth, false, MPI_ANY_SOURCE);
    }
  }
}

}  // namespace bench
