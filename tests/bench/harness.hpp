// The timing and checking that all benchmark programs share. They use only the standard's interface.
#pragma once

#include <mpi.h>

#include <cstddef>
#include <functional>
#include <new>
#include <string>
#include <vector>

#include "draws.hpp"

// Open MPI 5 has these calls, though it claims an earlier standard.
#if MPI_VERSION >= 4 || OMPI_MAJOR_VERSION >= 5
#define BENCH_MPI_4
#endif

namespace bench {

inline int rank, ranks;
inline int peer;  // the other of two ranks, or this rank in a job of one
inline const MPI_Comm world = MPI_COMM_WORLD;

// Each program defines this, to run the cases of one of its suites.
void run(const std::string& suite);

// Returns whether to run this case. If so, prints its name; failures are attributed to it until the next
// case.
bool begin_case(const std::string& name);
[[noreturn]] void fail_case();
inline void require(bool condition) {
  if (!condition) fail_case();
}
void report_figure(const std::string& name, double figure);

// Not MPI_Wtime, whose clock is each library's choice.
double get_time_ns();

struct TimedCase {
  std::string name;
  std::function<void(long steps)> batch;
  std::function<void()> prepare = {};  // runs before each batch, untimed
};

// Reports nanoseconds per operation: the median of five batches, each timed on the slowest rank. The
// entries are interleaved. Unless `steps` is given, a batch has a power of two of them, and at least two.
void time_batches(const std::vector<TimedCase>& entries, double operations_per_step, long steps = 0);

template <class Step>
auto make_batch(Step& step) {
  return [&step](long steps) {
    for (long i = 0; i < steps; ++i) {
      step();
      asm volatile("" ::: "memory");
    }
  };
}

void measure_batches(double operations_per_step, std::function<void(long steps)> batch);

// Reports the median of the nanoseconds that `take_sample` returns on rank 0. Each call follows a barrier.
void measure_samples(const std::function<double()>& take_sample);

// Times a step of the case that has begun.
template <class Step>
void measure(double operations_per_step, Step step) {
  measure_batches(operations_per_step, make_batch(step));
}

// Buffers start `offset` bytes into a page, or each library's own use of the heap would decide their
// alignment.
template <class T>
struct PageAllocator {
  using value_type = T;
  static constexpr std::align_val_t alignment{4096};
  int offset = 0;

  T* allocate(size_t n) {
    return reinterpret_cast<T*>(static_cast<char*>(::operator new(n * sizeof(T) + offset, alignment)) +
                                offset);
  }
  void deallocate(T* p, size_t) { ::operator delete(reinterpret_cast<char*>(p) - offset, alignment); }
  bool operator==(const PageAllocator&) const = default;
};
using Doubles = std::vector<double, PageAllocator<double>>;
using Bytes = std::vector<unsigned char, PageAllocator<unsigned char>>;

Bytes make_pattern(size_t size, unsigned salt, int offset = 0);
std::string format_size(size_t bytes);

// Reads and writes every cache line, as a program does with what it has received.
inline void toggle_cache_lines(unsigned char* data, size_t size) {
  for (size_t offset = 0; offset < size; offset += 64) data[offset] ^= 0xff;
}
inline void toggle_cache_lines(Bytes& bytes) { toggle_cache_lines(bytes.data(), bytes.size()); }

// Rank 0 sends first.
template <class Send, class Receive>
void round_trip(Send send, Receive receive) {
  if (rank == 0) send();
  receive();
  if (rank != 0) send();
}

inline void ping_pong(void* data, int count, MPI_Datatype type) {
  round_trip([&] { MPI_Send(data, count, type, peer, 0, world); },
             [&] { MPI_Recv(data, count, type, peer, 0, world, MPI_STATUS_IGNORE); });
}

// Rank 0 waits for an empty message from rank 1, and so cannot run ahead.
inline void acknowledge(int tag, MPI_Comm comm = world) {
  if (rank == 0) MPI_Recv(nullptr, 0, MPI_BYTE, 1, tag, comm, MPI_STATUS_IGNORE);
  if (rank == 1) MPI_Send(nullptr, 0, MPI_BYTE, 0, tag, comm);
}

// The number of messages in a stream, unless it is drawn.
inline constexpr int window = 64;

// A whole case: makes and frees a communicator, in which this process must have `expected_rank`.
void measure_new_communicator(const std::string& name, int expected_rank,
                              const std::function<void(MPI_Comm*)>& make);
void time_dup_and_split();

}  // namespace bench
