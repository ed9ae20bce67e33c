// The collectives that programs call most, and the memory of a job that has used one.
#include <algorithm>
#include <cstdio>

#include "harness.hpp"

namespace bench {
namespace {

// Without `reversed`, it times only the collectives that are pipelined across nodes.
void time_collectives(int n, MPI_Comm reversed) {
  const size_t all = static_cast<size_t>(n) * ranks;
  std::vector<double> in(all), out(all);
  std::vector<int> counts(ranks, n), offsets(ranks);
  for (int r = 0; r < ranks; ++r) offsets[r] = r * n;
  double *const a = in.data(), *const b = out.data();
  // The input is rewritten before each call, as a program's is. The result ends in `last`.
  const auto time = [&](const std::string& name, size_t written, size_t length, double last, auto call) {
    if (!begin_case(name + "/" + format_size(n * sizeof(double)))) return;
    std::fill(out.begin(), out.end(), -1);
    measure(1, [&] {
      std::fill_n(a, written, rank + 1.0);
      call();
    });
    require(out[length - 1] == last);
  };
  const double total = ranks * (ranks + 1) / 2.0;
  time("allreduce", n, n, total, [&] { MPI_Allreduce(a, b, n, MPI_DOUBLE, MPI_SUM, world); });
  time("iallreduce", n, n, total, [&] {
    MPI_Request request;
    MPI_Iallreduce(a, b, n, MPI_DOUBLE, MPI_SUM, world, &request);
    MPI_Wait(&request, MPI_STATUS_IGNORE);
  });
  time("reduce", n, n, total, [&] {
    for (int root = 0; root < ranks; ++root) MPI_Reduce(a, b, n, MPI_DOUBLE, MPI_SUM, root, world);
  });
  int call_count = 0;
  time("bcast", 0, n, 7, [&] {
    const int root = call_count++ % ranks;
    if (rank == root) std::fill_n(b, n, 7.0);
    if (rank != root) b[n - 1] = -1;
    MPI_Bcast(b, n, MPI_DOUBLE, root, world);
  });
  if (reversed == MPI_COMM_NULL) return;
  time("scan", n, n, (rank + 1) * (rank + 2) / 2.0, [&] {
    for (const MPI_Comm comm : {reversed, world}) MPI_Scan(a, b, n, MPI_DOUBLE, MPI_SUM, comm);
  });
  time("allgather", n, all, ranks, [&] { MPI_Allgather(a, n, MPI_DOUBLE, b, n, MPI_DOUBLE, world); });
  time("alltoallv", all, all, ranks, [&] {
    MPI_Alltoallv(a, counts.data(), offsets.data(), MPI_DOUBLE, b, counts.data(), offsets.data(), MPI_DOUBLE,
                  world);
  });
}

// The proportional set size of the whole job after every pair of ranks has communicated.
void measure_memory() {
  const std::string name = "memory-KiB/" + std::to_string(ranks);
  if (!begin_case(name)) return;
  std::vector<int> out(ranks, rank), in(ranks);
  MPI_Alltoall(out.data(), 1, MPI_INT, in.data(), 1, MPI_INT, world);
  MPI_Barrier(world);
  std::FILE* const rollup = std::fopen("/proc/self/smaps_rollup", "r");
  require(rollup != nullptr);
  double kib = 0;
  for (char line[256]; std::fgets(line, sizeof line, rollup);) std::sscanf(line, "Pss: %lf", &kib);
  std::fclose(rollup);
  require(kib > 0 && in.back() == ranks - 1);
  MPI_Allreduce(MPI_IN_PLACE, &kib, 1, MPI_DOUBLE, MPI_SUM, world);
  report_figure(name, kib);
}

}  // namespace

void run(const std::string& suite) {
  if (suite == "memory") return measure_memory();
  if (suite == "large") {
    for (const int n : {256 << 10, 2 << 20}) time_collectives(n, MPI_COMM_NULL);
    return;
  }
  if (begin_case("barrier")) measure(1, [] { require(MPI_Barrier(world) == MPI_SUCCESS); });
  MPI_Comm reversed;  // a scan goes down and then up, or rank 0 would run thousands of calls ahead
  MPI_Comm_split(world, 0, -rank, &reversed);
  for (const int n : {1, 1 << 10, 128 << 10}) time_collectives(n, reversed);
  MPI_Comm_free(&reversed);
  time_dup_and_split();
}

}  // namespace bench
