// The main function of every benchmark program. compare.py runs them, and so can you:
//
//   mpiexec -n RANKS PROGRAM SUITE[:SEED] [BATCH-MILLISECONDS [NAME-PART [SKIPPED-CASE...]]]
//
// Prints "case NAME", then "figure NAME VALUE" lines, for each case whose name has NAME-PART, and lastly
// "end". With batches of 0 milliseconds, each case runs just enough to be checked. With a SEED, the cases are
// drawn at random.
#include "harness.hpp"

#include <fcntl.h>
#include <sched.h>
#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <cstdio>
#include <cstdlib>
#include <ctime>

namespace bench {
namespace {

double batch_nanoseconds = 4e6;
std::string name_filter, current_case;
std::vector<std::string> skipped;

void print_line(const std::string& line) {
  if (rank != 0) return;
  std::puts(line.c_str());
  std::fflush(stdout);
}

// Binds the two ranks to a processor each, and returns a cache line that they share.
std::atomic<long>* map_shared_cache_line() {
  cpu_set_t cpus;
  CPU_ZERO(&cpus);
  CPU_SET(rank, &cpus);
  sched_setaffinity(0, sizeof cpus, &cpus);
  int pid = getpid();
  MPI_Bcast(&pid, 1, MPI_INT, 0, world);
  const std::string name = "/weft-bench-" + std::to_string(pid);
  const int file = shm_open(name.c_str(), O_CREAT | O_RDWR, 0600);
  require(file >= 0 && ftruncate(file, 4096) == 0);
  MPI_Barrier(world);
  shm_unlink(name.c_str());
  void* const page = mmap(nullptr, 4096, PROT_READ | PROT_WRITE, MAP_SHARED, file, 0);
  require(page != MAP_FAILED);
  close(file);
  return static_cast<std::atomic<long>*>(page);
}

// A virtual machine's two cores share a cache for some seconds and then do not, which changes every two-rank
// figure up to fivefold. The latency of a cache line transfer distinguishes the two.
enum Placement { unknown, near, far, placement_count };
constexpr const char* placement_labels[placement_count] = {"", "@near", "@far"};

Placement detect_placement() {
  if (ranks != 2 || batch_nanoseconds == 0) return unknown;
  static std::atomic<long>* const line = map_shared_cache_line();
  static long sequence_number = rank;
  constexpr int trips = 100;
  double min_latency = 1e18;
  MPI_Barrier(world);
  for (int attempt = 0; attempt < 5; ++attempt) {
    const double start = get_time_ns();
    for (int trip = 0; trip < trips; ++trip, sequence_number += 2) {
      for (long spins = 1; line->load(std::memory_order_acquire) != sequence_number; ++spins) {
        int flag = 0;  // the barrier may still have a send to progress
        if (spins % (1 << 20) == 0) MPI_Iprobe(MPI_ANY_SOURCE, 0, world, &flag, MPI_STATUS_IGNORE);
      }
      line->store(sequence_number + 1, std::memory_order_release);
    }
    min_latency = std::min(min_latency, (get_time_ns() - start) / trips / 2);
  }
  return min_latency < 130 ? near : far;
}

double time_batch(const TimedCase& entry, long steps) {
  if (entry.prepare) entry.prepare();
  MPI_Barrier(world);
  const double start = get_time_ns();
  entry.batch(steps);
  double time = get_time_ns() - start;
  MPI_Allreduce(MPI_IN_PLACE, &time, 1, MPI_DOUBLE, MPI_MAX, world);
  return time;
}

long calibrate_step_count(const std::vector<TimedCase>& entries) {
  long steps = 2;
  if (batch_nanoseconds == 0) return steps;
  for (const TimedCase& entry : entries) time_batch(entry, steps);
  for (int long_batch_count = 0;
       long_batch_count < 2;) {  // twice in a row, so that one stall does not end the loop
    long_batch_count = time_batch(entries[0], steps) < batch_nanoseconds ? 0 : long_batch_count + 1;
    if (long_batch_count == 0) steps *= 2;
  }
  return steps;
}

void report_median(const std::string& name, std::vector<double>& times, double operation_count) {
  if (times.empty()) return;
  std::sort(times.begin(), times.end());
  report_figure(name, times[times.size() / 2] / operation_count);
}

}  // namespace

double get_time_ns() {
  timespec time{};
  clock_gettime(CLOCK_MONOTONIC, &time);
  return static_cast<double>(time.tv_sec) * 1e9 + static_cast<double>(time.tv_nsec);
}

bool begin_case(const std::string& name) {
  if (name.find(name_filter) == std::string::npos) return false;
  if (std::find(skipped.begin(), skipped.end(), name) != skipped.end()) return false;
  MPI_Barrier(world);  // every rank has checked the last case
  current_case = name;
  print_line("case " + name);
  MPI_Barrier(world);
  return true;
}

void fail_case() {
  std::fprintf(stderr, "wrong result in %s on rank %d\n", current_case.c_str(), rank);
  MPI_Abort(world, 3);
  std::abort();
}

void report_figure(const std::string& name, double figure) {
  print_line("figure " + name + " " + std::to_string(figure));
}

void time_batches(const std::vector<TimedCase>& entries, double operations_per_step, long steps) {
  detect_placement();
  if (steps == 0) steps = calibrate_step_count(entries);
  std::vector<std::vector<double>> times(entries.size() * placement_count);
  for (int round = 0; round < (batch_nanoseconds == 0 ? 1 : 5); ++round) {
    for (size_t i = 0; i < entries.size(); ++i) {
      const Placement before = detect_placement();
      const double time = time_batch(entries[i], steps);
      if (detect_placement() == before) times[i * placement_count + before].push_back(time);
    }
  }
  for (size_t i = 0; i < times.size(); ++i)
    report_median(entries[i / placement_count].name + placement_labels[i % placement_count], times[i],
                  static_cast<double>(steps) * operations_per_step);
}

void measure_batches(double operations_per_step, std::function<void(long steps)> batch) {
  time_batches({{current_case, std::move(batch)}}, operations_per_step);
}

void measure_samples(const std::function<double()>& take_sample) {
  const Placement placement = detect_placement();
  std::vector<double> times(batch_nanoseconds == 0 ? 1 : 15);
  for (double& time : times) {
    MPI_Barrier(world);
    time = take_sample();
  }
  if (detect_placement() == placement) report_median(current_case + placement_labels[placement], times, 1);
}

void measure_new_communicator(const std::string& name, int expected_rank,
                              const std::function<void(MPI_Comm*)>& make) {
  if (!begin_case(name)) return;
  MPI_Comm new_comm;
  measure(1, [&] {
    make(&new_comm);
    MPI_Comm_free(&new_comm);
  });
  make(&new_comm);
  int new_rank = -1;
  MPI_Comm_rank(new_comm, &new_rank);
  require(new_rank == expected_rank);
  MPI_Comm_free(&new_comm);
}

void time_dup_and_split() {
  measure_new_communicator("comm-dup", rank, [](MPI_Comm* new_comm) { MPI_Comm_dup(world, new_comm); });
  measure_new_communicator("comm-split", peer,
                           [](MPI_Comm* new_comm) { MPI_Comm_split(world, 0, -rank, new_comm); });
}

Bytes make_pattern(size_t size, unsigned salt, int offset) {
  Bytes bytes(size, Bytes::allocator_type{offset});
  unsigned char* const data = bytes.data();
  for (size_t i = 0; i < size; ++i) data[i] = ((i + salt) * 2654435761U) >> 13;
  return bytes;
}

std::string format_size(size_t bytes) {
  if (bytes % (1 << 20) == 0) return std::to_string(bytes >> 20) + "M";
  if (bytes % (1 << 10) == 0) return std::to_string(bytes >> 10) + "K";
  return std::to_string(bytes);
}

}  // namespace bench

int main(int argc, char** argv) {
  using namespace bench;
  if (argc < 2) {
    std::fprintf(stderr, "usage: %s SUITE[:SEED] [BATCH-MILLISECONDS [NAME-PART [SKIPPED-CASE...]]]\n",
                 argv[0]);
    return 2;
  }
  std::string suite = argv[1];
  if (const size_t colon = suite.find(':'); colon != std::string::npos) {
    seed = std::stoul(suite.substr(colon + 1));
    random_engine.seed(seed);
    suite.resize(colon);
  }
  if (argc > 2) batch_nanoseconds = std::atof(argv[2]) * 1e6;
  if (argc > 3) name_filter = argv[3];
  if (argc > 4) skipped.assign(argv + 4, argv + argc);

  const int level = suite.starts_with("threads") ? MPI_THREAD_MULTIPLE : MPI_THREAD_SINGLE;
  int provided = 0;
  MPI_Init_thread(&argc, &argv, level, &provided);
  MPI_Comm_rank(world, &rank);
  MPI_Comm_size(world, &ranks);
  peer = ranks - 1 - rank;
  require(provided >= level);
  if (suite != "start") {  // which is an empty job, timed from outside
    run(suite);
    MPI_Barrier(world);
  }
  print_line("end");
  MPI_Finalize();
}
